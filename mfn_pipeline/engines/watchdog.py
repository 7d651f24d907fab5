"""A deadline for engines. A native call cannot be interrupted, so a hung one is left behind.

By default the call runs on a thread of the engine's own, and its caller gets an `EngineError`.
A program that owns its process calls `exit_on_hang`, since only a restart frees a stuck GPU.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent import futures
from functools import partial
from queue import SimpleQueue

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.errors import HUNG, EngineError

_TICK_S = 0.25
_exits = False

_Calls = SimpleQueue[tuple[Callable[[], Bytes], futures.Future[Bytes]] | None]


def exit_on_hang() -> None:
    """From now on, a hung engine ends this process with status 3.

    Engines then run on their callers' threads, at those threads' priority.
    """
    global _exits
    _exits = True


class Watched:
    """An engine that threads take turns at, with a deadline for each of its batches.

    Ticks are counted, not time, so a suspended job may resume.
    """

    def __init__(self, engine: Engine, seconds: float) -> None:
        self.name, self.batch = engine.name, engine.batch
        self._engine, self._seconds = engine, seconds
        self._complaint = f"engine {engine.name} gave no answer in {seconds:g} s"
        self._turn = threading.Lock()
        self._running: object | None = None
        self._overdue: object = object()
        self._calls: _Calls = SimpleQueue()
        weakref.finalize(self, self._calls.put, None)
        # Daemons and not an executor, which would wait for a hung call when Python exits.
        threading.Thread(None, _serve, "mfn_engine", [self._calls], daemon=True).start()
        threading.Thread(None, self._watch, "mfn_watch", [weakref.ref(self)], daemon=True).start()

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        """Raises `EngineError` when the deadline passes, and until the late call has returned."""
        if _exits:
            return self._run(batch, cache)
        if self._running is self._overdue:
            raise EngineError(self._complaint)
        result: futures.Future[Bytes] = futures.Future()
        self._calls.put((partial(self._run, batch, cache), result))
        while not futures.wait([result], _TICK_S).done:
            if self._running is self._overdue:
                result.cancel()
                raise EngineError(self._complaint)
        try:
            return result.result()
        finally:
            del result  # An error's traceback would otherwise hold the future that holds the error.

    def _run(self, batch: Bytes, cache: VitCache | None) -> Bytes:
        with self._turn:
            try:
                results = []
                for start in range(0, len(batch), self.batch):
                    self._running = object()
                    results.append(self._engine.run(batch[start : start + self.batch], cache))
                return np.concatenate(results)
            finally:
                self._running = None

    @staticmethod
    def _watch(reference: "weakref.ref[Watched]") -> None:
        call, waited = None, 0.0
        while watched := reference():
            waited = waited + _TICK_S if call and call is watched._running else 0.0
            call = watched._running
            if call and waited > watched._seconds:
                if _exits:
                    os.write(2, f"error: {watched._complaint}\n".encode())
                    os._exit(HUNG)
                watched._overdue = call
            del watched
            time.sleep(_TICK_S)


def _serve(calls: _Calls) -> None:
    while item := calls.get():
        call, result = item
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)
        del item, call, result  # They would keep the engine alive, and so this thread.
