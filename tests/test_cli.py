import re
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

from bags import image, pixels, read_bag, write_bag
from mfn_pipeline import __version__
from mfn_pipeline.errors import FAILED, WITHHELD
from mfn_pipeline.samples import CLIP
from mfn_pipeline.tiles import turned
from support import MFN, ROOT, assert_cleaned, encode, mfn


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, street):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "ok.png").write_bytes(encode(street, ".png"))
    (folder / "cut.png").write_bytes(encode(street, ".png")[:9999])
    (folder / "empty.mp4").touch()
    (folder / "nothing").mkdir()
    for name in ("bad.mp4", "bad.db3", "bad.mcap", "bad.bag", "notes.txt"):
        (folder / name).write_text("plain words " * 99)
    return folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.png out.png", "does not exist"),
        ("empty.mp4 out.mp4", "is empty"),
        ("nothing out", "no images"),
        ("cut.png out.png", "cut short or corrupt"),
        ("bad.mp4 out.mp4", "not a readable"),
        ("notes.txt out.txt", "not a readable"),
        ("bad.db3 out.db3", "not a database"),
        ("bad.mcap out.mcap", "not an mcap"),
        ("bad.bag out.bag", "not a ROS 1 bag"),
        ("ok.png cut.png", "never overwritten"),
        ("ok.png absent/out.png", "cannot write in absent"),
        ("ok.png out.jpg", "must end in .png"),
        (f"{CLIP} out.png", "video suffix"),
        ("ok.png out.png --engine gpu", "engine is 'gpu'"),
        ("ok.png out.png --margin nan", "margin is nan"),
        ("ok.png out.png --rotation left", "takes 0, 90, 180, 270"),
        ("ok.png out.png --detector notes.txt", "not an ONNX graph"),
        ("ok.png out.png --classes cats", "takes person, vehicle or both"),
        (f"{CLIP} out.mp4 --colmap", "--colmap is for images"),
        ("ok.png out.png --keep absent.png", "cannot read the mask"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(inputs, arguments, cause):
    before = sorted(inputs.iterdir())
    result = mfn("clean", *arguments.split(), cwd=inputs)
    assert result.returncode == FAILED
    assert cause in result.stderr and result.stderr.count("\n") == 1
    assert sorted(inputs.iterdir()) == before


def test_the_version_is_the_ros_packages_too():
    result = mfn("--version")
    assert (result.returncode, result.stdout) == (0, f"mfn {__version__}\n")
    assert f"<version>{__version__}</version>" in (ROOT / "package.xml").read_text()


def test_withheld_frames_are_listed_and_give_a_non_zero_exit(street, tmp_path):
    corrupt = image(street)
    corrupt.data = corrupt.data[:99]
    write_bag(tmp_path / "in", [("/[red]", corrupt), ("/[red]", image(turned(street, 180)))])
    result = mfn("clean", "in", "out", "--rotation", "/[red]=180", cwd=tmp_path)
    assert result.returncode == WITHHELD
    assert "1 frames cleaned, 1 withheld" in result.stdout
    assert "Withheld /[red] at 1.000000000: 99 bytes" in result.stderr
    assert_cleaned(street, turned(pixels(read_bag(tmp_path / "out")[0][2]), 180))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_that_looks_finished(street, tmp_path, number):
    write_bag(tmp_path / "in", [("/cam", image(street))] * 100, "mcap")
    with subprocess.Popen(
        [MFN, "clean", "in", "out", "--history", "3"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as child:
        while child.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*/out/*")):
            time.sleep(0.01)
        child.send_signal(number)
        assert b"Traceback" not in child.communicate()[1]
    assert child.returncode
    left = [path.name for path in tmp_path.iterdir() if path.name != "in"]
    assert [name.endswith(".partial") for name in left] == [True] * (number == signal.SIGKILL)
    assert len(read_bag(tmp_path / "in")) == 100


@pytest.mark.parametrize("kind", ["sqlite3", "mcap", "video", "folder"])
def test_a_disk_that_fills_up(street, tmp_path, kind):
    source = CLIP if kind == "video" else tmp_path / "in"
    if kind == "folder":
        source.mkdir()
        np.frombuffer(encode(street, ".png"), np.uint8).tofile(source / "a.png")
    elif kind != "video":
        write_bag(source, [("/cam", image(street))] * 3, kind)
    output = tmp_path / f"out{source.suffix}"
    result = mfn(
        "clean",
        source,
        output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99999,) * 2),
    )
    assert result.returncode == FAILED and result.stderr.count("\n") == 1
    assert {path.name for path in tmp_path.iterdir()} <= {"in"}


def test_the_doctor_checks_each_engine_and_names_a_broken_model(inputs):
    result = mfn("doctor")
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("openvino matches float32") == 2
    assert float(re.findall(r"([\d.]+) frames/s at 1080p", result.stdout)[0]) > 0
    broken = mfn("doctor", "--inpainter", inputs / "notes.txt")
    assert broken.returncode == FAILED and "not an ONNX graph" in broken.stdout
