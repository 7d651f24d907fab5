"""The ViT's answer stands for a few frames, but never against something new."""

import cv2
import numpy as np
import pytest

from mfn_model.files import NEARLY_VETOED, VETOED
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.errors import EngineError
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.records import Frame
from support import PERSON, VAN


@pytest.fixture
def vit_runs(pipeline, street, monkeypatch):
    """Whether the ViT ran, for each call of the engine."""
    pipeline.holes(street)  # The canary's first check at this shape.
    engine, runs = pipeline.detector.engine, []
    run = engine.run

    def spy(batch, cache=None):
        runs.append(not cache or cache.features is None)
        return run(batch, cache)

    monkeypatch.setattr(pipeline, "searcher", None)
    monkeypatch.setattr(engine, "run", spy)
    monkeypatch.setattr(pipeline.detector._canary, "is_due", lambda _: False)
    return runs


def test_a_carried_answer_gives_the_same_labels_for_the_same_picture(pipeline, street):
    engine, cache, batch = pipeline.detector.engine, VitCache(), street[None, :448, 160:].copy()
    first = engine.run(batch, cache)
    assert cache.features is not None and first.any()
    assert np.array_equal(engine.run(batch, cache), first)


@pytest.mark.parametrize(("fps", "wanted"), [(30, "#...#"), (10, "#.#.#"), (5, "#####")])
def test_the_vit_runs_at_least_every_fourth_frame(pipeline, street, vit_runs, fps, wanted):
    loop = pipeline.camera_pipeline()
    for index in range(5):
        provenance = loop.clean(Camera().frame(street), index / fps).provenance
        assert provenance[PERSON].all() and provenance[VAN].all()
    assert "".join("#" if ran else "." for ran in vit_runs) == wanted


@pytest.mark.parametrize("place", [(330, 60), (400, 300), (460, 560)])
def test_a_person_who_is_plain_in_one_frame_goes_in_that_frame(pipeline, street, vit_runs, place):
    loop, later = pipeline.camera_pipeline(), street.copy()
    later[place[0] :, place[1] :][:84, :50] = street[112:196, 621:671]
    loop.clean(Camera().frame(street), 0)
    provenance = loop.clean(Camera().frame(later), 1 / 30).provenance
    assert provenance[place[0] :, place[1] :][20:44, 20:31].all()


@pytest.mark.parametrize(("before", "is_new"), [(0, True), (NEARLY_VETOED, False), (VETOED, False)])
def test_what_the_vit_saw_even_faintly_is_not_new(street, before, is_new):
    carry, cache, (first, later) = VitCarry(), VitCache(), np.zeros((2, 40, 40), np.uint8)
    cache.features, first[10:13, 10:13], later[12:15, 12:15] = np.zeros(1), before, VETOED
    carry.renew(cache, street, 0, first)
    assert carry.accepts(later) != is_new
    assert not carry.accepts(np.roll(later, 20, 1))


def test_each_window_of_a_large_frame_carries_its_own_answer(pipeline, street, vit_runs):
    first, carry = cv2.resize(street, (2160, 2160)), VitCarry()
    later = first.copy()
    later[1900:2000, 300:360] = cv2.resize(street[112:196, 621:671], (60, 100))
    counts = []
    for index, frame in enumerate((first, first, later)):
        vit_runs.clear()
        labels = pipeline.batcher.submit(Frame(frame), carry, index / 30)().labels
        counts.append(sum(vit_runs))
    assert counts[0] >= 5 and counts[1] == 0
    found = cv2.resize(labels, later.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    assert found[1920:1970, 325:336].all()


def test_an_engine_that_goes_blind_between_vit_frames_is_caught(pipeline, street, break_stage):
    loop, faulty = pipeline.camera_pipeline(), break_stage("detector", "blind")
    faulty.on = False
    loop.clean(Camera().frame(street), 0)
    faulty.on = True
    with pytest.raises(EngineError, match="blind"):
        loop.clean(Camera().frame(street), 1 / 30)
