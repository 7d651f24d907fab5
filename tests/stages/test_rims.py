"""Thin shadow beside a vehicle's hole goes with it. Paint and broad shade stay."""

from dataclasses import replace

import numpy as np
import pytest

from mfn_pipeline.stages.aura.rims import shadow_rims
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.tiles import Box
from scenes import HEIGHT, WIDTH, rectangle, run, seen

CAR = Box(120, 80, 140, 100)


def rims_of(image, scale=1):
    image, holes = (x.repeat(scale, 0).repeat(scale, 1) for x in (image, rectangle(*CAR)))
    base, rims = shadow_rims(image, holes, Box(*(scale * n for n in CAR)))
    added = np.zeros_like(holes)
    added[base.slices] = rims
    return ((added & ~holes) > 0)[scale // 2 :: scale, scale // 2 :: scale]


def road():
    return np.random.default_rng(0).integers(100, 120, (HEIGHT, WIDTH, 3), np.uint8)


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("rows", [1, 3, 6])
def test_a_thin_shadow_is_taken_and_the_paint_beside_it_is_not(rows, scale):
    image, shadow, paint = road(), rectangle(140, 170, 90, 10 + rows), rectangle(230, 180, 9, 40)
    image[shadow > 0], image[paint > 0] = 20, 230
    added = rims_of(image, scale)
    assert added[180:][shadow[180:] > 0].all() and not added[paint > 0].any()
    assert added.sum() < 100 * (rows + 3)


@pytest.mark.parametrize("shade", [(0, 150, WIDTH, 90), (150, 170, 60, 100), (150, 184, 60, 3)])
def test_shade_that_runs_on_or_lies_apart_stays(shade):
    image = road()
    image[rectangle(*shade) > 0] = 20
    assert not rims_of(image).any()


def test_a_vehicle_of_any_size_may_stand_anywhere():
    random = np.random.default_rng(0)
    for _ in range(100):
        left, top = random.integers((WIDTH, HEIGHT)).tolist()
        box = Box(left, top, *random.integers(1, 400, 2).tolist()).grown(0, (HEIGHT, WIDTH))
        base, rims = shadow_rims(road(), rectangle(*box), box)
        assert rims.shape == rectangle(*box)[base.slices].shape and not rims.any()


def test_a_shadow_that_comes_between_searches_leaves_no_blot_but_stays_under_keep(pipeline):
    frames = [road(), road()]
    frames[1][170:186, 140:240] = 20
    views = [seen(frame, rectangle(*CAR)) for frame in frames]
    views[1] = replace(views[1], keep=rectangle(140, 184, 20, 6))
    last = run(pipeline, views, offline=False)[1]
    assert last.image[150:190, 200:250].min() > 70
    assert not last.provenance[184:186, 140:160].any()


def test_a_search_result_may_leave_the_frame_before_its_vehicle(pipeline, monkeypatch):
    choice = np.zeros((pipeline.searcher.tile,) * 2, np.uint8)
    choice[-4:] = 255
    found = SearchResult(choice.astype(np.float32), [], choice, 1)
    monkeypatch.setattr(pipeline.searcher, "_search", lambda *_: found)
    car = rectangle(120, HEIGHT - 100, 140, 100)
    (result,) = run(pipeline, [seen(road(), car)])
    assert result.provenance[car > 0].all() and not result.provenance[:, :100].any()
