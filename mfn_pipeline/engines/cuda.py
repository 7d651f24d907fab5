"""The few CUDA calls that TensorRT needs, with every status checked.

They go to the driver API. The runtime API of `cuda-bindings` links a runtime of its own, which
may be newer than the driver accepts, as on JetPack 6.
"""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from cuda.bindings import driver

from mfn_pipeline.errors import EngineError

_NAME_BYTES = 256


def _checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        raise EngineError(f"CUDA failed with {status.name}")
    return values[0] if values else None


def _device() -> Any:
    _checked(driver.cuInit(0))
    return _checked(driver.cuDeviceGet(0))


def device_name() -> str:
    device, attribute = _device(), driver.CUdevice_attribute
    name = _checked(driver.cuDeviceGetName(_NAME_BYTES, device)).partition(b"\0")[0].decode()
    major, minor = (
        _checked(driver.cuDeviceGetAttribute(part, device))
        for part in (
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    return f"{name} sm{major}{minor}"


@cache
def _primary_context() -> Any:
    """The one that TensorRT and PyTorch use too. It is kept until the process ends."""
    return _checked(driver.cuDevicePrimaryCtxRetain(_device()))


@contextmanager
def context() -> Iterator[None]:
    """Everything below needs this on its thread. The thread gets its own back afterwards."""
    _checked(driver.cuCtxPushCurrent(_primary_context()))
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


def _free_with(owner: object, free: Callable[[Any], object], handle: Any, *kept: object) -> None:
    """Free `handle` once `owner` is gone, on whichever thread that is. `kept` lives until then."""

    def release(*_: object) -> None:
        with suppress(EngineError), context():
            free(handle)

    # Not at exit, where freeing would wait for a GPU that hangs.
    weakref.finalize(owner, release, *kept).atexit = False


class Memory:
    def __init__(self, size: int) -> None:
        self.size, self.address = size, int(_checked(driver.cuMemAlloc(size)))
        _free_with(self, driver.cuMemFree, self.address)


class Buffer:
    """Device memory with a pinned twin on the host."""

    def __init__(self, size: int) -> None:
        self.device = Memory(size)
        self.pinned = int(_checked(driver.cuMemAllocHost(size)))
        _free_with(self, driver.cuMemFreeHost, self.pinned)
        self.host = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(self.pinned))
        self.host[:] = 0


class CudaStream:
    def __init__(self) -> None:
        flags = driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value
        self._stream = _checked(driver.cuStreamCreate(flags))
        _free_with(self, driver.cuStreamDestroy, self._stream)
        self.handle = int(self._stream)

    def upload(self, buffer: Buffer) -> None:
        device = buffer.device
        _checked(driver.cuMemcpyHtoDAsync(device.address, buffer.pinned, device.size, self._stream))

    def download(self, buffer: Buffer) -> None:
        device = buffer.device
        _checked(driver.cuMemcpyDtoHAsync(buffer.pinned, device.address, device.size, self._stream))

    def record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Return what does that work again, as one CUDA graph, and waits for it."""
        enqueue()  # TensorRT finishes setting a new shape up in its first run.
        self._wait()
        # Other threads may allocate meanwhile, for engines of their own.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        _checked(driver.cuStreamBeginCapture(self._stream, mode))
        try:
            enqueue()
        finally:
            graph = _checked(driver.cuStreamEndCapture(self._stream))
        try:
            executable = _checked(driver.cuGraphInstantiate(graph, 0))
        finally:
            _checked(driver.cuGraphDestroy(graph))

        def launch() -> None:
            _checked(driver.cuGraphLaunch(executable, self._stream))
            self._wait()

        # The graph points into whatever `enqueue` uses, so that is kept for as long.
        _free_with(launch, driver.cuGraphExecDestroy, executable, enqueue)
        return launch

    def _wait(self) -> None:
        _checked(driver.cuStreamSynchronize(self._stream))
