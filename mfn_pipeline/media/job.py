"""One run of `mfn clean`: its options, its pipeline and its report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import cv2

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera import Camera
from mfn_pipeline.errors import reason
from mfn_pipeline.media.report import Report
from mfn_pipeline.pipeline import Pipeline
from mfn_pipeline.pixels.files import read_mask
from mfn_pipeline.pixels.picture import Picture

_T = TypeVar("_T")


@dataclass
class Job:
    pipeline: Pipeline
    camera: Camera = field(default_factory=Camera)
    topic_cameras: dict[str, Camera] = field(default_factory=dict)
    provenance: bool = False
    masks: Path | None = None
    drop_topics: frozenset[str] = frozenset()
    keep_topics: frozenset[str] = frozenset()
    on_progress: Callable[[int, int | None], None] = lambda done, total: None
    """Called with the frames done and, if that is known, the frames in all."""
    total: int | None = None
    report: Report = field(default_factory=Report)

    def attempt(self, name: str, work: Callable[[], tuple[_T, Bytes]]) -> tuple[_T, Bytes] | None:
        """Return a frame's result and provenance; or, on any failure, count it as withheld."""
        result = None
        try:
            result = work()
        except Exception as error:
            self.report.withhold(name, reason(error))
        if result:
            self.report.cleaned += 1
            self.report.pixels += result[1].size
            self.report.replaced += cv2.countNonZero(result[1])
        self.on_progress(self.report.cleaned + self.report.withheld.total(), self.total)
        return result

    def clean_picture(self, picture: Picture, mask_name: Path) -> Bytes:
        mask = read_mask(self.masks / mask_name) if self.masks else None
        return self.pipeline.clean_picture(picture, self.camera, mask)


def provenance_folder(output: Path) -> Path:
    """Where the masks go when the output is a single file."""
    return output.with_name(f"{output.name}.provenance")
