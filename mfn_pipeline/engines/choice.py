"""Which engines this machine can run, and which of them `auto` takes."""

import ctypes
import logging
from functools import cache
from importlib import import_module

log = logging.getLogger(__name__)
GPU_ENGINES = "tensorrt", "torch"
"""In the order in which `auto` tries them."""


def gpu_count() -> int:
    """Asks the driver, which takes less time than importing PyTorch."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def obstacle(kind: str) -> str | None:
    """Why `tensorrt` or `torch` cannot use the GPU."""
    try:
        if kind == "torch":
            return None if import_module("torch").cuda.is_available() else "it sees no CUDA GPU"
        version = import_module("tensorrt").__version__
        if tuple(map(int, version.split(".")[:2])) < (10, 3):
            return f"version {version} is older than 10.3"
        import_module("mfn_pipeline.engines.cuda").device_name()
    except Exception as error:
        return str(error)
    return None


@cache
def best_engine(after: str | None = None) -> str:
    """The first that can start; or the next, `after` one that has failed."""
    first = GPU_ENGINES.index(after) + 1 if after else 0
    for kind in GPU_ENGINES[first:] if gpu_count() else ():
        if not (why := obstacle(kind)):
            return kind
        log.warning("there is a GPU, but engine %s cannot use it: %s", kind, why)
    return "openvino"
