"""One camera's queue, and the thread that cleans its frames. Nothing here needs ROS."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from mfn_node.health import Health
from mfn_pipeline.errors import reason
from mfn_pipeline.settings import LiveSettings


class Worker:
    """Each camera has its own, so that a slow camera drops only its own frames.

    `clean` is called with one message at a time, in order. It publishes the frame and returns the
    seconds that each stage took. If it raises, the frame counts as withheld.
    """

    def __init__(
        self, clean: Callable[[Any], Mapping[str, float]], health: Health, settings: LiveSettings
    ) -> None:
        self._clean, self._health, self._settings = clean, health, settings
        self._queue: deque[tuple[float, Any]] = deque()
        self._changed = threading.Condition()
        self._running = True
        self._thread = threading.Thread(target=self._run, name="mfn_worker")
        self._thread.start()

    def submit(self, message: Any) -> None:
        """Queue a frame without waiting for inference. A full queue drops its oldest frame."""
        self._health.received()
        with self._changed:
            self._queue.append((time.monotonic(), message))
            self._drop_down_to(self._settings.queue_size if self._running else 0)
            self._changed.notify()

    def stop(self) -> None:
        """Finish the frame in hand, and count the rest as dropped."""
        with self._changed:
            self._running = False
            self._drop_down_to(0)
            self._changed.notify()
        self._thread.join()

    def _drop_down_to(self, length: int) -> None:
        while len(self._queue) > length:
            self._queue.popleft()
            self._health.dropped()

    def _run(self) -> None:
        while oldest := self._next():
            self._handle(*oldest)

    def _next(self) -> tuple[float, Any] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._running)
            return self._queue.popleft() if self._queue else None

    def _handle(self, arrived: float, message: Any) -> None:
        waited = time.monotonic() - arrived
        if waited > self._settings.max_age:
            self._health.dropped()
            return
        try:
            seconds = self._clean(message)
        except Exception as error:
            self._health.withheld(reason(error))
            # A future keeps its error, whose traceback would keep the future and the frame.
            error.__traceback__ = None
        else:
            self._health.published(arrived, {"queue": waited, **seconds})
