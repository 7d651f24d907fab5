"""One camera's accounts. Every frame received is published, dropped, withheld or still pending."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping

import numpy as np

OK, WARN, ERROR = 0, 1, 2
_WINDOW = 200
"""Latencies and stage times are over this many frames."""


class Health:
    def __init__(self, silent_after: float) -> None:
        self._silent_after = silent_after
        self._lock = threading.Lock()
        self._totals: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()
        self._latencies: deque[float] = deque(maxlen=_WINDOW)
        self._stages: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))
        self._reported_at = self._heard_at = time.monotonic()
        self._reason = ""

    def received(self) -> None:
        with self._lock:
            self._totals["received"] += 1
            self._heard_at = time.monotonic()

    def dropped(self) -> None:
        with self._lock:
            self._totals["dropped"] += 1

    def withheld(self, reason: str) -> None:
        with self._lock:
            self._totals["withheld"] += 1
            self._reason = reason

    def published(self, arrived: float, seconds: Mapping[str, float]) -> None:
        with self._lock:
            self._totals["published"] += 1
            self._latencies.append(time.monotonic() - arrived)
            for stage, taken in seconds.items():
                self._stages[stage].append(taken)

    def report(self) -> tuple[int, str, dict[str, str]]:
        """A level, a summary and figures; rates are over the time since the last report."""
        with self._lock:
            now, totals, latencies = time.monotonic(), self._totals.copy(), list(self._latencies)
            recent, seconds = totals - self._reported, max(now - self._reported_at, 1e-3)
            self._reported, self._reported_at = totals, now
            silent, reason = now - self._heard_at > self._silent_after, self._reason
            # Means, since a median would hide a stage that runs on keyframes only.
            means = {stage: sum(times) / len(times) for stage, times in self._stages.items()}
        p50, p99 = np.percentile(latencies or [0], (50, 99)) * 1000
        figures = {
            name: str(totals[name]) for name in ("received", "published", "dropped", "withheld")
        }
        figures |= {
            "pending": str(2 * totals["received"] - totals.total()),
            "input_hz": f"{recent['received'] / seconds:.1f}",
            "output_hz": f"{recent['published'] / seconds:.1f}",
            "latency_p50_ms": f"{p50:.1f}",
            "latency_p99_ms": f"{p99:.1f}",
            **{f"{stage}_ms": f"{1000 * mean:.1f}" for stage, mean in means.items()},
            "silent": str(silent).lower(),
            "last_withheld": reason,
        }
        if recent["withheld"]:
            return ERROR, f"withholding frames: {reason}", figures
        if silent:
            return WARN, "the camera is silent", figures
        if recent["dropped"]:
            return WARN, "overloaded: dropping frames", figures
        return OK, "cleaning", figures
