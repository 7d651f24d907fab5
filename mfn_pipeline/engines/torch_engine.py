"""PyTorch: the float32 reference on the CPU, and FP16 with CUDA graphs on a GPU."""

from pathlib import Path

import torch

from mfn_model import store
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import gpu_lock
from mfn_pipeline.engines.graph import MOST_BATCH, VitCache
from mfn_pipeline.engines.replay import Replay, Replays, Shape

_WARM_UP_RUNS = 3


class ReferenceEngine:
    name, batch = "torch (cpu)", 1

    def __init__(self, weights: Path, two_scales: bool = False) -> None:
        self._network = store.load(weights, two_scales)[0]

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        with torch.inference_mode():
            return (
                torch.cat([self._network(one) for one in torch.split(torch.tensor(batch), 1)])
                .contiguous()
                .numpy()
            )


class CudaEngine:
    batch = MOST_BATCH

    @gpu_lock.exclusive()  # Waiting for the whole device would spoil another thread's capture.
    def __init__(self, weights: Path) -> None:
        self.name = f"torch ({torch.cuda.get_device_name()})"
        self._network = store.load(weights)[0].half().cuda()
        self._network.to(memory_format=torch.channels_last)
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        self._replays = Replays(self._record, lambda shape: MOST_BATCH)

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        with torch.no_grad(), torch.cuda.stream(self._stream):
            return self._replays(batch)

    @gpu_lock.exclusive()
    def _record(self, shape: Shape) -> Replay:
        given = torch.zeros(shape, dtype=torch.uint8, pin_memory=True)
        inputs = given.cuda()
        for _ in range(_WARM_UP_RUNS):
            self._network(inputs)
        graph = torch.cuda.CUDAGraph()
        # Thread-local, since the garbage collector can free GPU memory on any thread, with no lock.
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            outputs = self._network(inputs).contiguous()
        taken = torch.empty(outputs.shape, dtype=torch.uint8, pin_memory=True)

        @gpu_lock.shared()
        def replay(batch: Bytes) -> Bytes:
            given.numpy()[: len(batch)] = batch
            inputs.copy_(given, non_blocking=True)
            graph.replay()
            taken.copy_(outputs, non_blocking=True)
            self._stream.synchronize()
            return taken.numpy()[: len(batch)].copy()

        return replay


def open_torch(weights: Path) -> ReferenceEngine | CudaEngine:
    return CudaEngine(weights) if torch.cuda.is_available() else ReferenceEngine(weights)
