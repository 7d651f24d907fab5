"""Frames a second from video to video: `mfn clean` beside `deface`, if that is on the PATH.

    python benchmarks/video.py VIDEO [MFN OPTIONS]

Start-up is excluded by timing each tool on the video, and on the video repeated, and taking the
difference. The figure is the median of three rounds in which the tools alternate.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

REPEATS, ROUNDS = 6, 3


def repeat(source: Path, target: Path, times: int) -> int:
    """Copy the packets `times` over, and return the number of frames."""
    frames = 0
    with av.open(str(target), "w") as writer:
        for turn in range(times):
            with av.open(str(source)) as reader:
                stream = reader.streams.video[0]
                if not turn:
                    writer.add_stream_from_template(stream)
                for packet in reader.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        shift = turn * (stream.duration or 0)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = writer.streams.video[0]
                        writer.mux(packet)
                        frames += 1
    return frames


def seconds(tool: str, source: Path) -> float:
    output = source.with_name("out.mp4")
    output.unlink(missing_ok=True)
    ours = ["mfn", "clean", str(source), str(output), *sys.argv[2:]]
    command = ours if tool == "mfn" else ["deface", str(source), "-o", str(output)]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    source = Path(sys.argv[1])
    rates: dict[str, list[float]] = {tool: [] for tool in ("mfn", "deface") if shutil.which(tool)}
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.mp4"), Path(folder, "long.mp4")
        extra = repeat(source, long, REPEATS) - repeat(source, short, 1)
        for _ in range(ROUNDS):
            for tool, found in rates.items():
                found.append(extra / (seconds(tool, long) - seconds(tool, short)))
    for tool, found in rates.items():
        print(f"{tool}: {statistics.median(found):.1f} frames/s")


if __name__ == "__main__":
    main()
