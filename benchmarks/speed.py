"""Every interface and peer, at every size, on every street, as one Markdown table.

    python benchmarks/speed.py ordinary=VIDEO empty=FOLDER crowded=FOLDER

Peers are timed at 720p on the first street, and `deface` only if it is on the PATH. Each timing has
a process of its own, and each figure is the median of the rounds.
"""

import argparse
import multiprocessing
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import interfaces
import peers
import streets
from interfaces import Figures, command_line
from mfn_pipeline.arrays import Bytes

Timer = Callable[[list[Bytes], Path], Figures]
OURS: dict[str, Timer] = {
    "Python, live": interfaces.python_live,
    "Python, offline": interfaces.python_offline,
    **{kind: partial(command_line, kind) for kind in ("video", "folder", *streets.BAGS)},
    "node": interfaces.node,
}
PEERS: dict[str, Timer] = {
    "deface": partial(command_line, "video", tool="deface"),
    "YOLO11n-seg + Telea": peers.yolo_and_telea,
    "papers' way": peers.papers_way,
}
COLUMNS = "frames/s", "p50 ms", "p99 ms", "MB", "start s"


def measure(name: str, source: Path, height: int, count: int) -> Figures:
    frames = streets.load(source, height, count)
    given = sum(frame.nbytes for frame in {id(frame): frame for frame in frames}.values()) / 1e6
    with tempfile.TemporaryDirectory() as folder:
        figures = (OURS | PEERS)[name](frames, Path(folder))
    return {"MB": interfaces.peak_memory(os.getpid()) - given} | figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("streets", nargs="+", metavar="NAME=PATH")
    parser.add_argument("--heights", type=int, nargs="+", default=[480, 720, 1080, 2160])
    parser.add_argument("--only", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--frames", type=int, default=75)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    names = [name for name in args.only if name != "deface" or shutil.which(name)]
    print("| Street | Rows | Interface |", " | ".join(COLUMNS), "| Stages, ms |")
    print("|---" * (4 + len(COLUMNS)) + "|")
    for given in args.streets:
        street, _, path = given.partition("=")
        for height in args.heights:
            compared = given == args.streets[0] and height == 720
            found: dict[str, list[Figures]] = {n: [] for n in names if n in OURS or compared}
            for name in [*found] * args.rounds:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    work = process.submit(measure, name, Path(path), height, args.frames)
                    found[name].append(work.result())
            for name, rounds in found.items():
                print(f"| {street} | {height} | {name} | {row(rounds)} |", flush=True)


def row(rounds: list[Figures]) -> str:
    medians = {key: statistics.median(one[key] for one in rounds) for key in rounds[0]}
    text = {key: f"{x:.{int('ms' not in key and key != 'MB')}f}" for key, x in medians.items()}
    cells = [text.pop(column, "") for column in COLUMNS]
    return " | ".join([*cells, ", ".join(f"{stage} {ms}" for stage, ms in text.items())])


if __name__ == "__main__":
    main()
