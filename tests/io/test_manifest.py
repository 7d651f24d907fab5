import hashlib
import json

import cv2
import numpy as np
import pytest

from bags import image, text, write_bag
from mfn_model import files
from mfn_pipeline.api import RECOVERED, SYNTHESISED, Cleaner, MfnError, colmap_mask
from mfn_pipeline.io import manifest
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.job import Job
from support import LAWN, PERSON, assert_cleaned, encode


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_bag_is_accounted_for_by_topic(job, street, tmp_path):
    corrupt = image(street)
    corrupt.data = corrupt.data[:99]
    messages = [("/a", image(street)), ("/a", corrupt), ("/b", image(street[LAWN].copy()))]
    write_bag(tmp_path / "in", [*messages, ("/log", text("x")), ("/gone", text("y"))])
    job.drop_topics = frozenset(["/gone"])
    clean(job, tmp_path / "in", tmp_path / "out")
    record = json.loads((tmp_path / "out.manifest.json").read_text())
    first, second = record["topics"]["/a"], record["topics"]["/b"]
    assert (first["frames_in"], first["frames_out"], first["withheld"]) == (2, 1, 1)
    assert 0.01 < first["synthesised"] < 0.2 and second["frames_out"] == 1
    assert (record["format"], record["copied"], record["dropped"]) == ("1", ["/log"], ["/gone"])
    assert record["weights"]["inpainter"]["sha256"] == sha256(files.INPAINTER)
    for part, name in (("input", "in"), ("output", "out")):
        assert record[part]["sha256"] == {p.name: sha256(p) for p in (tmp_path / name).iterdir()}
    assert (tmp_path / "out.manifest.json").stat().st_size < 3000


def test_only_a_manifest_of_ours_is_replaced(pipeline, street, tmp_path):
    source, output = tmp_path / "in.png", tmp_path / "out.png"
    for frame in (street, street[:300]):
        source.write_bytes(encode(frame, ".png"))
        clean(Job(pipeline), source, output)
        assert manifest.describes(manifest.read(output), output)
        output.unlink()
    (tmp_path / "out.png.manifest.json").write_text('{"mine": 1}')
    with pytest.raises(MfnError, match="never overwritten"):
        clean(Job(pipeline), source, output)


def test_colmap_masks_are_named_after_the_whole_file_and_black_on_fills(pipeline, street, tmp_path):
    (tmp_path / "in/left").mkdir(parents=True)
    (tmp_path / "in/left/1.jpg").write_bytes(encode(street, ".jpg"))
    clean(Job(pipeline, colmap=True), tmp_path / "in", tmp_path / "out")
    mask = cv2.imread(str(tmp_path / "out.colmap/left/1.jpg.png"), cv2.IMREAD_UNCHANGED)
    assert mask.shape == street.shape[:2] and not mask[PERSON].any() and (mask[LAWN] == 255).all()


def test_the_python_api(clip):
    cleaner = Cleaner(rotation=180, history=3)
    frames = [frame[::-1, ::-1] for frame in clip[:8]]
    still = cleaner.clean(frames[0])
    assert_cleaned(clip[0], still.image[::-1, ::-1])
    assert not colmap_mask(still.provenance)[still.provenance > 0].any()
    live = [cleaner.clean(frame, index / 10) for index, frame in enumerate(frames)]
    offline = list(cleaner.clean_all(iter(frames), fps=10))
    ahead, behind = (np.array([r.provenance for r in run]) for run in (offline, live))
    # Offline, objects are held backwards too, so only the holes of both runs can be compared.
    both = (ahead > 0) & (behind > 0)
    invented = [np.mean(run[both] == SYNTHESISED) for run in (ahead, behind)]
    assert len(offline) == 8 and invented[0] < invented[1]
    assert (ahead[0] == RECOVERED).any() and not (behind[0] == RECOVERED).any()
    with pytest.raises(MfnError, match="not NoneType"):
        cleaner.clean(None)
