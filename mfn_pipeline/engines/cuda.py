"""The few CUDA runtime calls that TensorRT needs, with every status checked."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import runtime

from mfn_pipeline.errors import EngineError


def _checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status != runtime.cudaError_t.cudaSuccess:
        raise EngineError(f"CUDA failed with {status.name}")
    return values[0] if values else None


def device_name() -> str:
    properties = _checked(runtime.cudaGetDeviceProperties(0))
    return f"{properties.name.decode().rstrip(chr(0))} sm{properties.major}{properties.minor}"


class Memory:
    def __init__(self, size: int) -> None:
        self.size, self.address = size, int(_checked(runtime.cudaMalloc(size)))
        weakref.finalize(self, runtime.cudaFree, self.address)


class Buffer:
    """Device memory with a pinned twin on the host."""

    def __init__(self, size: int) -> None:
        self.device = Memory(size)
        self.pinned = int(_checked(runtime.cudaMallocHost(size)))
        weakref.finalize(self, runtime.cudaFreeHost, self.pinned)
        self.host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self.pinned))
        self.host[:] = 0


class CudaStream:
    def __init__(self) -> None:
        self._stream = _checked(runtime.cudaStreamCreateWithFlags(runtime.cudaStreamNonBlocking))
        weakref.finalize(self, runtime.cudaStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def upload(self, buffer: Buffer) -> None:
        ends = buffer.device.address, buffer.pinned
        self._copy(*ends, buffer.device.size, runtime.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self, buffer: Buffer) -> None:
        ends = buffer.pinned, buffer.device.address
        self._copy(*ends, buffer.device.size, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Return what does that work again, as one CUDA graph, and waits for it."""
        enqueue()  # TensorRT finishes setting a new shape up in its first run.
        self._wait()
        # Other threads may allocate meanwhile, for engines of their own.
        mode = runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        _checked(runtime.cudaStreamBeginCapture(self._stream, mode))
        try:
            enqueue()
        finally:
            graph = _checked(runtime.cudaStreamEndCapture(self._stream))
        try:
            executable = _checked(runtime.cudaGraphInstantiate(graph, 0))
        finally:
            _checked(runtime.cudaGraphDestroy(graph))

        def launch() -> None:
            _checked(runtime.cudaGraphLaunch(executable, self._stream))
            self._wait()

        # The graph points into whatever `enqueue` uses, so that is kept for as long.
        destroy = runtime.cudaGraphExecDestroy
        weakref.finalize(launch, lambda _: destroy(executable), enqueue)
        return launch

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        _checked(runtime.cudaMemcpyAsync(target, source, size, kind, self._stream))

    def _wait(self) -> None:
        _checked(runtime.cudaStreamSynchronize(self._stream))
