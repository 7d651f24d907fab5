"""Parameters at start-up, and while the node runs."""

import cv2
import numpy as np
import pytest
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from mfn_pipeline.errors import MfnError
from nodes import Feed, created
from support import LAWN, PERSON, ROOT, VAN, assert_cleaned, difference


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cameras", ""),
        ("cameras", ["/a b"]),
        ("cameras", ["/a", "a"]),
        ("queue_size", 0),
        ("queue_size", "many"),
        ("engine", "gpu"),
        ("front.image_raw.rotation", 45),
        ("always_remov", "mask.png"),
        ("front.keep", "mask.png"),
        ("blur", True),
    ],
)
def test_a_bad_parameter_is_named(peer, name, value):
    with (
        pytest.raises(MfnError, match=f"parameter {name}"),
        created(**{"cameras": ["/front/image_raw"], name: value}),
    ):
        pass


def test_parameters_are_described_and_cameras_inherit(peer):
    with created(cameras="/a, b", rotation=180, margin=0, aura=False, **{"b.rotation": 0}) as node:
        assert [node.get_parameter(f"{name}.rotation").value for name in "ab"] == [180, 0]
        assert node.get_parameter("aura").value == "off"
        margin = node.describe_parameter("margin")
        assert margin.description and not margin.read_only
        assert margin.floating_point_range[0].to_value == 1


def test_the_shipped_file_and_a_dump_of_all_parameters_are_taken(peer):
    with created("--params-file", ROOT / "launch/params.yaml", cameras=["/f/raw"]) as node:
        dump = {name: p.value for name, p in node.get_parameters_by_prefix("").items()}
    with created(**dump) as node:
        assert {name: node.get_parameter(name).value for name in dump} == dump


def in_rig(tmp_path, text):
    (tmp_path / "params.yaml").write_bytes(text.encode())
    return created("-r", "__ns:=/rig", "--params-file", tmp_path / "params.yaml", cameras=["cam"])


@pytest.mark.parametrize(
    "text",
    [
        "/**: {ros__parameters: {wheel: {radius: 1}, margin: 0.5}}",
        "/rig/*: {ros__parameters: {wheel.radius: 1, margin: 0.5}}",
        "\ufeff/**:\r\n  ros__parameters: {x: 1}\r\n/**:\r\n  ros__parameters: {margin: 0.5}\r\n",
        "/lidar: {ros__parameters: {gain: 1}}\nrig: {mfn_node: {ros__parameters: {margin: 0.5}}}",
        "/mfn_node: {ros__parameters: {x: 1}}\n/rig/mfn_node: {ros__parameters: {margin: 0.5}}",
    ],
)
def test_a_file_may_be_shared_with_other_nodes(peer, tmp_path, text):
    with in_rig(tmp_path, text) as node:
        assert node.get_parameter("margin").value == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/rig/mfn_node: {ros__parameters: {gain: 1}}", "parameter gain is unknown"),
        ("/**/mfn_node: {ros__parameters: {gain: 1}}", "parameter gain is unknown"),
        ("rig: {mfn_node: {ros__parameters: {wheel: {radius: 1}}}}", "wheel.radius is unknown"),
        ("/**: {ros__parameters: {marign: 0.5}}", "did you mean margin"),
        ("mfn_node: {ros__parameters: {always_remove: a.png}}", "none for this node, /rig/mfn_"),
    ],
)
def test_a_file_that_would_be_ignored_in_part_stops_start_up(peer, tmp_path, text, message):
    with pytest.raises(MfnError, match=message), in_rig(tmp_path, text):
        pass


def set_parameters(peer, **values):
    request = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    service = "/mfn_node/set_parameters_atomically"
    return peer.call(SetParametersAtomically, service, parameters=request).result


def draw(path, street, part):
    mask = np.zeros(street.shape[:2], np.uint8)
    mask[part] = 255
    cv2.imwrite(str(path), mask)
    return str(path)


def test_margin_and_aura_change_while_the_node_runs(peer, loaded, street):
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        feed, replaced = Feed(peer, "/cam", "/clean/cam"), []
        # These are the types that `ros2 param set` gives to `off` and to `0`.
        for margin in (0, 0.2):
            assert set_parameters(peer, aura=False, margin=margin).successful
            replaced.append((feed.clean(street) != street).any(axis=2).sum())
        assert replaced[1] > 1.5 * replaced[0] > 0
        assert loaded.settings.aura == node.get_parameter("aura").value == "off"
        assert node.describe_parameter("aura").type == Parameter.Type.STRING.value


def test_masks_change_while_the_node_runs(peer, loaded, street, tmp_path):
    with created(cameras=["/a", "/b"], **{"b.always_remove": ""}) as node:
        peer.executor.add_node(node)
        assert node.start()
        a, b = (Feed(peer, f"/{name}", f"/clean/{name}") for name in "ab")
        mask = draw(tmp_path / "mask.png", street, LAWN)
        assert set_parameters(peer, always_remove=mask).successful
        assert [node.get_parameter(f"{name}.always_remove").value for name in "ab"] == [mask, ""]
        assert difference(a.clean(street)[LAWN], street[LAWN]) > 1
        assert_cleaned(street, b.clean(street))

        draw(tmp_path / "mask.png", street, PERSON)
        assert set_parameters(peer, always_remove=mask).successful
        assert_cleaned(street, a.clean(street))

        keep = draw(tmp_path / "keep.png", street, VAN)
        assert set_parameters(peer, **{"b.keep": keep}).successful
        assert peer.change_state(label="deactivate") and peer.change_state(label="cleanup")
        assert peer.wait(30, lambda: not b.camera.get_subscription_count())
        assert peer.change_state(label="configure") and peer.change_state(label="activate")
        assert np.median(np.abs(b.clean(street)[VAN].astype(int) - street[VAN])) == 0


@pytest.mark.parametrize("is_active", [True, False])
def test_a_bad_change_is_refused_and_changes_nothing(peer, loaded, street, tmp_path, is_active):
    (tmp_path / "notes.png").write_text("not a picture")
    lawn = draw(tmp_path / "lawn.png", street, LAWN)
    with created(cameras=["/cam"], autostart=is_active) as node:
        peer.executor.add_node(node)
        assert node.start()
        before = node.get_parameters_by_prefix(""), loaded.settings
        for change, cause in [
            ({"margin": 2}, "takes 0 to 1"),
            ({"margin": float("nan")}, "range"),
            ({"margin": None}, "type float"),
            ({"aura": "lots", "always_remove": lawn}, "takes budget"),
            ({"aura": True}, "type str"),
            ({"margin": 0.5, "cam.keep": str(tmp_path / "absent.png")}, "absent.png"),
            ({"keep": str(tmp_path / "notes.png")}, "notes.png"),
            ({"rotation": 90}, "read-only"),
            ({"classes": "person"}, "read-only"),
        ]:
            result = set_parameters(peer, **change)
            assert not result.successful and cause in result.reason, change
        assert (node.get_parameters_by_prefix(""), loaded.settings) == before
        if is_active:
            assert_cleaned(street, Feed(peer, "/cam", "/clean/cam").clean(street))
