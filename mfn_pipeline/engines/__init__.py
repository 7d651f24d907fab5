"""What runs the networks. Stages see only `Engine`, and each back end is imported when chosen."""

import logging
from typing import Protocol

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines.choice import GPU_ENGINES, best_engine
from mfn_pipeline.engines.graph import Graph, VitCache
from mfn_pipeline.errors import EngineError

log = logging.getLogger(__name__)
_FAILED: set[tuple[str, Graph]] = set()
"""`auto` tries none of these again, since a build can take minutes to fail."""


class Engine(Protocol):
    name: str
    batch: int
    """How many inputs it runs at once. It takes any number."""

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        """Bytes in, bytes out. The result is the caller's own. One thread at a time.

        For a batch of one, a slow engine takes the ViT's answer from `cache`, or else puts it
        there. Other engines leave it empty.
        """


def open_engine(graph: Graph, kind: str, threads: int = 0) -> Engine:
    """`threads` limits the CPU engine; with 0, it takes every core."""
    if kind != "auto":
        return _open(graph, kind, threads)
    kind = best_engine()
    while kind in GPU_ENGINES:
        if (kind, graph) not in _FAILED:
            try:
                engine = _open(graph, kind, threads)
                # Contexts and kernels are made at the first run, and can fail there.
                engine.run(np.zeros(graph.profiles()[0][0], np.uint8))
                return engine
            except Exception as error:
                _FAILED.add((kind, graph))
                log.warning(
                    "engine %s cannot run %s, so the next is taken: %s",
                    kind,
                    graph.path.name,
                    str(error),
                )
        kind = best_engine(kind)
    return _open(graph, kind, threads)


def _open(graph: Graph, kind: str, threads: int) -> Engine:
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
