"""Real pixels come back on a rendered road, and nothing else does."""

import cv2
import numpy as np
import pytest

from mfn_pipeline.camera import history
from mfn_pipeline.camera.cleaned import RECOVERED
from mfn_pipeline.lens import Lens
from mfn_pipeline.settings import Settings
from roads import FPS, HEIGHT, WIDTH, box, drive, with_objects
from scenes import magenta, run

LEAD_CAR = box(196, 110, 120, 80)
UNDER_IT = box(196, 160, 120, 30) > 0
BARREL = Lens((0.55, 0.55 * WIDTH / HEIGHT), (0.53, 0.42), (-0.25, 0.05, 0, 0))
FISHEYE = Lens((0.45, 0.45 * WIDTH / HEIGHT), (0.5, 0.42), (0, 0, 0, 0), is_fisheye=True)


def cleaned(pipeline, frames, masks, offline=True, steps=None, lens=None):
    times = [step / FPS for step in steps or range(len(frames))]
    return run(pipeline, with_objects(frames, masks, lens), offline, times)


def error(results, frames):
    """The root of the mean squared error of all that is recovered."""
    pairs = zip(results, frames, strict=True)
    errors = [(r.image - f.astype(float))[r.provenance == RECOVERED] for r, f in pairs]
    return np.sqrt((np.concatenate(errors) ** 2).mean())


def assert_road_is_back(result, truth):
    """With its lane lines, sharp and in their places."""
    assert (result.provenance[UNDER_IT] == RECOVERED).mean() > 0.9
    ours, theirs = (image[UNDER_IT][:, 0] > 150 for image in (result.image, truth))
    assert (ours & theirs).sum() > 0.7 * (ours | theirs).sum() > 0


@pytest.mark.parametrize(
    ("speeds", "yaw_rate"),
    [([12] * 16, 0), ([12] * 16, 0.25), ([12] * 16, -0.1), (np.linspace(16, 0, 20), 0)],
    ids=["straight", "bend", "gentle bend", "braking"],
)
def test_the_road_under_a_car_ahead_is_taken_from_later_frames(pipeline, speeds, yaw_rate):
    frames = drive(speeds, yaw_rate)
    results = cleaned(pipeline, frames, [LEAD_CAR] * len(frames))
    assert_road_is_back(results[1], frames[1])
    assert error(results, frames) < 10


def test_a_road_in_dappled_sun_is_recovered_though_no_fit_is_exact(pipeline):
    frames = [(128 + 14 * (f - 90.0)).clip(0, 255).astype(np.uint8) for f in drive([12] * 16)]
    result = cleaned(pipeline, frames, [LEAD_CAR] * len(frames))[1]
    assert (result.provenance[UNDER_IT] == RECOVERED).mean() > 0.9
    assert np.corrcoef(result.image[UNDER_IT][:, 0], frames[1][UNDER_IT][:, 0])[0, 1] > 0.8


@pytest.mark.parametrize("steps", [range(16), [0, 1, 2, 4, 5, 8, 9, 10, 12, 15]])
def test_a_rear_camera_takes_it_from_earlier_frames_live_though_some_are_dropped(pipeline, steps):
    every = drive([-12] * 16)
    frames = [every[step] for step in steps]
    results = cleaned(pipeline, frames, [LEAD_CAR] * len(frames), offline=False, steps=steps)
    assert_road_is_back(results[-1], frames[-1])


def test_at_a_halt_the_road_stands_still_and_is_no_fixture(pipeline):
    frames, loop = drive([6, 5, 4, 3, 2, 1] + [0] * 6), pipeline.camera_pipeline()
    views = with_objects(frames, [box(60 + 20 * i, 110, 30, 130) for i in range(len(frames))])
    results = [loop.clean(view, index / FPS) for index, view in enumerate(views)]
    state = loop.history.previous(views[-1])
    assert state.motion.road.pace == 0 and not state.fixtures.any()
    assert (results[-1].provenance[views[-1].mask > 0] == RECOVERED).mean() > 0.95
    assert error(results[-1:], frames[-1:]) < 3


@pytest.mark.parametrize(("reach", "is_remembered"), [(20, True), (6, False)])
def test_keyframes_remember_the_street_for_seconds(pipeline, monkeypatch, reach, is_remembered):
    """A van pulls up, and stands for twice as many frames as `history` has by default."""
    monkeypatch.setattr(pipeline, "settings", Settings(history=reach))
    frames = drive([0] * 56)
    masks = [box(min(20 * index, 300), 100, 80, 70) for index in range(len(frames))]
    last = cleaned(pipeline, frames, masks, offline=False)[-1]
    share = (last.provenance[masks[-1] > 0] == RECOVERED).mean()
    assert share > 0.95 if is_remembered else share == 0


