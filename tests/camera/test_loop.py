import gc
import weakref

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfn_model import files
from mfn_pipeline.camera import history
from mfn_pipeline.camera.cleaned import RECOVERED, SYNTHESISED
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.io.clean import clean
from mfn_pipeline.settings import CameraSettings
from scenes import HEIGHT, WIDTH, run, seen
from support import difference, encode

MAGENTA = (255, 0, 255)


@pytest.fixture(scope="module")
def drive(street):
    """A camera that moves towards the scene, as its exposure changes."""
    frames = []
    for index in range(12):
        warp = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 0, 1.015**index)
        frame = cv2.warpAffine(street[:HEIGHT, :WIDTH], warp, (WIDTH, HEIGHT))
        frames.append(cv2.subtract(frame, np.full_like(frame, 2 * index)))
    return frames


def block(left, top=60, width=40, height=90):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : top + height, left : left + width] = 255
    return mask


def marked(frame, mask):
    """A magenta object, with a texture that moves with it."""
    *_, width, height = cv2.boundingRect(mask)
    texture = cv2.resize(np.random.default_rng(0).uniform(0.7, 1, (12, 6)), (width, height))
    result = frame.copy()
    result[mask > 0] = (texture[..., None] * MAGENTA).reshape(-1, 3)
    return result


def is_magenta(image):
    blue, green, red = cv2.split(image.astype(np.int16))
    return np.minimum(blue, red) - green > 80


def detected(frame, mask, camera=None):
    return seen(frame, mask, camera=camera, label=files.PERSON + files.SURE)


@pytest.mark.parametrize("offline", [True, False])
def test_the_street_behind_a_crossing_object_is_recovered(pipeline, drive, offline):
    masks = [block(60 + 18 * index) for index in range(len(drive))]
    views = [Camera().frame(marked(f, m), mask=m) for f, m in zip(drive, masks, strict=True)]
    results, hole = run(pipeline, views, offline), masks[7] > 0
    assert (results[7].provenance[hole] == RECOVERED).mean() > 0.8
    alone = pipeline.clean(drive[7], mask=masks[7]).image
    assert (
        difference(results[7].image[hole], drive[7][hole])
        < difference(alone[hole], drive[7][hole]) / 3
    )
    assert (results[0].provenance == RECOVERED).any() == offline


@settings(max_examples=6)
@given(st.integers(0, 999))
def test_nothing_under_any_frames_hole_reaches_the_output(pipeline, drive, seed):
    random = np.random.default_rng(seed)
    masks = [block(*random.integers(1, (300, 200, 80, 80))) for _ in range(4)]
    pairs = list(zip(drive, masks, strict=False))
    first = run(pipeline, [Camera().frame(f, mask=m) for f, m in pairs])
    second = run(pipeline, [Camera().frame(marked(f, m), mask=m) for f, m in pairs])
    for (frame, mask), one, other in zip(pairs, first, second, strict=True):
        assert np.array_equal(one.image, other.image)
        assert np.array_equal(one.provenance > 0, mask > 0)
        assert np.array_equal(one.image[mask == 0], frame[mask == 0])


@pytest.mark.parametrize("offline", [True, False])
def test_an_object_that_is_missed_for_three_frames_stays_covered(pipeline, drive, offline):
    masks = [block(60 + 7 * index) for index in range(10)]
    missed = {0, 1, 2, 5, 6, 7} if offline else {5, 6, 7}
    views = [detected(marked(drive[i], m), m * (i not in missed)) for i, m in enumerate(masks)]
    for result, mask in zip(run(pipeline, views, offline), masks, strict=True):
        assert result.provenance[mask > 0].all()


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize("speed", [0, 3, 12])
@pytest.mark.parametrize("given_masks", [True, False])
def test_an_object_that_is_found_late_is_never_recovered(
    pipeline, drive, offline, speed, given_masks
):
    views = []
    for index, frame in enumerate(drive):
        mask = block(100 + speed * index)
        picture, found = marked(frame, mask), mask * (index >= 7)
        views.append(
            Camera().frame(picture, mask=found) if given_masks else detected(picture, found)
        )
    for result in run(pipeline, views, offline)[7:]:
        assert not is_magenta(result.image).any()


