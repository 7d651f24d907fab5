"""One camera: its topics, and what happens to each of its frames."""

import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from mfn_node.follower import DEPTH, Follower
from mfn_node.health import ERROR, Health
from mfn_node.topics import Topics
from mfn_node.worker import Worker
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.camera.process import CameraProcess
from mfn_pipeline.io.codec import MessageFrame, TopicCodec
from mfn_pipeline.io.intrinsics import CameraInfo
from mfn_pipeline.io.messages import (
    CAMERA_TYPES,
    IMAGE,
    TRANSPORTS,
    header_fields,
    provenance_fields,
    time_of,
)
from mfn_pipeline.settings import LiveSettings


def as_field(data: Bytes) -> "array[int]":
    """Any other type is checked by rclpy element by element, which takes longer than cleaning."""
    field = array("B")
    field.frombytes(data.reshape(-1).data)
    return field


def _installed_types() -> dict[str, Any]:
    """The packages of the types that do not come with ROS are optional."""
    types = {}
    for name in CAMERA_TYPES:
        package, _, message = name.split("/")
        with suppress(ImportError):
            types[name] = getattr(import_module(f"{package}.msg"), message)
    return types


class Stream:
    """Frames are cleaned between `start` and `stop`, on a thread that is this camera's own."""

    def __init__(
        self,
        node: Node,
        topics: Topics,
        pipeline: Pipeline,
        camera: Camera,
        live: LiveSettings,
        is_alone: bool,
    ) -> None:
        """Unless it `is_alone` in the node, the camera also gets a process of its own."""
        self.camera = camera
        """May be replaced at any time: a frame reads it once."""
        self.info: CameraInfo | None = None
        """The newest calibration. It may be replaced likewise."""
        self._node, self._pipeline, self._live = node, pipeline, live
        self._topic = node.resolve_topic_name(topics.image)
        types, suffix = _installed_types(), self._topic.rpartition("/")[2]
        expected = TRANSPORTS[suffix] if TRANSPORTS.get(suffix) in types else IMAGE
        self.images = Follower(
            node, topics.image, topics.clean_image, types, expected, self._submit
        )
        self._provenance = node.create_publisher(Image, topics.provenance, DEPTH)
        self._classes = node.create_publisher(Image, topics.classes, DEPTH)
        self._loop = pipeline.camera_pipeline() if is_alone else CameraProcess(pipeline)
        self._codec = TopicCodec()
        self._health = Health(live.silent_after)
        self._worker: Worker | None = None
        self._problem = ""

    def start(self) -> None:
        self._worker = Worker(self._clean, self._health, self._live)
        self._node.get_logger().info(
            f"cleaning {self._topic} into {self.images.publisher.topic_name}"
        )

    def stop(self) -> None:
        """Nothing is published once this has returned."""
        if self._worker:
            self._worker.stop()

    def _submit(self, message: Any) -> None:
        """Video is decoded before the queue, since a frame that is dropped there feeds the next."""
        if self._worker:
            for frame in self._codec.decode(message):
                self._worker.submit(frame)

    def _clean(self, queued: MessageFrame) -> dict[str, float]:
        started, message = time.monotonic(), queued.message
        picture, fields = queued.open()
        if info := self.info:
            picture.lens = info.lens(self._topic, picture.bgr.shape)
        frame = self.camera.frame_of(picture)
        decoded_at = time.monotonic()
        cleaned = self._loop.clean(frame, time_of(message, started))
        cleaned_at = time.monotonic()
        picture.paint(cleaned.image, cleaned.provenance)
        for name, value in fields().items():
            setattr(message, name, as_field(value) if name == "data" else value)
        encoded_at, header = time.monotonic(), Header(**header_fields(message))
        _publish_mask(self._provenance, header, lambda: cleaned.provenance)
        _publish_mask(self._classes, header, cleaned.classes)
        self.images.publisher.publish(message)
        return {
            "decode": decoded_at - started,
            **cleaned.seconds,
            "encode": encoded_at - cleaned_at,
            "publish": time.monotonic() - encoded_at,
        }

    def status(self) -> DiagnosticStatus:
        """The report for `/diagnostics`. Each new error is logged too."""
        level, summary, figures = self._health.report()
        if self.images.foreign_type:
            level, summary = (
                ERROR,
                f"{self.images.foreign_type} is no installed image type",
            )
        problem = summary if level == ERROR else ""
        if problem and problem != self._problem:
            self._node.get_logger().error(f"{self._topic}: {problem}")
        self._problem = problem
        offer = self.images.offer
        figures["reliability"] = (
            "none" if not offer else "reliable" if offer.reliable else "best_effort"
        )
        figures["engine"] = self._pipeline.detector.engine.name
        return DiagnosticStatus(
            level=bytes([level]),
            name=f"{self._node.get_fully_qualified_name()[1:]}: {self._topic}",
            message=summary,
            hardware_id=self._topic,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )

    def destroy(self) -> None:
        if isinstance(self._loop, CameraProcess):
            self._loop.close()
        self.images.destroy()
        self._node.destroy_publisher(self._provenance)
        self._node.destroy_publisher(self._classes)


def _publish_mask(publisher: Publisher, header: Header, draw: Callable[[], Bytes]) -> None:
    """A mask that nobody listens to is not drawn."""
    if publisher.get_subscription_count():
        mask = draw()
        message = Image(header=header, **provenance_fields(mask))
        message.data = as_field(mask)
        publisher.publish(message)
