"""A video's frames in display order, each with a usable time and its display matrix."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.io.encodings.picture import Picture, check_size
from mfn_pipeline.io.encodings.video_frame import editable
from mfn_pipeline.io.job import RecordedFrame
from mfn_pipeline.io.report import Report
from mfn_pipeline.io.video.display_matrix import DisplayMatrix
from mfn_pipeline.io.video.spherical import Spherical
from mfn_pipeline.io.video.timeline import Timeline
from mfn_pipeline.io.video.truncation import is_truncated

STREAM = "video"
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,h264,hevc,yuv4mpegpipe"
"""Self-contained formats only: a playlist could make FFmpeg open other files or the network."""
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""Before 19, which dropped the option, PyAV refuses a file whose tags are not UTF-8."""
_USUAL_RATE = 25
_LONGEST_GAPS = {"mpegts": 600, "mpeg": 600}
"""Seconds. An MPEG encoder may restart its clock at any value, a later one too."""
_CORRUPT = "the video data is corrupt"
_TRUNCATED = "the file is cut short or damaged, so frames may be missing"


@dataclass(frozen=True)
class CleanedFrame:
    name: Path
    pixels: av.VideoFrame
    provenance: Bytes
    time: Fraction
    duration: Fraction
    matrix: DisplayMatrix
    colour_tags: dict[str, int]
    """Attributes for the encoder's context."""


@dataclass(frozen=True)
class MirroredFrame(RecordedFrame[CleanedFrame]):
    """A frame that players show with left and right swapped, after its picture's rotation."""


@contextmanager
def open_video(source: Path) -> Iterator["VideoReader"]:
    try:
        container = av.open(
            str(source.absolute()),
            # FFmpeg would take a restarted MPEG clock for one that wrapped, and add 26 hours.
            container_options={"format_whitelist": _CONTAINERS, "correct_ts_overflow": "0"},
            **_LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        raise MfnError(f"{source} is not a readable image, video or bag") from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise MfnError(f"{source} has no video stream that can be decoded")
        # A size that the header lacks is 0. Each frame's is checked too.
        check_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
        yield VideoReader(source, container, stream)


class VideoReader:
    def __init__(self, path: Path, container: InputContainer, stream: av.VideoStream) -> None:
        self._path, self.container, self.stream = path, container, stream
        self.other_streams = [other for other in container.streams if other.index != stream.index]
        self.rate = _exact(stream.guessed_rate or _USUAL_RATE)
        self.time_base = _exact(stream.time_base or 1 / self.rate)
        self.timeline = Timeline(1 / self.rate, _LONGEST_GAPS.get(container.format.name, math.inf))
        self.spherical: Spherical | None = None
        """Known once the first frame is read."""
        self._broke_off = False

    def frames(self, report: Report, rotation: int = 0) -> Iterator[RecordedFrame[CleanedFrame]]:
        """`rotation` is the camera's, which the pipeline will add to each picture's own."""
        matrix, is_first = DisplayMatrix(), True
        for index, decoded in enumerate(self._decode(report)):
            name = Path(f"{index:06d}.png")
            if isinstance(decoded, str):
                yield RecordedFrame(f"frame {index}", name, STREAM, _failure(decoded))
                continue
            if is_first:
                self.spherical, is_first = Spherical.of(self._path, self.stream, decoded), False
            # A matrix in the bitstream comes with some frames only, and holds until the next.
            matrix = DisplayMatrix.of(decoded) or matrix
            time = self.timeline.place(
                None if decoded.pts is None else decoded.pts * self.time_base
            )
            read = (
                _failure(_CORRUPT)
                if decoded.is_corrupt
                else self._opener(name, decoded, time, matrix, rotation)
            )
            yield (MirroredFrame if matrix.mirrors else RecordedFrame)(
                f"frame {index}", name, STREAM, read
            )

    def _opener(
        self,
        name: Path,
        decoded: av.VideoFrame,
        time: Fraction,
        matrix: DisplayMatrix,
        rotation: int,
    ) -> Callable[[], tuple[Picture, float, Callable[[Bytes], CleanedFrame]]]:
        duration = (decoded.duration or 0) * self.time_base

        def read() -> tuple[Picture, float, Callable[[Bytes], CleanedFrame]]:
            frame = editable(decoded)
            # This sets it upright; the detectors do not tell left from right. The user's turn is
            # for the picture as shown, and in a mirror it goes the other way.
            frame.picture.rotation = (matrix.rotation - 2 * rotation * matrix.mirrors) % 360
            if self.spherical:
                frame.picture.coverage = self.spherical.coverage(frame.picture.bgr.shape)

            def result(provenance: Bytes) -> CleanedFrame:
                pixels, tags = frame.finish(), frame.colour_tags
                return CleanedFrame(name, pixels, provenance, time, duration, matrix, tags)

            return frame.picture, float(time), result

        return read

    def _decode(self, report: Report) -> Iterator[av.VideoFrame | str]:
        """Frames in display order, and the reason in place of each that is lost."""
        # AVI has no presentation times: its nth packet holds the place of the nth frame shown.
        slots: deque[int | None] | None = deque() if self.container.format.name == "avi" else None
        keyframe_seen, started, leading, truncated = False, False, 0, False
        for packet in self._packets():
            if packet is not None:
                keyframe_seen |= packet.is_keyframe
                truncated = packet.is_corrupt
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                yield _CORRUPT
                continue
            if packet is not None:
                leading += not (keyframe_seen or packet.is_discard)
                if slots is not None:
                    slots.append(packet.dts)
            for frame in frames:
                # A decoder that joins a stream late drops, unasked, what precedes a keyframe.
                for number in range(leading if frame.key_frame and not started else 0):
                    report.withhold(STREAM, f"packet {number}", "it precedes the first keyframe")
                    if slots:
                        slots.popleft()
                started = True
                if slots is not None:
                    frame.pts = slots.popleft() if slots else None
                yield frame
        if truncated or self._broke_off or is_truncated(self._path, self.stream):
            yield _TRUNCATED

    def _packets(self) -> Iterator["av.Packet[av.VideoStream] | None"]:
        """Ends with None, which drains the decoder."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            self._broke_off = True
        yield None


def _failure(why: str) -> Callable[[], Any]:
    def read() -> Any:
        raise FrameError(why)

    return read


def _exact(rational: Any) -> Fraction:
    """PyAV 19 has a rational type of its own."""
    return Fraction(rational.numerator, rational.denominator)
