"""Detection on a thread of its own, so that the caller can get on with other work."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.stages.detect.detector import Detector


class DetectionBatcher:
    """Frames of one size that wait together, as several cameras' do, are one batch on a GPU."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._lock = detector, threading.Lock()
        self._waiting: list[tuple[Bytes, Future[Bytes]]] = []
        self._thread = ThreadPoolExecutor(1, "mfn_detect")

    def submit(self, frame: Bytes) -> Future[Bytes]:
        labels: Future[Bytes] = Future()
        with self._lock:
            self._waiting.append((frame, labels))
        self._thread.submit(self._detect)
        return labels

    def _detect(self) -> None:
        with self._lock:
            shapes = [frame.shape for frame, _ in self._waiting]
            alike = [index for index, shape in enumerate(shapes) if shape == shapes[0]]
            taken = [self._waiting.pop(i) for i in reversed(alike[: self._detector.engine.batch])]
        if not taken:
            return
        frames, futures = zip(*taken, strict=True)
        try:
            found = self._detector(frames)
        except Exception as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, labels in zip(futures, found, strict=True):
                future.set_result(labels)
