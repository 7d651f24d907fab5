"""ONNX to a serialised TensorRT engine. Vehicles build their own, so it needs no PyTorch."""

import logging
import time
from functools import cache
from types import ModuleType
from typing import Any

from google.protobuf.message import DecodeError

from mfn_pipeline.engines import onnx_model
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError

log = logging.getLogger(__name__)

REPORT_EVERY_S = 10.0


@cache
def logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one and it is never freed."""
    return trt.Logger(trt.Logger.WARNING)


def _progress(trt: ModuleType, name: str) -> Any:
    """Log lines and not a bar, since a node has no terminal."""
    phases: dict[str, list[int]] = {}
    started = shown = time.monotonic()

    class Monitor(trt.IProgressMonitor):  # type: ignore[name-defined,misc]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            phases[phase_name] = [0, num_steps]

        def phase_finish(self, phase_name: str) -> None:
            phases.pop(phase_name, None)

        def step_complete(self, phase_name: str, step: int) -> bool:
            nonlocal shown
            phases.setdefault(phase_name, [0, 0])[0] = step + 1
            if time.monotonic() - shown >= REPORT_EVERY_S:
                shown = time.monotonic()
                where = ", ".join(f"{phase} {n}/{of}" for phase, (n, of) in phases.items())
                log.warning("building %s, %.0f s: %s", name, shown - started, where)
            return True

    return Monitor()


def with_cast_first(graph: Graph) -> bytes:
    """The ONNX file, changed so that its UINT8 input feeds only a `Cast`, as TensorRT requires.

    PyTorch's exporter reads dynamic sizes from the input itself. The cast has the same shape.
    """
    try:
        model = onnx_model.parse(graph.path.read_bytes())
    except DecodeError as error:
        raise EngineError(f"{graph.path} is not an ONNX graph") from error
    nodes = model.graph.node
    readers = [node for node in nodes if "input" in node.input]
    if cast := next((node for node in readers if node.op_type == "Cast"), None):
        for node in readers:
            if node.op_type == "Shape":
                node.input[0] = cast.output[0]
        # ONNX lists a node after those that feed it. The sort is stable.
        nodes.sort(key=lambda node: node != cast)
    return bytes(model.SerializeToString())


def build(graph: Graph, trt: ModuleType) -> bytes:
    """Build with `tensorrt` or `tensorrt_rtx`, strongly typed: the graph sets the precision."""
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(with_cast_first(graph)):
        raise EngineError(f"TensorRT cannot parse {graph.path}: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    config.progress_monitor = monitor = _progress(trt, graph.path.name)
    for shapes in graph.profiles():
        profile = builder.create_optimization_profile()
        profile.set_shape("input", *shapes)
        if config.add_optimization_profile(profile) < 0:
            raise EngineError(f"TensorRT refuses the input sizes of {graph.path}")
    plan = builder.build_serialized_network(network, config)
    del monitor  # It had to live until here.
    if plan is None:
        raise EngineError(f"TensorRT cannot build {graph.path}; its log above says why")
    return bytes(plan)
