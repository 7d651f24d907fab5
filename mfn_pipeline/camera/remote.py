"""The far end of a `CameraProcess`: the loop, with stand-ins for the networks of its parent.

The parent sends a `FrameToClean`. The loop asks for what it needs by name, and ends with "done"
or "failed".
"""

import pickle
import signal
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from socket import socket
from typing import Any, NamedTuple

import cv2

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.loop import CameraPipeline
from mfn_pipeline.engines.graph import Graph, VitCache
from mfn_pipeline.errors import FrameError, reason
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.aura.scene import Scene
from mfn_pipeline.stages.aura.search import Effort, SearchResult
from mfn_pipeline.stages.aura.searcher import Activity, Searcher
from mfn_pipeline.stages.detect.batcher import Detected
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.inpaint.filler import Filler
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import Box

LOST = EOFError, OSError, pickle.UnpicklingError
"""What a `Channel` raises once its other end is gone."""


class FrameToClean(NamedTuple):
    frame: Frame
    time: float
    settings: Settings
    effort: Effort | None
    """None while AURA is off."""


class Channel:
    """One end of an unnamed socket pair. A `multiprocessing` pipe would copy frames in Python."""

    def __init__(self, end: socket) -> None:
        with end:
            self._file = end.makefile("rwb")

    def send(self, *message: object) -> None:
        pickle.dump(message, self._file, 5)
        self._file.flush()

    def receive(self) -> Any:
        return pickle.load(self._file)

    def close(self) -> None:
        with suppress(OSError):  # Half a message may be left to flush.
            self._file.close()


def serve(end: socket, settings: Settings, inpainter: Graph, opencv_threads: int) -> None:
    """Clean frames until the parent closes its end, or dies."""
    # Ctrl-C reaches the parent too, which finishes the frame in hand.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(opencv_threads)
    channel = Channel(end)
    parent = _Parent(channel)
    stages = _RemoteStages(parent, settings, inpainter)
    loop = CameraPipeline(stages)
    with suppress(*LOST):
        while True:
            given: FrameToClean = parent.receive()
            stages.retune(given)
            try:
                cleaned = loop.clean(given.frame, given.time)
            except Exception as error:
                channel.send("failed", reason(error))
            else:
                box = Box.around(cleaned.provenance)
                image, provenance = cleaned.image[box.slices], cleaned.provenance[box.slices]
                channel.send("done", box, replace(cleaned, image=image, provenance=provenance))
    channel.close()


class _Parent:
    """Each of its messages also brings the results of the searches that have ended."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.searches: dict[int, Future[SearchResult]] = {}

    def ask(self, name: str, *arguments: object) -> Any:
        self._channel.send(name, *arguments)
        return self.receive()

    def receive(self) -> Any:
        answer, ended = self._channel.receive()
        for ticket, result in ended.items():
            if isinstance(result, FrameError):
                self.searches.pop(ticket).set_exception(result)
            else:
                self.searches.pop(ticket).set_result(result)
        if isinstance(answer, FrameError):
            # A copy, since an error that this frame names would form a cycle with its traceback.
            raise FrameError(*answer.args)
        return answer


class _RemoteStages:
    def __init__(self, parent: _Parent, settings: Settings, inpainter: Graph) -> None:
        self.settings, self.activity = settings, Activity()
        self.filler = Filler(inpainter, _RemoteEngine(parent))
        self._parent, self._searcher = parent, _RemoteSearcher(parent, inpainter.side)
        self.searcher: Searcher | None = None

    def retune(self, given: FrameToClean) -> None:
        self.settings, self.searcher = given.settings, None
        if given.effort:
            self._searcher.effort, self.searcher = given.effort, self._searcher

    def detect(self, frame: Frame, carry: VitCarry, time: float) -> Callable[[], Detected]:
        """The parent started on the frame before it sent it."""
        return partial(self._parent.ask, "detect")


class _RemoteEngine:
    name, batch = "remote", 1

    def __init__(self, parent: _Parent) -> None:
        self._parent = parent

    def run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        painted: Bytes = self._parent.ask("paint", batch)
        return painted


class _RemoteSearcher(Searcher):
    def __init__(self, parent: _Parent, tile: int) -> None:
        self._parent, self._tickets, self.tile = parent, count(), tile

    def start(self, scene: Scene, warm: Bytes | None) -> Future[SearchResult] | None:
        ticket, has_started = next(self._tickets), False
        future = self._parent.searches[ticket] = Future[SearchResult]()
        try:
            has_started = self._parent.ask("search", ticket, scene, warm)
        finally:
            if not has_started:
                del self._parent.searches[ticket]
        return future if has_started else None
