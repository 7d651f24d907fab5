"""Workers as processes on this machine, so that a crash or a hang costs one recording at most."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from mfn_pipeline.batch.dispatch import WorkerLost
from mfn_pipeline.batch.plan import BatchTask
from mfn_pipeline.batch.worker import BatchWorker, Outcome
from mfn_pipeline.engines.choice import gpu_count
from mfn_pipeline.engines.watchdog import exit_on_hang

_GRACE_S = 10


def local_slots(worker: BatchWorker, cores: int, use_gpus: bool) -> list["LocalSlot"]:
    if use_gpus and (count := gpu_count()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",")[:count] if visible else map(str, range(count))
        return [LocalSlot(worker, name) for name in names]
    return [LocalSlot(worker, None) for _ in range(max(len(os.sched_getaffinity(0)) // cores, 1))]


class LocalSlot:
    def __init__(self, worker: BatchWorker, gpu: str | None) -> None:
        self._worker, self._gpu = worker, gpu
        self._process: BaseProcess | None = None
        self._lock, self._stopped = threading.Lock(), False

    def start(self) -> str:
        context = multiprocessing.get_context("spawn")
        with self._lock:
            if self._stopped:
                return "the run was stopped"
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_work, args=[self._worker, self._gpu, theirs])
            self._process.start()
            theirs.close()
        return str(self._ask(None))

    def run(self, task: BatchTask) -> Outcome:
        outcome: Outcome = self._ask(task)
        return outcome

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        if self._process:
            self._process.terminate()
            self._process.join(_GRACE_S)
            self._process.kill()

    def _ask(self, task: BatchTask | None) -> Any:
        try:
            if task:
                self._pipe.send(task)
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise WorkerLost from error


def _work(worker: BatchWorker, gpu: str | None, pipe: Connection) -> None:
    # Ctrl-C reaches the parent too, which sends SIGTERM; two interruptions would spoil the tidying.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_on_hang()
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        pipe.send(worker.start())
        while True:
            pipe.send(worker.run(pipe.recv()))
