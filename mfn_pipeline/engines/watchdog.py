"""Ends the process when an engine hangs, since nothing can interrupt a native call."""

import os
import threading
import time
import weakref

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.errors import HUNG

_TICK_S = 0.25


class Watched:
    """An engine that threads take turns at, with a deadline for each input.

    Ticks are counted, not time, so a suspended job may resume.
    """

    def __init__(self, engine: Engine, seconds: float) -> None:
        self.name, self.batch = engine.name, engine.batch
        self._turn = threading.Lock()
        self._engine, self._seconds = engine, seconds
        self._call: object | None = None
        threading.Thread(target=self._watch, args=[weakref.ref(self)], daemon=True).start()

    def run(self, batch: Bytes) -> Bytes:
        with self._turn:
            try:
                results = []
                for start in range(0, len(batch), self.batch):
                    self._call = object()
                    results.append(self._engine.run(batch[start : start + self.batch]))
                return np.concatenate(results)
            finally:
                self._call = None

    @staticmethod
    def _watch(reference: "weakref.ref[Watched]") -> None:
        call, waited = None, 0.0
        while watched := reference():
            waited = waited + _TICK_S if call and call is watched._call else 0.0
            call = watched._call
            if waited > watched._seconds:
                message = f"error: engine {watched.name} gave no answer in {watched._seconds:g} s\n"
                os.write(2, message.encode())
                os._exit(HUNG)
            del watched
            time.sleep(_TICK_S)
