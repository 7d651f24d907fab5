"""What happened to each frame of a job. It holds no pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

from mfn_pipeline.camera.cleaned import SYNTHESISED, Cleaned

_MOST_NAMED = 20


def _some(names: Sequence[str], total: int) -> str:
    listed = names[:_MOST_NAMED]
    return ", ".join(listed) + (f" and {total - len(listed)} more" if total > len(listed) else "")


@dataclass
class Counts:
    cleaned: int = 0
    withheld: int = 0
    pixels: int = 0
    recovered: int = 0
    synthesised: int = 0

    def summary(self) -> dict[str, float]:
        return {
            "frames_in": self.cleaned + self.withheld,
            "frames_out": self.cleaned,
            "withheld": self.withheld,
            "recovered": self.recovered / max(self.pixels, 1),
            "synthesised": self.synthesised / max(self.pixels, 1),
        }


@dataclass
class Report:
    streams: defaultdict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    """By topic; or `video`, or `images`."""
    withheld: Counter[str] = field(default_factory=Counter)
    """The number of frames, by reason."""
    copied: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The time that each stage took, over all frames."""
    _names: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def total(self) -> Counts:
        return Counts(*map(sum, zip(*map(astuple, self.streams.values()), strict=True)))

    @property
    def cleaned(self) -> int:
        return sum(counts.cleaned for counts in self.streams.values())

    def add(self, stream: str, cleaned: Cleaned) -> None:
        counts, provenance = self.streams[stream], cleaned.provenance
        synthesised = int(np.count_nonzero(provenance == SYNTHESISED))
        for stage, seconds in cleaned.seconds.items():
            self.seconds[stage] += seconds
        counts.cleaned += 1
        counts.pixels += provenance.size
        counts.synthesised += synthesised
        counts.recovered += int(np.count_nonzero(provenance)) - synthesised

    def withhold(self, stream: str, name: str, reason: str) -> None:
        self.streams[stream].withheld += 1
        self.withheld[reason] += 1
        if len(self._names[reason]) < _MOST_NAMED:
            self._names[reason].append(name)

    def not_copied(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.notes.append(f"Not copied, {what}: {_some(names, len(names))}.")

    def withheld_lines(self) -> Iterator[str]:
        for reason, count in self.withheld.items():
            yield f"{_some(self._names[reason], count)}: {reason}"
