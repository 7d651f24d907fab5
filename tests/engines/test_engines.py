import importlib.util
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import tensorrt_rtx
import torch
from hypothesis import given
from hypothesis import strategies as st

from mfn_export.parity import compare, reference_for
from mfn_model import files
from mfn_pipeline import engines
from mfn_pipeline.camera.networks import open_detector
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.engines import choice, open_engine, tensorrt_build
from mfn_pipeline.engines.graph import MOST_ASPECT, Graph
from mfn_pipeline.engines.tensorrt_build import build, with_cast_first
from mfn_pipeline.errors import EngineError
from mfn_pipeline.perspective import with_rays
from mfn_pipeline.settings import Settings
from support import assert_cleaned

HAS_TENSORRT = importlib.util.find_spec("tensorrt") and torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_TENSORRT, reason="needs TensorRT and an NVIDIA GPU")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
each_graph = pytest.mark.parametrize(
    "path", [files.DETECTORS["fast"], files.INPAINTER], ids=["fast", "mfn"]
)


@each_graph
@pytest.mark.parametrize(
    "kind",
    [
        "openvino",
        pytest.param("tensorrt", marks=needs_gpu),
        pytest.param("torch", marks=needs_cuda),
    ],
)
def test_each_engine_matches_the_reference(path, kind):
    graph = Graph.read(path)
    assert "matches" in compare(graph, open_engine(graph, kind), reference_for(graph))


@each_graph
def test_tensorrt_builds_the_shipped_graphs_and_shows_progress(path, monkeypatch, caplog):
    monkeypatch.setattr(tensorrt_build, "REPORT_EVERY_S", 0)
    assert len(build(Graph.read(path), tensorrt_rtx)) > path.stat().st_size / 2
    assert f"building {path.name}" in caplog.text


def test_tensorrt_builds_the_accurate_detector():
    graph = open_detector(Settings(detector="accurate")).graph
    assert graph.side > Graph.read(files.DETECTORS["fast"]).side
    assert len(build(graph, tensorrt_rtx)) > graph.path.stat().st_size / 2


@each_graph
def test_tensorrt_gets_bytes_only_at_the_two_ends_of_a_graph(path, tmp_path):
    graph = Graph.read(path)
    changed = replace(graph, path=tmp_path / path.name)
    model = onnx.load_from_string(with_cast_first(graph))
    onnx.save(model, changed.path)
    onnx.checker.check_model(model)
    assert {node.op_type for node in model.graph.node if "input" in node.input} == {"Cast"}
    inner = onnx.shape_inference.infer_shapes(model).graph.value_info
    assert onnx.TensorProto.UINT8 not in {value.type.tensor_type.elem_type for value in inner}
    batch = np.random.default_rng(0).integers(256, size=graph.profiles()[0][0], dtype=np.uint8)
    assert np.array_equal(*(open_engine(g, "openvino").run(batch) for g in (graph, changed)))


def test_tensorrt_names_a_graph_that_it_cannot_parse(tmp_path):
    (tmp_path / "bad.onnx").write_bytes(b"not a graph")
    with pytest.raises(EngineError, match=r"bad\.onnx"):
        build(Graph(tmp_path / "bad.onnx", "inpainter", 128, 128), tensorrt_rtx)


@pytest.mark.parametrize("settings", [Settings(engine="torch"), Settings(detector="accurate")])
def test_the_other_choices_clean_the_street(settings, street):
    assert_cleaned(street, Pipeline(settings).clean(street).image)


@pytest.mark.parametrize("gpus", [0, 1])
def test_auto_says_why_a_gpu_goes_unused(monkeypatch, caplog, gpus):
    monkeypatch.setattr(choice, "gpu_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="8.6.1"))
    assert choice.best_engine.__wrapped__() == "openvino"
    assert ("older than 10.3" in caplog.text) == ("sees no CUDA GPU" in caplog.text) == bool(gpus)


@pytest.mark.parametrize("fault", [EngineError, OSError, "at the first run"])
@pytest.mark.parametrize("has_torch", [True, False])
def test_auto_takes_the_next_engine_when_tensorrt_fails(monkeypatch, caplog, fault, has_torch):
    tries = []

    def fail(*_):
        raise (fault if isinstance(fault, type) else RuntimeError)("out of workspace")

    def tensorrt(graph):
        tries.append(graph)
        return fail() if isinstance(fault, type) else SimpleNamespace(run=fail)

    module = SimpleNamespace(TensorRTEngine=tensorrt)
    monkeypatch.setitem(sys.modules, "mfn_pipeline.engines.tensorrt_engine", module)
    monkeypatch.setattr(choice, "gpu_count", lambda: 1)
    monkeypatch.setattr(choice, "obstacle", lambda kind: kind == "torch" and not has_torch and "no")
    monkeypatch.setattr(engines, "best_engine", choice.best_engine.__wrapped__)
    monkeypatch.setattr(engines, "_FAILED", set())
    graph = Graph.read(files.INPAINTER)
    for _ in range(2):
        assert open_engine(graph, "auto").name.startswith("torch" if has_torch else "openvino")
    assert len(tries) == 1
    assert "tensorrt cannot run" in caplog.text and "out of workspace" in caplog.text
    if fault is EngineError:
        with pytest.raises(EngineError):
            open_engine(graph, "tensorrt")


@given(st.integers(1, 9000), st.floats(1 / MOST_ASPECT, MOST_ASPECT))
def test_tensorrt_is_built_for_every_frame_that_is_accepted(height, aspect):
    graph = Graph(files.DETECTORS["fast"], "detector", 448, 32)
    shape = (
        height,
        min(max(round(height * aspect), -(-height // MOST_ASPECT)), MOST_ASPECT * height),
    )
    wanted = 1, *graph.rounded(shape, graph.side / min(shape))[::-1], 3
    assert any(
        np.all(np.clip(wanted, least, most) == wanted) for least, _, most in graph.profiles()
    )


def test_compiled_models_are_cached_and_a_bad_cache_does_no_harm(monkeypatch, tmp_path, street):
    graph, tile = (
        Graph.read(files.INPAINTER),
        with_rays(np.dstack([street[:128, :128], np.eye(128, dtype="u1")])),
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = open_engine(graph, "openvino").run(tile[None])
    blobs = list(tmp_path.glob("mfn_node/*"))
    written = [blob.stat().st_ino for blob in blobs]
    assert len(blobs) == len(graph.profiles())
    assert np.array_equal(open_engine(graph, "openvino").run(tile[None]), first)
    assert [blob.stat().st_ino for blob in blobs] == written
    for blob in blobs:
        blob.write_bytes(blob.read_bytes()[: blob.stat().st_size // 2])
    assert np.array_equal(open_engine(graph, "openvino").run(tile[None]), first)
    monkeypatch.setenv("XDG_CACHE_HOME", str(blobs[0]))
    assert np.array_equal(open_engine(graph, "openvino").run(tile[None]), first)


SIGNAL_AFTER_CLEANUP = """
import gc, signal
from mfn_model.files import INPAINTER
from mfn_pipeline.engines import open_engine
from mfn_pipeline.engines.graph import Graph
signal.signal(signal.SIGINT, lambda *_: print("handled"))
first, second = (open_engine(Graph.read(INPAINTER), "openvino") for _ in range(2))
del first, second
gc.collect()
signal.raise_signal(signal.SIGINT)
"""


def test_ctrl_c_is_handled_after_engines_are_freed():
    result = subprocess.run([sys.executable, "-c", SIGNAL_AFTER_CLEANUP], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"handled\n")
