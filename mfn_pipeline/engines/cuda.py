"""The few CUDA runtime calls that TensorRT needs, with every status checked."""

import ctypes
import weakref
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


class Buffer:
    """Device memory with a pinned twin on the host."""

    def __init__(self, size: int) -> None:
        self.device = int(_checked(runtime.cudaMalloc(size)))
        weakref.finalize(self, runtime.cudaFree, self.device)
        self.pinned = int(_checked(runtime.cudaMallocHost(size)))
        weakref.finalize(self, runtime.cudaFreeHost, self.pinned)
        self.host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self.pinned))


class Stream:
    def __init__(self) -> None:
        self._stream = _checked(runtime.cudaStreamCreateWithFlags(runtime.cudaStreamNonBlocking))
        weakref.finalize(self, runtime.cudaStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def upload(self, buffer: Buffer, size: int) -> None:
        kind = runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        _checked(runtime.cudaMemcpyAsync(buffer.device, buffer.pinned, size, kind, self._stream))

    def download(self, buffer: Buffer, size: int) -> None:
        """Copy to the host, and wait for that and all before it."""
        kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        _checked(runtime.cudaMemcpyAsync(buffer.pinned, buffer.device, size, kind, self._stream))
        _checked(runtime.cudaStreamSynchronize(self._stream))
