"""One camera's queue and accounts, with no ROS."""

import queue
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_node.health import Health
from mfn_node.worker import Worker
from mfn_pipeline.settings import LiveSettings


class Gated:
    """Cleans a frame only once the gate is open."""

    def __init__(self, **settings):
        self.taken, self.gate, self.health = queue.Queue(), threading.Event(), Health(1)
        self.worker = Worker(self.clean, self.health, LiveSettings(**settings))

    def clean(self, message):
        self.taken.put(message)
        self.gate.wait(30)
        return {}


@pytest.mark.parametrize(("max_age", "expected"), [(60.0, [8, 9, "last"]), (0.5, ["last"])])
def test_overload_drops_the_oldest(max_age, expected):
    camera = Gated(queue_size=2, max_age=max_age)
    camera.worker.submit("first")
    assert camera.taken.get(timeout=30) == "first"
    for number in range(10):
        camera.worker.submit(number)
    time.sleep(0.6)
    camera.gate.set()
    while camera.health.report()[2]["pending"] != "0":
        time.sleep(0.01)
    camera.worker.submit("last")
    taken = [camera.taken.get(timeout=30) for _ in expected]
    camera.worker.stop()
    assert taken == expected
    assert int(camera.health.report()[2]["dropped"]) == 11 - len(expected)


@given(st.lists(st.booleans(), max_size=30), st.integers(1, 5), st.integers(0, 30))
def test_every_frame_is_accounted_for_and_order_is_kept(faults, queue_size, stop_at):
    health, published = Health(1), []

    def clean(number):
        if faults[number]:
            raise ValueError("a message that quotes pixels")
        published.append(number)
        return {}

    worker = Worker(clean, health, LiveSettings(queue_size=queue_size))
    for number in range(len(faults)):
        if number == stop_at:
            worker.stop()
        worker.submit(number)
        time.sleep(number % 2 * 1e-4)
    worker.stop()
    figures = health.report()[2]
    assert published == sorted(set(published)) and all(n < stop_at for n in published)
    assert (int(figures["received"]), int(figures["published"])) == (len(faults), len(published))
    assert figures["pending"] == "0" and "pixels" not in figures["last_withheld"]


def test_a_stage_time_is_a_mean_over_recent_frames():
    health = Health(1)
    for seconds in [9.0] * 50 + [0.0, 0.0, 0.0, 0.1] * 50:
        health.published(time.monotonic(), {"aura": seconds})
    assert health.report()[2]["aura_ms"] == "25.0"


def test_the_worker_needs_no_ros():
    code = "import sys; sys.modules['rclpy'] = None; import mfn_node.worker"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
