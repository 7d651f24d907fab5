import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest

from mfn_model import files
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.aura import searcher
from mfn_pipeline.stages.aura.keyframes import scene_of
from mfn_pipeline.stages.aura.search import EFFORTS, Effort, search
from mfn_pipeline.stages.holes import open_holes
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box
from support import PERSON, difference, encode, mfn


def walker(x, shade=0.5):
    """A view of a figure on even ground, its shadow's mask, and the ground alone."""
    noise = np.random.default_rng(0).normal(140, 8, (90, 120, 1))
    ground = cv2.resize(np.repeat(noise, 3, 2), (480, 360)).astype(np.uint8)
    shadow = (
        cv2.ellipse(np.zeros((360, 480), np.uint8), (x + 35, 212), (35, 14), 15, 0, 360, 1, -1) > 0
    )
    frame = np.where(shadow[..., None], ground * shade, ground).astype(np.uint8)
    frame[110:200, x : x + 32] = (30, 40, 200)
    figure = np.zeros((360, 480), np.uint8)
    figure[110:200, x : x + 32] = files.PERSON + files.SURE
    labels = cv2.resize(figure, (152, 112), interpolation=cv2.INTER_NEAREST)
    return replace(Camera().frame(frame), labels=labels), shadow, ground


def holes_of(frame):
    state = FrameState(frame, 0, Settings().margin, frame.labels)
    open_holes(state)
    return state.holes


def test_a_cast_shadow_goes_and_the_detectors_mask_stays(pipeline):
    view, shadow, ground = walker(200)
    raw, plain = view.image.copy(), holes_of(view)
    result = pipeline.camera_pipeline().clean(view, 0)
    assert result.provenance[plain > 0].all()
    assert (result.provenance[shadow] > 0).mean() > 0.95
    assert (result.provenance > plain).sum() < 2 * shadow.sum()
    assert difference(result.image, ground) < difference(pipeline.filler(raw, plain), ground) / 2


def test_with_no_shadow_or_with_aura_off_nothing_is_added(pipeline):
    for chosen, shade in ((pipeline, 1.0), (Pipeline(Settings(aura="off")), 0.5)):
        view = walker(200, shade)[0]
        assert np.array_equal(chosen.camera_pipeline().clean(view, 0).provenance, holes_of(view))


def test_additions_follow_the_object_between_keyframes(pipeline):
    sequence, searched = pipeline.camera_pipeline(), []
    for index in range(7):
        view, shadow, _ = walker(200 + 6 * index)
        result = sequence.clean(view, index / 4)
        searched += [index] * len(result.searches)
        assert (result.provenance[shadow] > 0).mean() > 0.9
    assert searched == [0, 4]


def test_the_budget_comes_close_to_a_long_search(pipeline):
    view = walker(200)[0]
    scene = scene_of(view.image, holes_of(view), Box(200, 110, 32, 90), pipeline.filler.tile)
    short, long = (
        search(scene, effort, pipeline.filler, pipeline.detector)
        for effort in (EFFORTS["budget"], Effort(200, 20, 0.5, 1))
    )
    assert short.gain > 0.8 * long.gain > 0
    assert 40 * short.evaluations <= EFFORTS["paper"].samples


def test_live_frames_never_wait_for_a_search(monkeypatch):
    gate, pipeline = threading.Event(), Pipeline(live=True)
    monkeypatch.setattr(searcher, "search", lambda *given: gate.wait(60) and search(*given))
    sequence, (view, shadow, _) = pipeline.camera_pipeline(), walker(200)
    for index in range(3):
        assert np.array_equal(sequence.clean(walker(200)[0], index / 10).provenance, holes_of(view))
    gate.set()
    for index in range(3, 600):
        if (sequence.clean(walker(200)[0], index / 10).provenance[shadow] > 0).mean() > 0.9:
            return
    pytest.fail("the search's result was never used")


def test_explain_draws_on_the_cleaned_frame(street, tmp_path):
    (tmp_path / "in.png").write_bytes(encode(street, ".png"))
    assert mfn("clean", "in.png", "out.png", "--explain", cwd=tmp_path).returncode == 0
    drawn, cleaned = (cv2.imread(str(tmp_path / n)) for n in ("out.png.explain/in.png", "out.png"))
    for panel in np.hsplit(drawn, 2):
        assert (
            difference(panel[PERSON], cleaned[PERSON])
            < 10
            < difference(panel[PERSON], street[PERSON])
        )
