"""The one thread that runs the networks, taking the cameras in turn."""

import threading
import time
from collections import deque
from typing import Any, Protocol

from mfn_node.health import Health
from mfn_pipeline.errors import reason
from mfn_pipeline.settings import LiveSettings


class Source(Protocol):
    health: Health

    def clean_and_publish(self, message: Any) -> None: ...


class Worker:
    """`submit` never waits for inference. Under overload the oldest frames are dropped."""

    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        # Only cameras with a frame waiting are here, in the order of their turns.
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
        """Finish the frame in hand, and count the rest as dropped."""
        with self._changed:
            self._running = False
            for source, queue in self._queues.items():
                for _ in queue:
                    source.health.dropped()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while turn := self._next():
            source, arrived, message = turn
            if time.monotonic() - arrived > self._settings.max_age:
                source.health.dropped()
                continue
            try:
                source.clean_and_publish(message)
            except Exception as error:
                source.health.withheld(reason(error))
            else:
                source.health.published(arrived)

    def _next(self) -> tuple[Source, float, Any] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queues or not self._running)
            if not self._running:
                return None
            source = next(iter(self._queues))
            queue = self._queues.pop(source)
            arrived, message = queue.popleft()
            if queue:
                self._queues[source] = queue
            return source, arrived, message
