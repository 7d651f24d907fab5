"""A live camera's loop in a process of its own, since threads would take turns at Python's lock.

The networks stay in this process, so they are loaded once and a GPU still batches the cameras.
"""

import multiprocessing
import socket
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.cleaned import Cleaned
from mfn_pipeline.camera.remote import LOST, Channel, FrameToClean, serve
from mfn_pipeline.camera.shared import SharedStages
from mfn_pipeline.errors import FrameError, reason
from mfn_pipeline.stages.aura.scene import Scene
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.stages.aura.searcher import Searcher
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import Box, turned


class CameraProcess:
    """Gives the results of `CameraPipeline.clean`, for one thread. Call `close` at the end.

    If the process dies, the frame in hand is withheld and the next one starts a new sequence.
    """

    def __init__(self, shared: SharedStages) -> None:
        self._shared, self._carry = shared, VitCarry()
        self._child: _Child | None = _Child(shared)

    def clean(self, frame: Frame, time: float) -> Cleaned:
        """Any exception means that the frame must be withheld."""
        shared, searcher = self._shared, self._shared.searcher
        child = self._child = self._child or _Child(shared)
        given = FrameToClean(frame, time, shared.settings, searcher.effort if searcher else None)
        with shared.activity:
            services: dict[str, Callable[..., object]] = {
                "detect": shared.detect(frame, self._carry, time),
                "paint": shared.filler.engine.run,
            }
            if searcher:
                services["search"] = partial(child.start_search, searcher)
            try:
                name, *result = child.run(given, services)
            except BaseException as error:
                self.close()  # Its next message could be taken for the next frame's.
                if isinstance(error, LOST):
                    raise FrameError("the camera's process has ended, and is restarted") from error
                raise
        if name == "failed":
            raise FrameError(*result)
        return _whole(frame, *result)

    def close(self) -> None:
        if self._child:
            self._child.end()
        self._child = None


class _Child:
    def __init__(self, shared: SharedStages) -> None:
        ours, theirs = socket.socketpair()
        self._channel, self._searches = Channel(ours), dict[int, Future[SearchResult]]()
        with theirs:
            arguments = theirs, shared.settings, shared.filler.graph, cv2.getNumThreads()
            self._process = multiprocessing.get_context("spawn").Process(
                target=serve, name="mfn_camera", args=arguments, daemon=True
            )
            self._process.start()

    def run(self, given: FrameToClean, services: dict[str, Callable[..., object]]) -> Any:
        """Answer its requests, and return the message with which it ends this frame."""
        answer: object = given
        while True:
            ended = [ticket for ticket, future in self._searches.items() if future.done()]
            self._channel.send(answer, {t: _outcome(self._searches.pop(t).result) for t in ended})
            name, *arguments = message = self._channel.receive()
            if name not in services:
                return message
            answer = _outcome(partial(services[name], *arguments))

    def start_search(
        self, searcher: Searcher, ticket: int, scene: Scene, warm: Bytes | None
    ) -> bool:
        if future := searcher.start(scene, warm):
            self._searches[ticket] = future
        return future is not None

    def end(self) -> None:
        """The process is killed, since it has no files or engines to close."""
        self._process.kill()
        self._process.join()
        self._process.close()
        self._channel.close()


def _outcome(call: Callable[[], object]) -> object:
    """Its result, or its error in a form that can be sent."""
    try:
        return call()
    except Exception as error:
        # A future keeps its error, whose traceback would keep the future and the frame.
        error.__traceback__ = None
        return FrameError(reason(error))


def _whole(frame: Frame, box: Box, part: Cleaned) -> Cleaned:
    """Only the box around the holes comes back."""
    image = turned(frame.image, -frame.rotation)
    provenance = np.zeros(image.shape[:2], np.uint8)
    image[box.slices], provenance[box.slices] = part.image, part.provenance
    return replace(part, image=image, provenance=provenance)
