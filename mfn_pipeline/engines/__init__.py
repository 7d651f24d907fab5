"""What runs the networks. Stages see only `Engine`, and each back end is imported when chosen."""

from typing import Protocol

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines.choice import best_engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError


class Engine(Protocol):
    name: str
    batch: int
    """How many inputs it runs at once. It takes any number."""

    def run(self, batch: Bytes) -> Bytes:
        """Bytes in, bytes out. The result is the caller's own. One thread at a time."""


def open_engine(graph: Graph, kind: str, threads: int = 0) -> Engine:
    """`threads` limits the CPU engine; with 0, it takes every core."""
    kind = best_engine() if kind == "auto" else kind
    try:
        if kind == "tensorrt":
            from mfn_pipeline.engines.tensorrt_engine import TensorRTEngine

            return TensorRTEngine(graph)
        if kind == "torch":
            from mfn_pipeline.engines.torch_engine import open_torch

            return open_torch(graph.path)
        from mfn_pipeline.engines.openvino_engine import OpenVINOEngine

        return OpenVINOEngine(graph, threads)
    except ImportError as error:
        raise EngineError(
            f"engine {kind} is not installed ({error}); see docs/install.md"
        ) from error
    except RuntimeError as error:
        raise EngineError(f"engine {kind} cannot load {graph.path}: {error}") from error
