"""Who may use the GPU when. PyTorch's CUDA calls are stand-ins, so this says nothing about CUDA."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import torch

from mfn_model import files
from mfn_pipeline.engines import gpu_lock, torch_engine


def test_shared_work_overlaps():
    together = threading.Barrier(2, timeout=20)
    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(gpu_lock.shared()(lambda _: together.wait()), range(2))) == {0, 1}


def test_nothing_runs_beside_a_pytorch_capture(monkeypatch):
    active, seen = [], []

    @contextmanager
    def working(kind):
        active.append(kind)
        time.sleep(0.002)
        seen.append(active.copy())
        yield
        active.remove(kind)

    class Network(torch.nn.Identity):
        cuda = working("upload")(lambda self: self)

    stand_ins = {
        "get_device_name": lambda: "none",
        "Stream": lambda: SimpleNamespace(synchronize=lambda: None),
        "stream": lambda stream: nullcontext(),
        "synchronize": lambda: None,
        "CUDAGraph": lambda: SimpleNamespace(replay=working("replay")(lambda: None)),
        "graph": create_autospec(torch.cuda.graph, side_effect=lambda *_, **__: working("capture")),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    for name, make in (("zeros", torch.zeros), ("empty", torch.empty)):
        monkeypatch.setattr(torch, name, lambda *a, pin_memory, make=make, **k: make(*a, **k))
    monkeypatch.setattr(torch.Tensor, "cuda", torch.Tensor.clone)
    monkeypatch.setattr(torch_engine.store, "load", lambda weights: [Network()])

    def camera(seed):
        engine, random = torch_engine.CudaEngine(files.INPAINTER), np.random.default_rng(seed)
        for count in random.integers(1, 12, 15):
            batch = random.integers(256, size=(count, 2, 2, 4), dtype=np.uint8)
            assert np.array_equal(engine.run(batch), batch)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(camera, range(4)))
    captures = [kinds for kinds in seen if "capture" in kinds]
    assert len(captures) > 4 and all(kinds == ["capture"] for kinds in captures)
