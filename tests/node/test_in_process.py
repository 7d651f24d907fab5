"""The real node beside its peer, so that faults can be put into it."""

import queue
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from mfn_node.health import Health
from mfn_node.local import image_message
from mfn_node.node import MfnNode
from mfn_node.worker import Worker
from mfn_pipeline.errors import MfnError
from mfn_pipeline.settings import LiveSettings
from support import FAULTS, assert_cleaned


@contextmanager
def created(**values):
    node = MfnNode(parameter_overrides=[Parameter(k, value=v) for k, v in values.items()])
    try:
        yield node
    finally:
        node.release()
        node.destroy_node()


@pytest.mark.parametrize(("stage", "fault"), [*FAULTS, ("detector", "corrupt frame")])
def test_a_fault_is_withheld_and_reported(
    peer, pipeline, break_stage, street, monkeypatch, stage, fault
):
    monkeypatch.setattr("mfn_node.node.Pipeline", lambda *_, **__: pipeline)
    faulty, first = break_stage(stage, fault), image_message(street, 1)
    if fault == "corrupt frame":
        first.data = first.data[:999]
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        camera, cleaned = peer.create_publisher(Image, "/cam", 5), peer.collect(Image, "/clean/cam")
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        assert peer.wait(30, camera.get_subscription_count)
        camera.publish(first)
        assert peer.wait(
            30, lambda: reports and reports[-1].status[0].level == DiagnosticStatus.ERROR
        )
        assert {pair.key: pair.value for pair in reports[-1].status[0].values}["withheld"] == "1"
        faulty.on = False
        camera.publish(image_message(street, 2))
        assert peer.wait(30, lambda: cleaned)
    assert [message.header.stamp.sec for message in cleaned] == [2]
    assert_cleaned(street, np.reshape(cleaned[0].data, street.shape))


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
    ],
)
def test_a_bad_parameter_is_named(peer, name, value):
    with (
        pytest.raises(MfnError, match=f"parameter {name}"),
        created(**{"cameras": ["/front/image_raw"], name: value}),
    ):
        pass


def test_parameters_are_described_and_cameras_inherit(peer):
    with created(
        cameras="/a, /b",
        rotation=180,
        margin=0,
        aura=False,
        other_nodes_gain=2,
        **{"b.rotation": 0},
    ) as node:
        assert [node.get_parameter(f"{name}.rotation").value for name in "ab"] == [180, 0]
        assert node.get_parameter("aura").value == "off"
        margin = node.describe_parameter("margin")
        assert margin.description and margin.read_only
        assert margin.floating_point_range[0].to_value == 1


def change_state(peer, **transition):
    client = peer.create_client(ChangeState, "/mfn_node/change_state")
    assert client.wait_for_service(30)
    answer = client.call_async(ChangeState.Request(transition=Transition(**transition)))
    assert peer.wait(30, answer.done)
    return answer.result().success


def test_an_invalid_transition_is_refused_and_the_node_goes_on(peer, pipeline, monkeypatch):
    monkeypatch.setattr("mfn_node.node.Pipeline", lambda *_, **__: pipeline)
    with created(cameras=["/cam"]) as node:
        peer.executor.add_node(node)
        assert node.start()
        for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE, 0, 250):
            assert not change_state(peer, id=number)
        assert not change_state(peer, label="cleanup")
        assert change_state(peer, id=Transition.TRANSITION_DEACTIVATE)
        assert change_state(peer, label="shutdown")
        assert not change_state(peer, id=Transition.TRANSITION_CONFIGURE)


@pytest.mark.parametrize(
    ("broken", "steps"),
    [
        ("node.Stream", ["configure"]),
        ("node.Worker", ["configure", "activate"]),
        ("follower.Follower.unsubscribe", ["configure", "activate", "deactivate"]),
        ("stream.Stream.destroy", ["configure", "cleanup"]),
    ],
)
def test_an_exception_in_a_transition_is_logged(peer, pipeline, monkeypatch, capfd, broken, steps):
    monkeypatch.setattr("mfn_node.node.Pipeline", lambda *_, **__: pipeline)
    with created(cameras=["/cam"], autostart=False) as node, monkeypatch.context() as patch:
        peer.executor.add_node(node)
        assert all(change_state(peer, label=step) for step in steps[:-1])
        patch.setattr(f"mfn_node.{broken}", lambda *_: 1 / 0)
        assert not change_state(peer, label=steps[-1])
        assert "ZeroDivisionError" in capfd.readouterr().err
        assert "mfn_worker" not in [thread.name for thread in threading.enumerate()]


class Slow:
    def __init__(self, name, order, gate):
        self.name, self.order, self.gate, self.health = name, order, gate, Health(1)

    def start(self, message):
        self.order.put((self.name, message))
        return lambda: self.gate.wait(30)


@pytest.mark.parametrize(
    ("max_age", "expected"),
    [(60.0, [("a", 8), ("b", 8), ("a", 9), ("b", 9), ("a", "last")]), (0.5, [("a", "last")])],
)
def test_overload_drops_the_oldest_and_cameras_take_turns(max_age, expected):
    order, gate = queue.Queue(), threading.Event()
    a, b = (Slow(name, order, gate) for name in "ab")
    worker = Worker(LiveSettings(queue_size=2, max_age=max_age))
    worker.submit(a, "first")
    assert order.get(timeout=30) == ("a", "first")
    for source in (a, b):
        for number in range(10):
            worker.submit(source, number)
    time.sleep(0.6)
    gate.set()
    while b.health.report()[2]["pending"] != "0":
        time.sleep(0.01)
    worker.submit(a, "last")
    assert [order.get(timeout=30) for _ in expected] == expected
    worker.stop()
    figures = b.health.report()[2]
    assert int(figures["dropped"]) == 10 - sum(name == "b" for name, _ in expected)
