"""Strictly increasing times for a video's frames, whatever the recorder stamped them with."""

import math
from fractions import Fraction

NUDGE = Fraction(1, 1000)
"""Seconds. Matroska and FLV count in milliseconds."""


class Timeline:
    """Muxers refuse times that do not advance, and masks are not held across such a step."""

    def __init__(self, period: Fraction, longest_gap: float = math.inf) -> None:
        """In seconds. A leap of more than `longest_gap` is a restart, like a step back."""
        self._period, self._longest_gap = period, longest_gap
        self._last: Fraction | None = None
        self._last_stamp = self._offset = self._former_offset = Fraction(0)
        self.moved = 0
        """The number of frames whose time is not their stamp."""

    def place(self, stamp: Fraction | None) -> Fraction:
        """The time of the next frame in display order, in seconds."""
        if stamp is None:  # A bare stream has only a rate.
            time = Fraction(0) if self._last is None else self._last + self._period
        else:
            time = stamp if self._last is None else self._after(self._last, stamp)
            self._last_stamp = stamp
            self.moved += time != stamp
        self._last = time
        return time

    def _after(self, last: Fraction, stamp: Fraction) -> Fraction:
        former, self._former_offset = self._former_offset, self._offset
        if former != self._offset and 0 < stamp + former - last <= self._longest_gap:
            # What looked like a restart was one stray stamp.
            self._offset = self._former_offset = former
        elif not -self._period < stamp - self._last_stamp <= self._longest_gap:
            self._offset = last + self._period - stamp
        time = stamp + self._offset
        return time if time > last else last + NUDGE
