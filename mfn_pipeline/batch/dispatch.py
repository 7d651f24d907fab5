"""Handing recordings to workers, and handing them out again when a worker dies."""

import threading
from collections import Counter
from collections.abc import Generator, Sequence
from queue import SimpleQueue
from typing import Protocol

from mfn_pipeline.batch.plan import BatchTask
from mfn_pipeline.batch.worker import Outcome
from mfn_pipeline.errors import MfnError

ATTEMPTS = 3


class WorkerLost(Exception):
    pass


class Slot(Protocol):
    """A place for one worker. `start` and `run` wait, and raise `WorkerLost` if it dies."""

    def start(self) -> str:
        """Start a new worker, and return what its own `start` did."""

    def run(self, task: BatchTask) -> Outcome: ...

    def stop(self) -> None:
        """End the worker, from any thread, and start no other."""


class Dispatch:
    def __init__(self, tasks: Sequence[BatchTask], slots: Sequence[Slot]) -> None:
        self._tasks, self._slots = tasks, slots[: len(tasks)]
        self._waiting: SimpleQueue[BatchTask | None] = SimpleQueue()
        self._results: SimpleQueue[tuple[BatchTask, Outcome] | Exception] = SimpleQueue()
        self._deaths: Counter[BatchTask] = Counter()

    def run(self) -> Generator[tuple[BatchTask, Outcome], None, None]:
        """As they end. The work goes on for as long as any worker can be started."""
        for task in self._tasks:
            self._waiting.put(task)
        for slot in self._slots:
            threading.Thread(target=self._serve, args=[slot], daemon=True).start()
        left, working = len(self._tasks), len(self._slots)
        try:
            while left:
                if not isinstance(result := self._results.get(), Exception):
                    left -= 1
                    yield result
                elif not (working := working - 1):
                    raise result
        finally:
            for slot in self._slots:
                self._waiting.put(None)
                slot.stop()

    def _serve(self, slot: Slot) -> None:
        try:
            _start(slot)
            while task := self._waiting.get():
                try:
                    self._results.put((task, slot.run(task)))
                except WorkerLost:
                    self._retry(task)
                    _start(slot)
        except Exception as error:
            self._results.put(error)

    def _retry(self, task: BatchTask) -> None:
        self._deaths[task] += 1
        if self._deaths[task] < ATTEMPTS:
            self._waiting.put(task)
        else:
            self._results.put((task, Outcome("failed", f"its worker died {ATTEMPTS} times")))


def _start(slot: Slot) -> None:
    for _ in range(ATTEMPTS):
        try:
            if error := slot.start():
                raise MfnError(error)
        except WorkerLost:
            continue
        return
    raise MfnError(f"a worker died {ATTEMPTS} times while it started")
