"""The real node in its own process, on real DDS."""

import subprocess
import sys

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mfn_node.local import child_node, image_message
from mfn_pipeline.errors import FAILED, HUNG
from mfn_pipeline.tiles import turned
from nodes import figures_of, pixels
from support import PERSON, VAN, assert_cleaned, decode, difference, encode

PATIENCE_S = 90
HANGING = """
import time
from mfn_node.__main__ import main
from mfn_pipeline.engines.openvino_engine import OpenVINOEngine as Engine
run = Engine.run
Engine.run = lambda self, batch, _: time.sleep(600) if batch.shape[3] > 3 else run(self, batch)
main()
"""


def send_until(peer, publisher, message, condition):
    for _ in range(2 * PATIENCE_S):
        publisher.publish(message)
        if peer.wait(0.5, condition):
            return
    pytest.fail("the node did not answer")


def test_cameras_of_both_kinds_that_start_late(peer, street):
    cameras = "cameras:=[/front/image_raw, /left/jpeg]"
    with child_node(
        cameras, "left.jpeg.rotation:=90", "use_sim_time:=true", "silent_after:=0.5"
    ) as node:
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        assert peer.wait(PATIENCE_S, lambda: len(reports) > 1)
        silent = ["the camera is silent"] * 2
        assert peer.wait(PATIENCE_S, lambda: [s.message for s in reports[-1].status] == silent)

        reliable = peer.collect(Image, "/clean/front/image_raw")
        best_effort = peer.collect(Image, "/clean/front/image_raw", qos_profile_sensor_data)
        masks = peer.collect(Image, "/clean/front/image_raw/provenance")
        front, sent = (
            peer.create_publisher(Image, "/front/image_raw", qos_profile_sensor_data),
            image_message(street, 77),
        )
        send_until(peer, front, sent, lambda: reliable and best_effort and masks)
        assert reliable[0].header == best_effort[0].header == masks[0].header == sent.header
        assert_cleaned(street, pixels(reliable[0]))
        assert pixels(masks[0])[PERSON].all()
        # A looping bag: the stamps go back, and here the size changes too.
        send_until(
            peer, front, image_message(street[:451].copy(), 1), lambda: reliable[-1].height == 451
        )

        jpegs = peer.collect(CompressedImage, "/clean/left/jpeg")
        sideways = CompressedImage(
            header=sent.header, format="jpg", data=encode(turned(street, -90), ".jpg")
        )
        send_until(
            peer, peer.create_publisher(CompressedImage, "/left/jpeg", 5), sideways, lambda: jpegs
        )
        assert (jpegs[0].header, jpegs[0].format) == (sent.header, "jpg")
        assert_cleaned(street, turned(decode(jpegs[0].data), 90), 3)

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        info = CameraInfo(header=sent.header, width=768, distortion_model="plumb_bob")
        peer.create_publisher(CameraInfo, "/front/camera_info", latched).publish(info)
        infos = peer.collect(CameraInfo, "/clean/front/camera_info", latched)
        assert peer.wait(PATIENCE_S, lambda: infos) and infos[0] == info
        count = len(reports)
        assert peer.wait(PATIENCE_S, lambda: len(reports) > count)
        figures = [figures_of(status) for status in reports[-1].status]
        assert [f["reliability"] for f in figures] == ["best_effort", "reliable"]
        assert float(figures[0]["latency_p99_ms"]) >= float(figures[0]["latency_p50_ms"]) > 0
    assert node.returncode == 0


def test_a_lifecycle_manager_drives_the_node(peer, street):
    with child_node("cameras:=[/cam]", "autostart:=false") as node:
        camera, cleaned = peer.create_publisher(Image, "/cam", 5), peer.collect(Image, "/clean/cam")
        for _ in range(2):
            assert peer.change_state(label="configure")
            assert not peer.wait(0.5, camera.get_subscription_count)
            assert peer.change_state(label="activate")
            cleaned.clear()
            send_until(peer, camera, image_message(street, 0), lambda: cleaned)
            assert peer.change_state(label="deactivate")
            assert peer.wait(PATIENCE_S, lambda: not camera.get_subscription_count())
            assert peer.change_state(label="cleanup")
    assert node.returncode == 0


def test_a_hanging_engine_ends_the_node_while_diagnostics_go_on(peer, street):
    arguments = ["--ros-args", "-p", "cameras:=[/cam]", "-p", "engine_timeout:=4"]
    camera, cleaned = peer.create_publisher(Image, "/cam", 5), peer.collect(Image, "/clean/cam")
    reports = peer.collect(DiagnosticArray, "/diagnostics")
    with subprocess.Popen([sys.executable, "-c", HANGING, *arguments]) as node:
        try:
            send_until(peer, camera, image_message(street, 0), lambda: node.poll() is not None)
        finally:
            node.kill()
    assert node.returncode == HUNG and not cleaned
    assert any("overloaded" in report.status[0].message for report in reports)


@pytest.mark.parametrize("parameter", ["margin:=7", "detector:=absent.onnx", "blur:=true"])
def test_a_bad_parameter_ends_the_process_with_its_name(peer, capfd, parameter):
    with child_node("cameras:=[/cam]", parameter) as node:
        assert node.wait(PATIENCE_S) == FAILED
    log = capfd.readouterr().err
    assert parameter.split(":")[0] in log and "Traceback" not in log


def test_a_parameter_file_that_is_not_yaml_stops_start_up_for_good(peer, tmp_path):
    (tmp_path / "params.yaml").write_text("/**:\n\tros__parameters:\n")
    arguments = ["-m", "mfn_node", "--ros-args", "--params-file", tmp_path / "params.yaml"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == FAILED
    assert "params.yaml" in result.stderr and "Traceback" not in result.stderr


def test_two_nodes_clean_one_camera_side_by_side(peer, street):
    people = ["__ns:=/people", "__node:=cleaner", "front/image:=/driver/image_raw"]
    with (
        child_node("cameras:=[front/image]", "classes:=person", "aura:=off", remap=people),
        child_node("cameras:=[/driver/image_raw]", "aura:=off"),
    ):
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        without_people = peer.collect(Image, "/people/clean/front/image")
        infos = peer.collect(CameraInfo, "/people/clean/front/camera_info")
        without_both = peer.collect(Image, "/clean/driver/image_raw")
        camera = peer.create_publisher(Image, "/driver/image_raw", 5)
        names = {"people/cleaner: /driver/image_raw", "mfn_node: /driver/image_raw"}
        assert peer.wait(PATIENCE_S, lambda: {r.status[0].name for r in reports} == names)
        send_until(peer, camera, image_message(street, 9), lambda: without_people and without_both)
        info = peer.create_publisher(CameraInfo, "/driver/camera_info", 5)
        send_until(peer, info, CameraInfo(width=768), lambda: infos)
    assert_cleaned(street, pixels(without_both[0]))
    kept = pixels(without_people[0])
    assert difference(street[PERSON], kept[PERSON]) > 25 > difference(street[VAN], kept[VAN])
    assert infos[0].width == 768
