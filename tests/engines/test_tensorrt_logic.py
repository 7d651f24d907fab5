"""Our side of the TensorRT engine, with host memory as the GPU and OpenVINO as the kernels.

This checks buffers, contexts, capture and the cache. It says nothing about TensorRT itself.
"""

import ctypes
import gc
import importlib
import inspect
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from types import SimpleNamespace

import numpy as np
import pytest
import tensorrt_rtx
from cuda.bindings import driver

from mfn_model import files
from mfn_pipeline.engines import cuda, open_engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError

OK = driver.CUresult.CUDA_SUCCESS


class HostDriver:
    """As with the real driver, a call fails unless its own thread has made a context current."""

    def __init__(self):
        self.blocks, self.captured, self.status = {}, None, OK
        self.contexts = Counter()

    def __getattr__(self, name):
        real = getattr(driver, name)
        if isinstance(real, type):
            return real

        def call(*arguments):
            inspect.signature(real).bind(*arguments)
            if not (self.contexts[get_ident()] or name.startswith(("cuInit", "cuDevice", "cuCtx"))):
                return (driver.CUresult.CUDA_ERROR_INVALID_CONTEXT,)
            own = getattr(type(self), f"on_{name}", lambda *_: (OK, 1))
            return own(self, *arguments)

        return call

    def do(self, work):
        work() if self.captured is None else self.captured.append(work)

    def on_cuCtxPushCurrent(self, context):
        self.contexts[get_ident()] += 1
        return (OK,)

    def on_cuCtxPopCurrent(self):
        self.contexts[get_ident()] -= 1

    def on_cuMemAlloc(self, size):
        block = np.zeros(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return OK, block.ctypes.data

    def on_cuMemFree(self, address):
        del self.blocks[address]

    def on_cuMemcpyHtoDAsync(self, target, source, size, stream):
        assert len(self.blocks[target]) == len(self.blocks[source]) == size
        self.do(lambda: ctypes.memmove(target, source, size))
        return (OK,)

    on_cuMemAllocHost, on_cuMemFreeHost = on_cuMemAlloc, on_cuMemFree
    on_cuMemcpyDtoHAsync = on_cuMemcpyHtoDAsync

    def on_cuStreamBeginCapture(self, stream, mode):
        self.captured = []
        return (OK,)

    def on_cuStreamEndCapture(self, stream):
        graph, self.captured = self.captured, None
        return OK, graph

    def on_cuGraphInstantiate(self, graph, flags):
        return OK, graph

    def on_cuGraphLaunch(self, graph, stream):
        for work in graph:
            work()
        return (self.status,)


class Context:
    def __init__(self, host, kernels):
        self.host, self.kernels, self.tensors = host, kernels, {}
        self.set_optimization_profile_async = self.set_device_memory = lambda *_: True

    def set_input_shape(self, name, shape):
        assert not self.tensors, "a captured context must not change"
        self.shape = shape
        return True

    def get_tensor_shape(self, name):
        return self.shape if name == "input" else (*self.shape[:3], 4)

    def set_tensor_address(self, name, address):
        self.tensors[name] = self.host.blocks[address].reshape(self.get_tensor_shape(name))
        return True

    def execute_async_v3(self, stream):
        given, taken = self.tensors["input"], self.tensors["output"]
        self.host.do(lambda: np.copyto(taken, self.kernels.run(given)))
        return True


@pytest.fixture
def rig(monkeypatch, tmp_path):
    graph, host, builds = Graph.read(files.INPAINTER), HostDriver(), []
    kernels = open_engine(graph, "openvino")
    engine = SimpleNamespace(
        device_memory_size_v2=64, create_execution_context=lambda _: Context(host, kernels)
    )
    loader = SimpleNamespace(deserialize_cuda_engine=lambda plan: plan == b"plan" and engine)
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt_rtx)
    module = importlib.import_module("mfn_pipeline.engines.tensorrt_engine")
    monkeypatch.setattr(module.tensorrt, "Runtime", lambda logger: loader)
    monkeypatch.setattr(module, "build", lambda *_: builds.append(1) or b"plan")
    monkeypatch.setattr(cuda, "driver", host)
    monkeypatch.setattr(cuda, "device_name", lambda: "first")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield SimpleNamespace(graph=graph, host=host, builds=builds, kernels=kernels, module=module)
    gc.collect()  # While its memory can still be handed back to the stand-in.
    cuda._primary_context.cache_clear()
    del sys.modules[module.__name__]


def test_batches_of_any_size_replay_with_no_new_memory(rig):
    engine = open_engine(rig.graph, "tensorrt")
    tiles = np.random.default_rng(0).integers(2, size=(11, 128, 128, 8), dtype=np.uint8) * 200
    wanted, first = rig.kernels.run(tiles), engine.run(tiles)
    allocated = len(rig.host.blocks)
    assert np.array_equal(engine.run(tiles[7:]), wanted[7:])
    assert np.array_equal(first, wanted) and len(rig.host.blocks) == allocated
    rig.host.status = driver.CUresult.CUDA_ERROR_LAUNCH_FAILED
    with pytest.raises(EngineError, match="CUDA_ERROR_LAUNCH_FAILED"):
        engine.run(tiles)


def test_any_thread_can_run_and_free_an_engine(rig):
    engine, tile = open_engine(rig.graph, "tensorrt"), np.ones((1, 128, 128, 8), np.uint8)
    with ThreadPoolExecutor(1) as thread:
        assert np.array_equal(thread.submit(engine.run, tile).result(), rig.kernels.run(tile))
    assert rig.host.blocks
    del engine
    gc.collect()
    assert not rig.host.blocks and not any(rig.host.contexts.values())


def test_an_engine_is_built_once_and_again_if_stale_or_foreign(rig, monkeypatch):
    def builds():
        open_engine(rig.graph, "tensorrt")
        return len(rig.builds)

    assert builds() == builds() == 1
    rig.module.plan_path(rig.graph).write_bytes(b"of another version")
    assert builds() == builds() == 2
    monkeypatch.setattr(cuda, "device_name", lambda: "second")
    assert builds() == 3
