"""Held masks outlast dropped frames and bad stamps, and failures leave nothing behind."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from mfn_pipeline.errors import EngineError
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.aura import searcher
from mfn_pipeline.stages.aura.search import EFFORTS
from scenes import HEIGHT, WIDTH, grey_drive, run, seen, with_car


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize(("step", "speed"), [(0.7, 0), (0.7, 8), (30, 70), (0, 2), (-0.01, 8)])
def test_an_object_is_held_for_three_frames_at_any_pace(pipeline, street, offline, step, speed):
    frames = grey_drive(street, 5)
    cars = [with_car(frame, 20 + speed * i, 130, 50, 70) for i, frame in enumerate(frames)]
    views = [seen(picture, mask * (i == 0)) for i, (picture, mask) in enumerate(cars)]
    *held, last = run(pipeline, views, offline, [100 + step * i for i in range(5)])
    for result, (_, mask) in zip(held, cars, strict=False):
        assert result.provenance[mask > 0].all()
    assert not last.provenance.any()


@pytest.mark.parametrize("step", [0.1, 2])
@pytest.mark.parametrize("stays", [True, False])
def test_when_the_whole_street_changes_only_what_still_shows_is_held(pipeline, street, step, stays):
    first, mask = with_car(street[:HEIGHT, :WIDTH], 150, 130, 80, 60)
    elsewhere = np.ascontiguousarray(street[-HEIGHT:, -WIDTH:])
    second, moved = with_car(elsewhere, 165, 135, 80, 60) if stays else (elsewhere, 0 * mask)
    result = run(pipeline, [seen(first, mask), seen(second, 0 * mask)], False, [1, 1 + step])[1]
    assert result.provenance[moved > 0].all()
    assert np.count_nonzero(result.provenance) <= 2 * np.count_nonzero(moved)


@pytest.mark.parametrize("live", [True, False])
def test_a_search_that_keeps_failing_keeps_no_frames(pipeline, street, monkeypatch, live):
    def fail(*_):
        raise EngineError("the inpainter's output is not finite")

    monkeypatch.setattr(searcher, "search", fail)
    chosen = searcher.Searcher(EFFORTS["budget"], pipeline.filler, pipeline.detector)
    if live:
        with ThreadPoolExecutor(1) as thread:
            futures = [thread.submit(fail) for _ in range(40)]
        monkeypatch.setattr(chosen, "start", lambda *_: futures.pop())
    monkeypatch.setattr(pipeline, "searcher", chosen)
    monkeypatch.setattr(pipeline, "settings", Settings(keyframe_period=0, history=3))
    sequence, frames = pipeline.camera_pipeline(), []
    picture, mask = with_car(street[:HEIGHT, :WIDTH], 150, 130, 80, 60)
    gc.disable()
    try:
        for index in range(40):
            view = seen(picture.copy(), mask)
            frames.append(weakref.ref(view.image))
            with suppress(EngineError):
                sequence.clean(view, index / 10)
                pytest.fail("the frame was not withheld")
        assert sum(frame() is not None for frame in frames) <= 6
    finally:
        gc.enable()
