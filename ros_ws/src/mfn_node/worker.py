"""The thread that cleans frames, in rounds of one from each camera, which are detected together."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from mfn_node.health import Health
from mfn_pipeline.errors import reason
from mfn_pipeline.settings import LiveSettings


class Source(Protocol):
    health: Health

    def start(self, message: Any) -> Callable[[], None]:
        """Start detecting, and return what cleans and publishes the frame."""


class Worker:
    """`submit` never waits for inference. Under overload the oldest frames are dropped."""

    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        self._queues: dict[Source, deque[tuple[float, Any]]] = {}
        self._changed = threading.Condition()
        self._running = True
        self._thread = threading.Thread(target=self._run, name="mfn_worker")
        self._thread.start()

    def submit(self, source: Source, message: Any) -> None:
        source.health.received()
        with self._changed:
            queue = self._queues.setdefault(source, deque())
            queue.append((time.monotonic(), message))
            if len(queue) > self._settings.queue_size:
                queue.popleft()
                source.health.dropped()
            self._changed.notify()

    def stop(self) -> None:
        """Finish the round in hand, and count the rest as dropped."""
        with self._changed:
            self._running = False
            for source, queue in self._queues.items():
                for _ in queue:
                    source.health.dropped()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while turns := self._next():
            started = []
            for source, arrived, message in turns:
                if time.monotonic() - arrived > self._settings.max_age:
                    source.health.dropped()
                    continue
                with _withholding(source):
                    started.append((source, arrived, source.start(message)))
            for source, arrived, finish in started:
                with _withholding(source):
                    finish()
                    source.health.published(arrived)

    def _next(self) -> list[tuple[Source, float, Any]]:
        """The oldest frame of each camera that has one."""
        with self._changed:
            self._changed.wait_for(lambda: any(self._queues.values()) or not self._running)
            waiting = self._queues.items() if self._running else ()
            return [(source, *queue.popleft()) for source, queue in waiting if queue]


@contextmanager
def _withholding(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        source.health.withheld(reason(error))
        # A future keeps its error, whose traceback would keep the future and the frame.
        error.__traceback__ = None
