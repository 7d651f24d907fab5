"""The first four promises. The fifth is in test_offline_use.py."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mfn_model import files
from mfn_pipeline.camera.cleaned import SYNTHESISED, UNTOUCHED
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.engines.graph import MOST_ASPECT
from mfn_pipeline.errors import HUNG, EngineError, reason
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.detect import canary
from mfn_pipeline.stages.detect.detector import Detector
from support import FAULTS, LAWN, PERSON, VAN, assert_cleaned, encode

HANGING = """
import time
from mfn_pipeline.cli.main import main
from mfn_pipeline.engines.openvino_engine import OpenVINOEngine as Engine
run = Engine.run
Engine.run = lambda self, batch, _: time.sleep(600) if batch.shape[3] > 3 else run(self, batch)
main()
"""


def spoiled(source, target, tensor, value):
    """A shipped graph with one tensor overwritten."""
    model = onnx.load(source)
    found = next(t for t in model.graph.initializer if t.name == tensor)
    array = np.full_like(onnx.numpy_helper.to_array(found), 0) + np.float16(value)
    found.CopyFrom(onnx.numpy_helper.from_array(array, tensor))
    onnx.save(model, target)
    return str(target)


@pytest.mark.parametrize(("stage", "fault"), FAULTS)
def test_a_fault_returns_no_frame_and_the_next_frame_is_cleaned(
    pipeline, break_stage, street, stage, fault
):
    faulty = break_stage(stage, fault)
    with pytest.raises((EngineError, RuntimeError)) as caught:
        pipeline.clean(street)
    assert "[" not in reason(caught.value)
    faulty.on = False
    assert_cleaned(street, pipeline.clean(street).image)


def test_a_hanging_engine_ends_the_process_with_no_output(street, tmp_path):
    (tmp_path / "in.png").write_bytes(encode(street, ".png"))
    command = [sys.executable, "-c", HANGING, "clean", "in.png", "out.png", "--engine-timeout", "2"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == HUNG
    assert "gave no answer" in result.stderr
    left = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in left if not path.name.endswith("-lock")] == ["in.png"]
    assert not any(path.stat().st_size for path in left if path.name.endswith("-lock"))


@pytest.mark.parametrize(
    ("value", "cause"), [([99, 0, 0, -99, -99], "blind"), (np.nan, "not finite")]
)
def test_a_broken_detector_stops_start_up(tmp_path, value, cause):
    bias = np.array(value) * 10
    path = spoiled(files.DETECTORS["fast"], tmp_path / "broken.onnx", "fine.bias", bias)
    with pytest.raises(EngineError, match=cause):
        Pipeline(Settings(detector=path))


def test_a_nan_in_the_inpainter_is_an_error(tmp_path, street):
    path = spoiled(files.INPAINTER, tmp_path / "nan.onnx", "generator.colour.0.bias", np.nan)
    with pytest.raises(EngineError, match="not finite"):
        Pipeline(Settings(inpainter=path)).clean(street)


def test_the_detector_is_checked_each_minute_in_a_busy_street(
    pipeline, break_stage, street, monkeypatch
):
    pipeline.clean(np.zeros_like(street))
    spy = break_stage("detector", None)
    assert pipeline.holes(street).any()
    assert len(spy.inputs) == 1
    later = canary.time.monotonic() + canary.CHECK_EVERY_S
    monkeypatch.setattr(canary.time, "monotonic", lambda: later)
    assert pipeline.holes(street).any()
    assert len(spy.inputs) == 3


@pytest.mark.parametrize("broken", ["shape", "last of a batch"])
def test_an_engine_that_is_blind_only_as_it_runs_live_is_caught(pipeline, street, broken):
    real = pipeline.detector.engine

    def run(batch, cache):
        labels = real.run(batch)
        if broken == "shape" and batch.shape[1] == pipeline.detector.graph.side:
            labels[:] = 0
        elif broken == "last of a batch":
            labels[1:] = 0
        labels[:, 0, 0] = files.VEHICLE  # No frame is empty, so that alone raises no suspicion.
        return labels

    detector = Detector(pipeline.detector.graph, SimpleNamespace(name="", batch=2, run=run))
    for _ in range(2):
        with pytest.raises(EngineError, match="blind"):
            detector([street, street])


def test_only_holes_change_and_the_provenance_says_which(pipeline, street):
    cleaned = pipeline.clean(street)
    assert_cleaned(street, cleaned.image)
    assert (cleaned.image == street)[cleaned.provenance == UNTOUCHED].all()
    assert (cleaned.provenance[PERSON] == SYNTHESISED).all()
    assert (cleaned.provenance[VAN] == SYNTHESISED).all()
    assert (cleaned.provenance[LAWN] == UNTOUCHED).all()


@given(st.integers(1, 700), st.integers(1, 700), st.integers(0, 2**32 - 1))
def test_nothing_under_a_hole_reaches_the_output(pipeline, height, width, seed):
    assume(max(height, width) <= MOST_ASPECT * min(height, width))
    random = np.random.default_rng(seed)
    frame, other = random.integers(256, size=(2, height, width, 3), dtype=np.uint8)
    mask = random.random((height, width)) < 2e-5
    for _ in range(3):
        y, x, rows, columns = random.integers([height, width, height + 1, width + 1])
        mask[y : y + rows, x : x + columns] ^= True
    first = pipeline.clean(frame, mask=mask)
    second = pipeline.clean(np.where(mask[..., None], other, frame), mask=mask)
    assert np.array_equal(first.image, second.image)
    assert np.array_equal(first.image[~mask], frame[~mask])
    assert np.array_equal(first.provenance > 0, mask)