def test_an_object_that_is_found_seconds_late_is_not_taken_from_a_keyframe(pipeline):
    frames, car = drive([0] * 40), box(300, 100, 80, 70)
    for frame in frames:
        frame[car > 0] = 255, 0, 255
    results = cleaned(pipeline, frames, [car * (i >= 36) for i in range(40)], offline=False)
    assert max(magenta(result.image).max() for result in results[36:]) < 20


@pytest.mark.parametrize("seed", range(4))
def test_a_wiper_does_not_let_a_late_object_into_the_fill(pipeline, seed):
    """It sweeps past in every frame, and drags the motion along which older frames are barred."""
    frames, car, random = drive([0] * 32), box(300, 100, 80, 70), np.random.default_rng(seed)
    start, step = random.integers(160), random.integers(2, 12)
    for index, frame in enumerate(frames):
        frame[car > 0] = 255, 0, 255
        x = int(260 + (start + step * index) % 160)
        cv2.line(frame, (x - 50, 200), (x + 50, 70), (8, 8, 8), 16)
    results = cleaned(pipeline, frames, [car * (i >= 28) for i in range(32)], offline=False)
    assert max(magenta(result.image).max() for result in results[28:]) < 20


@pytest.mark.parametrize("yaw_rate", [0, 0.25])
def test_what_lies_beside_a_mask_is_never_a_source(pipeline, yaw_rate):
    """Every mask but the first clips a rim, which is too faint to spoil a piece's fit."""
    frames, rim = drive([12] * 12, yaw_rate), box(186, 100, 140, 100) > 0
    for frame in frames[1:]:
        frame[rim, 1] -= 12
    first = cleaned(pipeline, frames, [LEAD_CAR] * 12)[0]
    recovered = magenta(first.image)[first.provenance == RECOVERED]
    assert len(recovered) > 1000 and np.abs(recovered).max() <= 1


def test_a_bonnet_with_no_mask_is_never_a_source(pipeline):
    frames = drive(np.linspace(16, 0, 16).tolist() + [0] * 4)
    for frame in frames:
        frame[240:] = 230, 130, 230
    results = cleaned(pipeline, frames, [box(216, 140, 80, 90)] * len(frames))
    assert (results[1].provenance == RECOVERED).any()
    assert all(magenta(r.image)[r.provenance == RECOVERED].max(initial=0) < 20 for r in results)


def test_a_frame_that_does_not_fit_is_not_used(pipeline):
    """The road is another one in the earlier frames, though the houses are the same."""
    frames = drive([0] * 6)
    for frame in frames[:-1]:
        frame[180:] += 60
    masks = [box(60 + 20 * index, 200, 30, 60) for index in range(6)]
    before, last = cleaned(pipeline, frames, masks, offline=False)[-2:]
    assert (before.provenance == RECOVERED).any() and not (last.provenance == RECOVERED).any()


@pytest.mark.parametrize("lens", [BARREL, FISHEYE], ids=["barrel", "fisheye"])
def test_a_calibration_makes_a_wide_lens_more_exact_in_a_bend(pipeline, lens):
    frames = drive([10] * 16, 0.25, lens)
    without, calibrated = (
        error(cleaned(pipeline, frames, [LEAD_CAR] * 16, lens=given), frames)
        for given in (None, lens)
    )
    assert calibrated < 0.8 * without


@pytest.mark.parametrize("cameras", [1, 8])
def test_frames_and_keyframes_stay_within_a_cameras_share_of_memory(pipeline, monkeypatch, cameras):
    monkeypatch.setattr(history, "_MOST_PIXELS", 16 * HEIGHT * WIDTH)
    frames, loop, held = drive([0]) * 60, pipeline.camera_pipeline(), []
    loop.history.cameras = cameras
    for index, view in enumerate(with_objects(frames, [box(0, 0, 0, 0)] * 60)):
        loop.clean(view, index / 4)
        newest = loop.history.previous(view)
        states = [newest, *(link.source for link in loop.history.past(newest))]
        held.append(sum(state.frame.image.size > 0 for state in states))
    assert max(held) == {1: 16, 8: 4}[cameras]


def test_the_past_of_a_large_camera_has_a_lower_limit(pipeline, monkeypatch):
    monkeypatch.setattr(history, "_LARGE", 0)
    monkeypatch.setattr(history, "_MOST_CROPPED_PIXELS", 5 * HEIGHT * WIDTH)
    loop, held, band = pipeline.camera_pipeline(), [], box(0, 100, WIDTH, 80)
    for index, view in enumerate(with_objects(drive([0]) * 30, [band] * 30)):
        loop.clean(view, index / 4)
        newest = loop.history.previous(view)
        states = [newest, *(link.source for link in loop.history.past(newest))]
        held.append(sum(state.holes.size for state in states) / (HEIGHT * WIDTH))
    assert 4 < max(held) <= 5
