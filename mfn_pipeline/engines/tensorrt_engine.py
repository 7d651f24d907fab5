"""TensorRT, the engine for NVIDIA GPUs."""

import logging
import math
from pathlib import Path

import tensorrt

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import cuda
from mfn_pipeline.engines.graph import Graph, cached
from mfn_pipeline.engines.tensorrt_build import build, logger
from mfn_pipeline.errors import EngineError
from mfn_pipeline.staging import staged

log = logging.getLogger(__name__)


def plan_path(graph: Graph) -> Path:
    keys = cuda.device_name(), tensorrt.__version__, str(graph.shape_range())
    return cached(graph.path, ".engine", *keys)


class TensorRTEngine:
    """Built at first use, and cached by weights, GPU and TensorRT version."""

    def __init__(self, graph: Graph) -> None:
        self.name = f"tensorrt ({cuda.device_name()})"
        path = plan_path(graph)
        self._runtime = tensorrt.Runtime(logger(tensorrt))
        self._engine = path.exists() and self._runtime.deserialize_cuda_engine(path.read_bytes())
        if not self._engine:
            log.warning(
                "building a TensorRT engine for %s, once; this takes minutes", graph.path.name
            )
            plan = build(graph, tensorrt)
            with staged(path, replace=True) as draft:
                draft.write_bytes(plan)
            self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = self._engine and self._engine.create_execution_context()
        _require(self._context, "load the engine")
        largest = graph.shape_range()[-1]
        self._stream = cuda.Stream()
        self._input = cuda.Buffer(math.prod(largest))
        self._output = cuda.Buffer(math.prod(self._output_shape(largest)))
        _require(self._context.set_tensor_address("input", self._input.device), "bind the input")
        _require(self._context.set_tensor_address("output", self._output.device), "bind the output")

    def run(self, batch: Bytes) -> Bytes:
        shape = self._output_shape(batch.shape)
        self._input.host[: batch.size] = batch.reshape(-1)
        self._stream.upload(self._input, batch.size)
        _require(self._context.execute_async_v3(self._stream.handle), "run the engine")
        self._stream.download(self._output, math.prod(shape))
        return self._output.host[: math.prod(shape)].reshape(shape).copy()

    def _output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        _require(self._context.set_input_shape("input", shape), f"take an input of {shape}")
        return tuple(self._context.get_tensor_shape("output"))


def _require(result: object, action: str) -> None:
    if not result:
        raise EngineError(f"TensorRT could not {action}")
