import cv2
import numpy as np
import pytest

from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.clean import clean
from support import LAWN, assert_cleaned, encode


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def names(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_a_messy_folder(job, street, tmp_path):
    images = {name: encode(street, name[-4:]) for name in ("a/b/é 1.PNG", "x.JPG", "y.bmp")}
    strays = dict.fromkeys(("notes.txt", "a/._x.jpg", "raw.mp4"), b"?")
    write(tmp_path / "in", images | strays | {"frame10.png": b"", "frame2.png": b"?"})
    job.provenance = True
    clean(job, tmp_path / "in", tmp_path / "in" / "out")
    masks = {f"provenance/{name[:-4]}.png" for name in images}
    assert names(tmp_path / "in/out") == images.keys() | masks
    assert_cleaned(street, cv2.imread(str(tmp_path / "in/out/a/b/é 1.PNG")))
    assert all(name in job.report.notes[0] for name in strays)
    assert next(job.report.withheld_lines()).startswith("frame2.png, frame10.png: ")


def test_masks_are_exact_and_a_missing_one_withholds(job, street, tmp_path):
    mask = np.zeros(street.shape[:2], np.uint8)
    mask[LAWN] = 1
    write(tmp_path, dict.fromkeys(("in/a.png", "in/b.png"), encode(street, ".png")))
    write(tmp_path, {"masks/a.png": encode(mask, ".png")})
    job.masks, job.provenance = tmp_path / "masks", True
    clean(job, tmp_path / "in", tmp_path / "out")
    assert names(tmp_path / "out") == {"a.png", "provenance/a.png"}
    assert np.array_equal(cv2.imread(str(tmp_path / "out/provenance/a.png"), 0), mask * 255)
    assert "b.png" in next(job.report.withheld_lines())


def test_one_image_has_its_provenance_beside_it(job, street, tmp_path):
    write(tmp_path, {"in.png": encode(street, ".png")})
    job.provenance = True
    clean(job, tmp_path / "in.png", tmp_path / "out.png")
    assert names(tmp_path) == {
        "in.png",
        "out.png",
        "out.png.provenance/in.png",
        "out.png.manifest.json",
    }


def test_two_images_cannot_share_a_provenance_file(job, street, tmp_path):
    write(tmp_path / "in", {name: encode(street, name[1:]) for name in ("a.png", "a.jpg")})
    job.provenance = True
    with pytest.raises(MfnError, match="both be named"):
        clean(job, tmp_path / "in", tmp_path / "out")


def test_an_output_that_appears_meanwhile_is_not_overwritten(job, street, tmp_path):
    write(tmp_path, {"in.png": encode(street, ".png")})
    job.on_progress = lambda *_: write(tmp_path, {"out.png": b"mine"})
    with pytest.raises(MfnError, match="exists"):
        clean(job, tmp_path / "in.png", tmp_path / "out.png")
    assert (tmp_path / "out.png").read_bytes() == b"mine"
