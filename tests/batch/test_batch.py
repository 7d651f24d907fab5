import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from bags import image, read_bag, text, write_bag
from mfn_pipeline.batch.plan import plan
from mfn_pipeline.errors import FAILED, MfnError
from mfn_pipeline.samples import CLIP
from support import ISOLATED, MFN, encode, mfn, needs_namespace

NAMES = [f"day{index % 2}/bag{index}" for index in range(20)]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, clip):
    """Twenty bags, and their mirror as cleaned in one go."""
    root = tmp_path_factory.mktemp("fleet")
    for index, name in enumerate(NAMES):
        (root / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        messages = [("/cam", image(clip[index][:288, 480:].copy())), ("/log", text(name))]
        write_bag(root / "in" / name, messages, ["mcap", "sqlite3"][index % 2])
    result = mfn("batch", "in", "out", "--cores", 1, cwd=root)
    assert "20 recordings cleaned" in result.stdout and result.returncode == 0, result.stderr
    return root


def assert_mirrors(fleet, output):
    for name in NAMES:
        assert (
            read_bag(output / name)
            == read_bag(fleet / "out" / name)
            != read_bag(fleet / "in" / name)
        )
    assert not list(output.rglob(".*"))


def finished(output):
    return {name: (output / name).stat().st_ino for name in NAMES if (output / name).exists()}


def wait_for(child, condition):
    while child.poll() is None and not condition():
        time.sleep(0.01)


def test_a_rerun_after_ctrl_c_does_only_what_is_left(fleet, tmp_path):
    command = [MFN, "batch", fleet / "in", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as child:
        wait_for(child, lambda: len(finished(tmp_path)) >= 3)
        os.killpg(child.pid, signal.SIGINT)
        assert b"Traceback" not in child.communicate()[1]
    before = finished(tmp_path)
    assert child.returncode == 130 and len(before) < 20
    summary = mfn(*command[1:]).stdout
    assert f"{20 - len(before)} recordings cleaned, {len(before)} finished before" in summary
    assert before.items() < finished(tmp_path).items()
    assert_mirrors(fleet, tmp_path)


def test_a_killed_worker_is_replaced(fleet, tmp_path):
    with subprocess.Popen([MFN, "batch", fleet / "in", tmp_path]) as child:
        wait_for(child, lambda: finished(tmp_path) and list(tmp_path.glob("*/.mfn-*.partial")))
        next(
            p for p in psutil.Process(child.pid).children() if "spawn_main" in str(p.cmdline())
        ).kill()
    assert child.returncode == 0
    assert_mirrors(fleet, tmp_path)


def test_changes_are_redone_and_problems_are_named_and_stop_nothing(fleet, tmp_path):
    for name in ("in", "out"):
        shutil.copytree(fleet / name / "day0", tmp_path / name)
    (tmp_path / "in/bad.mcap").write_text("plain words " * 9)
    (tmp_path / "in/notes.txt").write_text("rain")
    shutil.rmtree(tmp_path / "in/bag0")
    shutil.copytree(fleet / "in/day1/bag1", tmp_path / "in/bag0")
    (tmp_path / "out/bag2/mine.txt").write_text("a user's own")
    result = mfn("batch", "in", "out", cwd=tmp_path)
    assert (
        result.returncode == 1
        and "1 recordings cleaned, 8 finished before, 2 failed" in result.stdout
    )
    for words in ("Failed: bad.mcap", "Failed: bag2", "not as mfn wrote it", "notes.txt"):
        assert words in result.stdout
    assert read_bag(tmp_path / "out/bag0") == read_bag(fleet / "out/day1/bag1")
    assert (tmp_path / "out/bag2/mine.txt").exists()
    result = mfn(
        "batch", "in", "out", "--drop-topic", "/log", "--rotation", "/typo=90", cwd=tmp_path
    )
    assert "9 recordings cleaned" in result.stdout and "names /typo" in result.stdout
    assert json.loads((tmp_path / "out/bag4.manifest.json").read_text())["dropped"] == ["/log"]


def test_a_bad_model_stops_the_run_with_one_line(fleet, tmp_path):
    result = mfn("batch", fleet / "in", tmp_path, "--detector", CLIP)
    assert result.returncode == FAILED and result.stderr.count("\n") == 1


def test_what_counts_as_a_recording(tmp_path, street):
    names = "a/1.jpg a/2.jpg b/1.png b/x.wmv b/y.MP4 c/one.mcap c/two.mcap"
    names += " d/d_0.db3 d/d_1.db3 .hid/1.jpg"
    for path in (tmp_path / "in" / name for name in names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(street[:9], ".png"))
    tasks, strays = plan(tmp_path / "in", tmp_path / "out")
    outputs = [task.output.relative_to(tmp_path / "out").as_posix() for task in tasks]
    assert outputs == ["a", "b/1.png", "b/x.wmv.mkv", "b/y.MP4", "c/one.mcap", "c/two.mcap", "d"]
    assert strays == [".hid"]
    with pytest.raises(MfnError, match="inside each other"):
        plan(tmp_path / "in", tmp_path / "in/out")
    (tmp_path / "in/b/x.wmv.mkv").touch()
    with pytest.raises(MfnError, match="both be written"):
        plan(tmp_path / "in", tmp_path / "out")


@needs_namespace
def test_a_ray_cluster_that_loses_a_worker_gives_the_same_bags(fleet, tmp_path):
    script = Path(__file__).with_name("two_nodes.py")
    subprocess.run(
        [*ISOLATED, sys.executable, script, fleet / "in", tmp_path], check=True, timeout=400
    )
    assert_mirrors(fleet, tmp_path)
