import importlib.util

import pytest
import tensorrt_rtx
import torch

from mfn_export.parity import compare
from mfn_model import files
from mfn_pipeline.engines import open_engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.engines.tensorrt_build import build
from mfn_pipeline.errors import EngineError
from mfn_pipeline.pipeline import Pipeline
from mfn_pipeline.settings import Settings
from support import assert_cleaned

HAS_TENSORRT = importlib.util.find_spec("tensorrt") and torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_TENSORRT, reason="needs TensorRT and an NVIDIA GPU")
each_graph = pytest.mark.parametrize(
    "path", [files.DETECTORS["fast"], files.INPAINTER], ids=["fast", "mfn"]
)


@each_graph
@pytest.mark.parametrize("kind", ["openvino", pytest.param("tensorrt", marks=needs_gpu)])
def test_each_engine_matches_the_reference(path, kind):
    graph = Graph.read(path)
    assert "matches" in compare(graph, open_engine(graph, kind), open_engine(graph, "torch"))


@each_graph
def test_tensorrt_builds_the_shipped_graphs(path):
    assert len(build(Graph.read(path), tensorrt_rtx)) > path.stat().st_size / 2


def test_tensorrt_names_a_graph_that_it_cannot_parse(tmp_path):
    (tmp_path / "bad.onnx").write_bytes(b"not a graph")
    with pytest.raises(EngineError, match=r"bad\.onnx"):
        build(Graph(tmp_path / "bad.onnx", "inpainter", 128, 128), tensorrt_rtx)


@pytest.mark.parametrize("settings", [Settings(engine="torch"), Settings(detector="accurate")])
def test_the_other_choices_clean_the_street(settings, street):
    assert_cleaned(street, Pipeline(settings).clean(street).image)
