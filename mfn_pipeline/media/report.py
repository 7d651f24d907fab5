"""What happened to each frame of a job. It holds no pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.view import SYNTHESISED

_MOST_NAMED = 20


def _some(names: Sequence[str], total: int) -> str:
    listed = names[:_MOST_NAMED]
    return ", ".join(listed) + (f" and {total - len(listed)} more" if total > len(listed) else "")


@dataclass
class Report:
    cleaned: int = 0
    pixels: int = 0
    recovered: int = 0
    synthesised: int = 0
    withheld: Counter[str] = field(default_factory=Counter)
    """The number of frames, by reason."""
    notes: list[str] = field(default_factory=list)
    _names: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, provenance: Bytes) -> None:
        synthesised = int(np.count_nonzero(provenance == SYNTHESISED))
        self.cleaned += 1
        self.pixels += provenance.size
        self.synthesised += synthesised
        self.recovered += int(np.count_nonzero(provenance)) - synthesised

    def withhold(self, name: str, reason: str) -> None:
        self.withheld[reason] += 1
        if len(self._names[reason]) < _MOST_NAMED:
            self._names[reason].append(name)

    def not_copied(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.notes.append(f"Not copied, {what}: {_some(names, len(names))}.")

    def withheld_lines(self) -> Iterator[str]:
        for reason, count in self.withheld.items():
            yield f"{_some(self._names[reason], count)}: {reason}"