def test_what_no_frame_saw_stays_synthetic_and_steady(pipeline, street):
    random, mask = np.random.default_rng(0), block(150)
    frames = [
        cv2.add(
            street[:HEIGHT, :WIDTH], random.integers(30, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
        )
        for _ in range(6)
    ]
    results = run(pipeline, [Camera().frame(frame, mask=mask) for frame in frames])
    assert all((result.provenance[mask > 0] == SYNTHESISED).all() for result in results)
    alone = [pipeline.clean(frame, mask=mask).image[mask > 0] for frame in frames[-2:]]
    assert difference(*(r.image[mask > 0] for r in results[-2:])) < difference(*alone) / 2


@pytest.mark.parametrize("change", ["none", "cut", "jump", "rewind", "size"])
def test_a_break_resets_the_state(pipeline, street, change):
    frame, mask = street[:HEIGHT, :WIDTH], block(150)
    earlier = {"cut": street[-HEIGHT:, -WIDTH:], "size": street[:HEIGHT, : WIDTH + 2]}.get(
        change, frame
    )
    # The hole is not new, so that it is not taken for an object that was missed.
    views = [
        Camera().frame(earlier, mask=np.pad(block(112), ((0, 0), (0, earlier.shape[1] - WIDTH)))),
        Camera().frame(frame, mask=mask),
    ]
    result = run(pipeline, views, times=[5, {"jump": 9, "rewind": 4.9}.get(change, 5.1)])[1]
    assert np.array_equal(result.image, pipeline.clean(frame, mask=mask).image) == (
        change != "none"
    )


def test_the_bonnet_is_never_a_source(pipeline, street, tmp_path):
    bonnet, hole = block(0, 240, WIDTH, 48), block(150, 170, 60, 50)
    (tmp_path / "keep.png").write_bytes(encode(bonnet, ".png"))
    camera = Camera(CameraSettings(keep=str(tmp_path / "keep.png")))
    frames = [marked(street[100 - 9 * i :, :WIDTH][:HEIGHT], bonnet) for i in range(10)]
    for result in run(pipeline, [detected(frame, hole, camera) for frame in frames]):
        assert not is_magenta(result.image)[result.provenance == RECOVERED].any()


@pytest.mark.parametrize("step", [0.1, 0.0])
def test_old_frames_are_freed_without_the_collector(pipeline, drive, step):
    loop, images = pipeline.camera_pipeline(), []
    gc.disable()
    try:
        for index in range(60):
            frame = seen(drive[0], block(50), given=True)
            loop.clean(frame, index * step + index // 7 * (0.1 - step))
            images.append(weakref.ref(frame.image))
        assert sum(reference() is not None for reference in images) <= 22
    finally:
        gc.enable()


def test_a_large_frame_is_kept_as_a_crop_that_still_serves(pipeline, drive, monkeypatch):
    def cleaned():
        masks = [block(60 + 18 * index) for index in range(8)]
        frames = [seen(marked(f, m), m, given=True) for f, m in zip(drive, masks, strict=False)]
        loop = pipeline.camera_pipeline()
        last = [loop.clean(frame, index / 10) for index, frame in enumerate(frames)][-1]
        kept = loop.history.earlier(loop.history.previous(frames[-1]))
        return last, sum(state.frame.image.size for state in kept)

    whole, whole_size = cleaned()
    monkeypatch.setattr(history, "_LARGE", 0)
    cropped, size = cleaned()
    assert size < whole_size / 3
    recovered = cropped.provenance == RECOVERED
    assert recovered.sum() > 0.3 * (whole.provenance == RECOVERED).sum() > 0
    assert difference(cropped.image[recovered], drive[7][recovered]) < 8


def test_a_folder_is_a_sequence_only_with_a_rate_and_repeats_exactly(job, clip, tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(7, 13):
        (tmp_path / f"in/frame{index}.png").write_bytes(encode(clip[index], ".png"))
    clean(job, tmp_path / "in", tmp_path / "stills")
    assert not job.report.total.recovered
    for name in ("first", "second"):
        again = type(job)(job.pipeline, fps=10)
        clean(again, tmp_path / "in", tmp_path / name)
        assert again.report.total.recovered
    for path in (tmp_path / "first").iterdir():
        assert path.read_bytes() == (tmp_path / "second" / path.name).read_bytes()
