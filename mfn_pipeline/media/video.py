"""A video in, a video out, with each frame's timestamp."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.media.job import Frame, Job
from mfn_pipeline.media.options import beside
from mfn_pipeline.media.report import Report
from mfn_pipeline.pixels.files import write_png
from mfn_pipeline.pixels.picture import Picture
from mfn_pipeline.pixels.video_frame import editable

_Result = tuple[Path, av.VideoFrame, av.VideoFrame, Bytes]
"""A frame's file name, the frame as decoded and as cleaned, and its provenance."""
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,h264,hevc,yuv4mpegpipe"
"""Self-contained formats only: a playlist could make FFmpeg open other files or the network."""
SUFFIXES = (".mp4", ".mkv", ".mov", ".m4v", ".avi", ".webm", ".ts", ".mts", ".flv", ".h264")
_H264 = "libx264", {"crf": "18", "preset": "veryfast"}
_MOST_LOOK_AHEAD_PIXELS = 2_500_000
"""Above this, the frames that x264 holds back would take over a gigabyte."""
_VP9 = "libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8"}
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""Before 19, which dropped the option, PyAV refuses a file whose tags are not UTF-8."""
_LOSSLESS = {"ffv1", "huffyuv", "ffvhuff", "utvideo", "rawvideo", "png"}


@contextmanager
def open_video(source: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        reader = av.open(
            str(source.absolute()),
            container_options={"format_whitelist": _CONTAINERS},
            **_LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        raise MfnError(f"{source} is not a readable image, video or bag") from error
    with reader:
        stream = reader.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise MfnError(f"{source} has no video stream that can be decoded")
        yield reader, stream


def video_frames(
    report: Report, reader: InputContainer, stream: av.VideoStream
) -> Iterator[Frame[_Result]]:
    return (_frame(stream, *numbered) for numbered in enumerate(_decode(report, reader, stream)))


def clean_video(job: Job, source: Path, output: Path) -> None:
    with open_video(source) as (reader, stream):
        others = [other.type for other in reader.streams if other.index != stream.index]
        job.report.not_copied("since only the main picture stream is kept", others)
        job.total = stream.frames or None
        if output.suffix.lower() not in SUFFIXES:
            raise MfnError(f"{output.name} needs a video suffix: {', '.join(SUFFIXES)}")
        try:
            with av.open(str(output.absolute()), "w") as writer:
                _transcode(job, reader, stream, writer, beside(output, "provenance"))
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise MfnError(f"cannot write {output.name}: {cause}") from error
    if not job.report.cleaned and not job.report.withheld:
        raise MfnError(f"{source} holds no frames")


def _transcode(
    job: Job,
    reader: InputContainer,
    stream: av.VideoStream,
    writer: OutputContainer,
    provenance: Path,
) -> None:
    encoder = None
    for name, decoded, frame, origins in job.run(video_frames(job.report, reader, stream)):
        encoder = encoder or _add_stream(writer, stream, decoded)
        writer.mux(encoder.encode(frame))
        if job.provenance:
            write_png(provenance / name, origins)
    if encoder:
        writer.mux(encoder.encode(None))


def _decode(
    report: Report, reader: InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame | None]:
    """Frames in display order, and None for a packet that cannot be decoded."""
    packets = 0
    try:
        for packet in reader.demux(stream):
            packets += packet.size > 0
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None
        yield from stream.decode(None)
    if packets < stream.frames:
        report.notes.append(f"The input ends after {packets} of its {stream.frames} frames.")


def _frame(stream: av.VideoStream, index: int, decoded: av.VideoFrame | None) -> Frame[_Result]:
    name = Path(f"{index:06d}.png")

    def read() -> tuple[Picture, float, Callable[[Bytes], _Result]]:
        if decoded is None or decoded.is_corrupt:
            raise FrameError("the video data is corrupt")
        frame, picture = editable(decoded)
        if frame.pts is None:  # A bare stream has only a rate.
            frame.pts, frame.time_base = index, 1 / Fraction(str(stream.guessed_rate or 25))
        return picture, frame.time or 0.0, lambda origins: (name, decoded, frame, origins)

    return Frame(f"frame {index}", name, "video", read)


def _add_stream(
    writer: OutputContainer, source: av.VideoStream, first: av.VideoFrame
) -> av.VideoStream:
    codec, options = _VP9 if writer.format.name == "webm" else _H264
    if source.codec_context.name in _LOSSLESS and writer.format.name in ("matroska", "avi"):
        codec, options = "ffv1", {}
    if codec == "libx264" and first.width * first.height > _MOST_LOOK_AHEAD_PIXELS:
        options = options | {"tune": "zerolatency"}
    stream = writer.add_stream(codec, source.guessed_rate, dict(options))
    assert isinstance(stream, av.VideoStream)
    offered = {item.name for item in stream.codec_context.codec.video_formats or ()}
    pixels = first.format.name
    if pixels not in offered:
        pixels = "bgr0" if codec == "ffv1" and first.format.is_rgb else "yuv420p"
    if codec == "libx264" and (first.width % 2 or first.height % 2):
        pixels = "yuv444p"
    stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixels
    context = stream.codec_context
    context.thread_type = "SLICE" if "tune" in options else "AUTO"
    if writer.format.name != "avi" and source.time_base:  # AVI has a rate, not timestamps.
        stream.time_base = context.time_base = source.time_base
    if source.sample_aspect_ratio:
        context.sample_aspect_ratio = source.sample_aspect_ratio
    if not first.format.is_rgb:
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(context, name, getattr(first, name))
    if first.rotation:
        stream.set_display_rotation(first.rotation)
    return stream
