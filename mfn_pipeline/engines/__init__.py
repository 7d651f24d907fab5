"""What runs the networks. Stages see only `Engine`, and each back end is imported when chosen."""

import importlib.util
import logging
from typing import Protocol

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError

log = logging.getLogger(__name__)


class Engine(Protocol):
    name: str

    def run(self, batch: Bytes) -> Bytes:
        """Bytes in, bytes out. The result is the caller's own. One thread at a time."""


def open_engine(graph: Graph, kind: str, one_thread: bool = False) -> Engine:
    """`auto` is TensorRT where that is installed and sees a GPU, and otherwise OpenVINO."""
    if kind == "auto":
        kind = "tensorrt" if _tensorrt_is_usable() else "openvino"
    try:
        if kind == "tensorrt":
            from mfn_pipeline.engines.tensorrt_engine import TensorRTEngine

            return TensorRTEngine(graph)
        if kind == "torch":
            from mfn_pipeline.engines.torch_engine import TorchEngine

            return TorchEngine(graph.path)
        from mfn_pipeline.engines.openvino_engine import OpenVINOEngine

        return OpenVINOEngine(graph, one_thread)
    except ImportError as error:
        raise EngineError(
            f"engine {kind} is not installed ({error}); see docs/install.md"
        ) from error
    except RuntimeError as error:
        raise EngineError(f"engine {kind} cannot load {graph.path}: {error}") from error


def _tensorrt_is_usable() -> bool:
    if not importlib.util.find_spec("tensorrt"):
        return False
    try:
        from mfn_pipeline.engines import cuda

        cuda.device_name()
    except (ImportError, RuntimeError, EngineError) as error:
        log.warning("TensorRT is installed but unused: %s", error)
        return False
    return True
