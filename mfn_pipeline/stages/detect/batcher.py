"""Detection on a thread of its own, so that the caller can get on with other work."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter
from typing import NamedTuple

from mfn_model.files import PERSON, SURE
from mfn_pipeline.arrays import Bgr, Labels
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.grid import grid_size, mask_of
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import shrink


class _Request(NamedTuple):
    image: Bgr
    carry: VitCarry
    time: float
    answer: Future[tuple[Labels, float]]


class DetectionBatcher:
    """Frames of one size that wait together, as several cameras' do, are one batch on a GPU."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._lock = detector, threading.Lock()
        self._waiting: list[_Request] = []
        self._thread = ThreadPoolExecutor(1, "mfn_detect")
        # A large frame takes several passes, and other cameras' frames go in between those.
        self._thread_for_large = ThreadPoolExecutor(1, "mfn_detect_large")

    def submit(
        self, frame: Frame, carry: VitCarry, time: float
    ) -> Callable[[], tuple[Labels, float]]:
        """Returns what waits for the graded labels, and the seconds that they took."""
        if (labels := _given_labels(frame)) is not None:
            return lambda: (labels, 0.0)
        request = _Request(frame.image, carry, time, Future())
        with self._lock:
            self._waiting.append(request)
        is_large = self._detector.needs_windows(frame.image)
        thread = self._thread_for_large if is_large else self._thread
        thread.submit(self._detect, frame.image.shape)
        return request.answer.result

    def _detect(self, shape: tuple[int, ...]) -> None:
        with self._lock:
            alike = [i for i, request in enumerate(self._waiting) if request.image.shape == shape]
            taken = [self._waiting.pop(i) for i in reversed(alike[: self._detector.engine.batch])]
        if not taken:
            return
        started, first = perf_counter(), taken[0]
        try:
            if len(taken) == 1:
                found = [self._detector.next_of(first.carry, first.image, first.time)]
            else:
                found = self._detector.graded([request.image for request in taken])
        except Exception as error:
            for request in taken:
                request.answer.set_exception(error)
        else:
            for request, labels in zip(taken, found, strict=True):
                request.answer.set_result((labels, perf_counter() - started))


def _given_labels(frame: Frame) -> Labels | None:
    if frame.labels is not None or frame.mask is None:
        return frame.labels
    return mask_of(shrink(frame.mask, grid_size(frame.mask.shape))) & PERSON + SURE
