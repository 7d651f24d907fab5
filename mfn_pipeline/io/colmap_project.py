"""A bag as a COLMAP project: cleaned frames, their masks, and a database of their cameras."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfn_pipeline.arrays import Bgr, Bytes
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.colmap import colmap_mask
from mfn_pipeline.io.encodings.files import write_png
from mfn_pipeline.io.encodings.picture import Picture, interleaved
from mfn_pipeline.io.intrinsics import CalibrationSurvey, Intrinsics, NoCalibration
from mfn_pipeline.io.job import Job, RecordedFrame
from mfn_pipeline.io.options import beside
from mfn_pipeline.io.read import frames_of
from mfn_pipeline.io.report import Report

# The oldest form of the two tables. COLMAP adds the others, and migrates these, when it opens them.
_TABLES = """
CREATE TABLE cameras (
    camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, model INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB,
    prior_focal_length INTEGER NOT NULL);
CREATE TABLE images (
    image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, name TEXT NOT NULL UNIQUE,
    camera_id INTEGER NOT NULL REFERENCES cameras (camera_id),
    prior_qw REAL, prior_qx REAL, prior_qy REAL, prior_qz REAL,
    prior_tx REAL, prior_ty REAL, prior_tz REAL);
"""


class _CleanedFrame(NamedTuple):
    topic: str
    folder: Path
    time: float
    image: Bgr
    provenance: Bytes


def write_project(job: Job, source: Path, output: Path, info_topics: Mapping[str, str]) -> None:
    """`info_topics` names the `camera_info` of image topics that have it in an unusual place."""
    survey = CalibrationSurvey()
    for _ in frames_of(source, job.report, survey):
        pass
    topics = _choose_topics(job, survey, info_topics)
    job.total = sum(survey.frames[topic] for topic in topics)
    frames = (_as_bgr(frame) for frame in frames_of(source, Report()) if frame.stream in topics)
    cameras: dict[str, tuple[str, Intrinsics]] = {}
    stems: Counter[str] = Counter()
    for frame in job.run(frames):
        # Padded, since sequential matching goes by name. A rig's cameras need equal names.
        stem = (frame.folder / f"{frame.time:017.6f}").as_posix()
        stems[stem] += 1
        name = f"{stem}.png" if stems[stem] == 1 else f"{stem}_{stems[stem]:06d}.png"
        write_png(output / "images" / name, frame.image)
        write_png(
            beside(output / "images", "colmap") / f"{name}.png", colmap_mask(frame.provenance)
        )
        info_topic = info_topics.get(frame.topic) or survey.info_topic(frame.topic)
        cameras[name] = frame.topic, _intrinsics(frame, survey, info_topic, job.report)
    if cameras:
        _write_database(output / "database.db", cameras)


def _choose_topics(job: Job, survey: CalibrationSurvey, info_topics: Mapping[str, str]) -> set[str]:
    """Nothing else is copied, so a topic that cannot be cleaned needs no decision."""
    topics = {topic for topic, count in survey.frames.items() if count}
    topics -= survey.risks.keys() | job.drop_topics
    if unknown := job.drop_topics - survey.names:
        raise MfnError(f"the bag has no topic {min(unknown)}")
    if idle := (job.topic_cameras.keys() | info_topics.keys()) - topics:
        raise MfnError(f"an option names {min(idle)}, which is not a topic to be cleaned")
    if absent := set(info_topics.values()) - survey.infos.keys():
        raise MfnError(f"--camera-info: the bag has no CameraInfo messages on {min(absent)}")
    risks = [f"{name} ({why})" for name, why in survey.risks.items() if name not in job.drop_topics]
    if not topics:
        raise MfnError("; ".join(["the bag has no camera frames that can be cleaned", *risks]))
    job.report.dropped = survey.names - topics
    job.report.not_copied("since they cannot be cleaned", risks)
    return topics


def _as_bgr(frame: RecordedFrame[Any]) -> RecordedFrame[_CleanedFrame]:
    """The frame is painted as BGR, and never goes back into its own encoding."""

    def read() -> tuple[Picture, float, Callable[[Bytes], _CleanedFrame]]:
        original, time, _ = frame.open()
        own = interleaved(original.bgr.copy(), "bgr")
        picture = replace(
            original, bgr=own.bgr, planes=own.planes, from_bgr=own.from_bgr, alpha=None
        )
        where = str(frame.stream), frame.mask_name.parent, time
        return picture, time, lambda provenance: _CleanedFrame(*where, own.bgr, provenance)

    return RecordedFrame(frame.name, frame.mask_name, frame.stream, read)


def _intrinsics(
    frame: _CleanedFrame, survey: CalibrationSurvey, info_topic: str, report: Report
) -> Intrinsics:
    size = frame.image.shape[1], len(frame.image)
    try:
        found = survey.intrinsics(frame.topic, info_topic, frame.time, size)
        note = f"{frame.topic}: {found.model.name} intrinsics from {info_topic}."
    except NoCalibration as why:
        found = Intrinsics.guessed(size)
        note = f"{frame.topic}: COLMAP has to estimate the intrinsics, since {info_topic} {why}."
    if note not in report.notes:
        report.notes.append(note)
    return found


def _write_database(path: Path, cameras: Mapping[str, tuple[str, Intrinsics]]) -> None:
    """`cameras` is by image name. Two topics never share a camera, as COLMAP refines each."""
    numbers = {camera: n for n, camera in enumerate(sorted(set(cameras.values())), 1)}
    rows = [
        (n, own.model.value, *own.size, np.array(own.parameters).tobytes(), own.is_calibrated)
        for (_, own), n in numbers.items()
    ]
    try:
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_TABLES)
            database.executemany("INSERT INTO cameras VALUES (?, ?, ?, ?, ?, ?)", rows)
            database.executemany(
                "INSERT INTO images (name, camera_id) VALUES (?, ?)",
                [(name, numbers[cameras[name]]) for name in sorted(cameras)],
            )
    except sqlite3.Error as error:
        raise MfnError(f"cannot write {path.name}: {error}") from error
