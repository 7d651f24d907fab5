"""The frames of any recording, for those who only look: training, evaluation and the audit."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mfn_pipeline.media.bags.layout import find_layout, is_bag
from mfn_pipeline.media.bags.records import Message
from mfn_pipeline.media.bags.rewrite import frame_of
from mfn_pipeline.media.bags.storage import Storage
from mfn_pipeline.media.bags.survey import Survey, is_camera
from mfn_pipeline.media.job import Frame
from mfn_pipeline.media.report import Report
from mfn_pipeline.media.stills import is_image, still_frames
from mfn_pipeline.media.video import open_video, video_frames


def frames_of(source: Path, report: Report, survey: Survey | None = None) -> Iterator[Frame[Any]]:
    """Of a bag, a video or an image. A bag's records are all shown to `survey`."""
    if is_bag(source):
        for file in find_layout(source).files:
            with closing(Storage(file, Path(tempfile.gettempdir()))) as storage:
                for record in storage.records():
                    if survey:
                        survey.add(record)
                    if isinstance(record, Message) and is_camera(record.topic):
                        yield frame_of(record, None)
                if storage.cut:
                    report.notes.append(f"{file.name} is cut short.")
    elif is_image(source):
        yield from still_frames(source.parent, [Path(source.name)], None)
    else:
        with open_video(source) as (reader, stream):
            yield from video_frames(report, reader, stream)
