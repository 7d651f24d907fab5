import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import pytest

from mfn_pipeline import __version__
from mfn_pipeline.samples import read_frames
from support import ROOT, assert_cleaned

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "safetensors", "onnx", "rclpy"]))
from mfn_pipeline.cli import main
assert "installed" in main.__file__
main.main()
"""


@pytest.fixture
def checkout(tmp_path):
    ignored = shutil.ignore_patterns(
        ".*", "*.egg-info", "__pycache__", "build", "install", "log", "runs"
    )
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)


def test_the_wheel_runs_the_demo_without_pytorch_or_ros(checkout, street, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=checkout, check=True
    )
    (wheel,) = checkout.glob(f"dist/mfn_node-{__version__}-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "installed")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert "30 frames cleaned" in run("demo").stdout
    frames = read_frames(tmp_path / "mfn_demo/clean.mp4")
    assert len(frames) == 30
    assert_cleaned(street, frames[0], 3)
    assert cv2.imread(str(tmp_path / "mfn_demo/before_after.jpg")).shape == (576, 2 * 768, 3)
    assert "[train] extra" in run("export", "mfn", "a.onnx").stderr


def test_colcon_installs_a_package_that_runs(checkout, street):
    subprocess.run(
        [Path(sys.executable).with_name("colcon"), "build"], cwd=checkout / "ros_ws", check=True
    )
    prefix = checkout / "ros_ws/install/mfn_node"
    assert (prefix / "share/mfn_node/launch/large_images.xml").exists()
    assert list(prefix.glob("lib/*/*/mfn_model/weights/mfn.onnx"))
    assert (prefix / "lib/mfn_node/mfn_node").exists()
    assert list(prefix.glob("lib/*/*/mfn_pipeline/samples/clip.mp4"))
    cv2.imwrite(str(checkout / "ros_ws/in.png"), street)
    script = ". install/setup.sh && install/mfn_node/lib/mfn_node/mfn clean in.png out.png"
    subprocess.run(["bash", "-c", script], cwd=checkout / "ros_ws", check=True)
    assert_cleaned(street, cv2.imread(str(checkout / "ros_ws/out.png")))


def test_colcon_links_every_package_to_its_source(checkout):
    colcon = Path(sys.executable).with_name("colcon")
    subprocess.run([colcon, "build", "--symlink-install"], cwd=checkout / "ros_ws", check=True)
    assert (checkout / "ros_ws/install/mfn_node/share/mfn_node/launch/params.yaml").exists()
    names = "mfn_pipeline", "mfn_model", "mfn_training", "mfn_export", "mfn_node"
    code = f"for name in {names}: print(__import__(name).__file__)"
    script = '. install/setup.sh && install/mfn_node/lib/mfn_node/mfn --version && "$0" -c "$1"'
    version, *paths = subprocess.check_output(
        ["bash", "-c", script, sys.executable, code], cwd=checkout / "ros_ws", text=True
    ).splitlines()
    assert version == f"mfn {__version__}"
    for path in (Path(path).resolve() for path in paths):
        assert path.is_relative_to(checkout) and "build" not in path.relative_to(checkout).parts
