"""TensorRT, the engine for NVIDIA GPUs."""

import logging
import math
from pathlib import Path
from typing import Any

import tensorrt

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.engines import cuda, gpu_lock
from mfn_pipeline.engines.graph import MOST_BATCH, Graph, VitCache, cached
from mfn_pipeline.engines.replay import Replay, Replays, Shape
from mfn_pipeline.engines.tensorrt_build import build, logger
from mfn_pipeline.errors import EngineError

log = logging.getLogger(__name__)


def plan_path(graph: Graph) -> Path:
    keys = cuda.device_name(), tensorrt.__version__, str(graph.profiles())
    return cached(graph.path, ".engine", *keys)


class TensorRTEngine:
    """Built at first use, and cached by weights, GPU and TensorRT version.

    A context must not change once it is captured, so each shape has its own. They run in turn on
    one stream, and so share their scratch memory.
    """

    batch = MOST_BATCH

    @gpu_lock.shared()
    @cuda.context()
    def __init__(self, graph: Graph) -> None:
        self.name = f"tensorrt ({cuda.device_name()})"
        self._profiles, self._stream = graph.profiles(), cuda.CudaStream()
        self._runtime = _require(tensorrt.Runtime(logger(tensorrt)), "start")
        self._engine = self._load(graph)
        self._scratch = cuda.Memory(max(self._engine.device_memory_size_v2, 1))
        self._replays = Replays(self._record, lambda shape: self._profile((1, *shape))[1][0])

    @gpu_lock.shared()
    @cuda.context()
    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        return self._replays(batch)

    def _load(self, graph: Graph) -> Any:
        path = plan_path(graph)
        if path.exists() and (engine := self._runtime.deserialize_cuda_engine(path.read_bytes())):
            return engine
        log.warning("building a TensorRT engine for %s, once; this takes minutes", graph.path.name)
        plan = build(graph, tensorrt)
        with staged(path, replace=True) as draft:
            draft.write_bytes(plan)
        return _require(self._runtime.deserialize_cuda_engine(plan), "load the engine")

    def _profile(self, shape: Shape) -> tuple[int, Shape]:
        """The first profile that takes this shape, and its largest shape."""
        for index, (least, _, most) in enumerate(self._profiles):
            if all(low <= n <= high for low, n, high in zip(least, shape, most, strict=True)):
                return index, most
        raise EngineError(f"TensorRT was not built for an input of {shape}")

    def _record(self, shape: Shape) -> Replay:
        stream, strategy = self._stream, tensorrt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = _require(self._engine.create_execution_context(strategy), "make a context")
        profile = self._profile(shape)[0]
        _require(context.set_optimization_profile_async(profile, stream.handle), "take a profile")
        context.set_device_memory(self._scratch.address, self._scratch.size)
        _require(context.set_input_shape("input", shape), f"take an input of {shape}")
        result = tuple(context.get_tensor_shape("output"))
        _require(result and min(result) > 0, "size its output")
        given, taken = cuda.Buffer(math.prod(shape)), cuda.Buffer(math.prod(result))
        _require(context.set_tensor_address("input", given.device.address), "bind the input")
        _require(context.set_tensor_address("output", taken.device.address), "bind the output")

        def enqueue() -> None:
            stream.upload(given)
            _require(context.execute_async_v3(stream.handle), "run the engine")
            stream.download(taken)

        launch = stream.record(enqueue)

        def replay(batch: Bytes) -> Bytes:
            given.host.reshape(shape)[: len(batch)] = batch
            launch()
            return taken.host.reshape(result)[: len(batch)].copy()

        return replay


def _require(result: Any, action: str) -> Any:
    if not result:
        raise EngineError(f"TensorRT could not {action}")
    return result
