"""A plate that some frames' masks leave out shows in those frames, and in no other."""

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mfn_pipeline.camera.cleaned import SYNTHESISED
from mfn_pipeline.stages.inpaint import filler
from mfn_pipeline.stages.track.outlines import exchanged, surroundings
from scenes import grey_drive, magenta, rectangle, run, seen, with_car

FRAMES, TOP = 8, 130
TRACE = 20
"""In levels. MFN tints a grey street by less than this."""


def paint_plate(picture, left, top, width, height):
    picture[top : top + height, left : left + width] = 255, 0, 255
    picture[top + 1 : top + height - 1, left + 2 : left + width : 5] = 60, 0, 60


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize("given_masks", [True, False])
@settings(max_examples=8)
@given(
    clipping=st.sampled_from(["island", "notch", "band", "side", "whole"]),
    size=st.tuples(st.integers(60, 130), st.integers(50, 90)),
    speed=st.sampled_from([0, 2, 6, 14]),
    zoom=st.sampled_from([1, 1.015, 1.04]),
    first=st.integers(0, FRAMES - 1),
    count=st.sampled_from([1, 2, 4]),
)
@example(clipping="notch", size=(119, 75), speed=2, zoom=1, first=0, count=1)
@example(clipping="island", size=(70, 83), speed=6, zoom=1.015, first=4, count=1)
@example(clipping="band", size=(99, 82), speed=2, zoom=1.04, first=4, count=4)
def test_a_clipped_plate_reaches_no_other_frame(
    pipeline, street, offline, given_masks, clipping, size, speed, zoom, first, count
):
    (width, height), clipped, views = size, range(first, first + count), []
    across, down = width // 3, height // 7
    for index, frame in enumerate(grey_drive(street, FRAMES, zoom)):
        left = 60 + speed * index
        picture, mask = with_car(frame, left, TOP, width, height)
        x = left if clipping == "side" else left + across
        y = TOP + (height // 2 if clipping in ("island", "side") else height - down)
        paint_plate(picture, x, y, across, down)
        if index in clipped:
            piece = np.s_[y - 2 : y + down + 2, x - 2 : x + across + 2]
            mask[{"band": np.s_[y - 2 :], "whole": np.s_[:]}.get(clipping, piece)] = 0
        views.append(seen(picture, mask, given_masks))
    for index, result in enumerate(run(pipeline, views, offline)):
        assert index in clipped or magenta(result.image).max() < TRACE


@pytest.mark.parametrize("offline", [True, False])
def test_a_plate_that_every_mask_clips_leaves_no_trail(pipeline, street, offline):
    views = []
    for index, frame in enumerate(grey_drive(street, FRAMES)):
        picture, mask = with_car(frame, 60 + 25 * index, TOP, 100, 70)
        paint_plate(picture, 160 + 25 * index, TOP + 30, 10, 24)
        views.append(seen(picture, mask))
    for index, result in enumerate(run(pipeline, views, offline)):
        assert magenta(result.image)[:, : 100 + 25 * index].max() < TRACE


def filled_inside_a_noisy_rim(pipeline):
    """The street is plain, so any texture in the fill is the rim's."""
    mask, frame = rectangle(130, 90, 120, 100), np.full((288, 384, 3), 120, np.uint8)
    rim = rectangle(118, 78, 144, 124) > 0
    frame[rim] = np.random.default_rng(0).integers(90, 150, (rim.sum(), 1))
    return pipeline.camera_pipeline().clean(seen(frame, mask, given=True), 0).image


def test_grain_is_not_taken_from_beside_an_object(pipeline, monkeypatch):
    fill = filled_inside_a_noisy_rim(pipeline)
    monkeypatch.setattr(filler, "add_grain", lambda *_: [])
    assert np.array_equal(fill, filled_inside_a_noisy_rim(pipeline))


def test_no_texture_from_beside_an_object_reaches_the_fill(pipeline):
    fill = filled_inside_a_noisy_rim(pipeline)[105:175, 145:235]
    assert cv2.absdiff(fill, cv2.blur(fill, (3, 3))).max() <= 3


def test_grain_from_an_object_that_is_found_late_is_not_carried(pipeline):
    hole, late = rectangle(170, 100, 40, 60), rectangle(110, 60, 160, 140)
    late[88:172, 158:222] = 0
    frame = np.full((288, 384, 3), 120, np.uint8)
    frame[late > 0] = np.random.default_rng(0).integers(90, 150, (np.count_nonzero(late), 1))
    views = [seen(frame, mask, given=True) for mask in (hole, hole, hole | late)]
    *_, before, after = (r.image[110:150, 178:202] for r in run(pipeline, views, offline=False))
    assert cv2.absdiff(before, cv2.blur(before, (3, 3))).max() > 6
    assert cv2.absdiff(after, cv2.blur(after, (3, 3))).max() <= 3


def test_a_mask_that_only_wavers_over_the_street_keeps_its_fill(pipeline):
    frame = np.full((288, 384, 3), 120, np.uint8)
    views = [seen(frame, rectangle(150, 100, 60, 60 + 6 * (i % 2)), given=True) for i in range(7)]
    tiles, paint = [], pipeline.filler.paint
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline.filler, "paint", lambda new: tiles.extend(new) or paint(new))
        assert (run(pipeline, views)[-1].provenance == SYNTHESISED).any()
    assert len(tiles) == 3


@given(st.integers(-12, 12), st.integers(-8, 8), st.integers(0, 3), st.integers(1, 15))
def test_a_moved_outline_covers_the_side_that_was_clipped(across, down, side, depth):
    whole, moved = rectangle(100, 100, 60, 50), rectangle(100 + across, 100 + down, 60, 50)
    shifted = np.roll(moved, depth * (-1) ** side, axis=side // 2)
    assert (exchanged(moved & shifted, whole, 1)[0] >= moved).all()


def test_surroundings_take_in_what_an_object_encloses():
    ring = rectangle(50, 50, 200, 200) & ~rectangle(60, 60, 180, 180)
    assert (surroundings(ring, 0.05) >= rectangle(45, 45, 210, 210)).all()
