"""ONNX to a serialised TensorRT engine. Vehicles build their own, so it needs no PyTorch."""

from functools import cache
from types import ModuleType
from typing import Any

from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError


@cache
def logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one and it is never freed."""
    return trt.Logger(trt.Logger.WARNING)


def build(graph: Graph, trt: ModuleType) -> bytes:
    """Build with `tensorrt` or `tensorrt_rtx`, strongly typed: the graph sets the precision."""
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph.path.read_bytes()):
        raise EngineError(f"TensorRT cannot parse {graph.path}: {parser.get_error(0).desc()}")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    profile.set_shape("input", *graph.shape_range())
    if config.add_optimization_profile(profile) < 0:
        raise EngineError(f"TensorRT refuses the input sizes of {graph.path}")
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"TensorRT cannot build {graph.path}; its log above says why")
    return bytes(plan)
