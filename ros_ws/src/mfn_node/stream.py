"""One camera: its topics, and what happens to each of its frames."""

import time
from array import array
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from mfn_node.follower import DEPTH, Follower
from mfn_node.health import ERROR, Health
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.io.messages import (
    COMPRESSED_IMAGE,
    IMAGE,
    base_topic,
    open_message,
    provenance_fields,
    time_of,
)


def as_field(data: Bytes) -> "array[int]":
    """Any other type is checked by rclpy element by element, which takes longer than cleaning."""
    field = array("B")
    field.frombytes(data.reshape(-1).data)
    return field


class Stream:
    def __init__(
        self,
        node: Node,
        topic: str,
        provenance_topic: str,
        pipeline: Pipeline,
        camera: Camera,
        health: Health,
        submit: Callable[["Stream", Any], None],
    ) -> None:
        self.health = health
        self._node, self._topic, self._pipeline, self._camera = node, topic, pipeline, camera
        types = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage}
        expected = IMAGE if base_topic(topic) == topic else COMPRESSED_IMAGE
        self.images = Follower(node, topic, types, expected, lambda message: submit(self, message))
        self._provenance = node.create_publisher(Image, f"/clean{provenance_topic}", DEPTH)
        self._sequence = pipeline.camera_pipeline()
        self._problem = ""

    def start(self, message: Any) -> Callable[[], None]:
        picture, data = open_message(message)
        view = self._pipeline.detect_picture(picture, self._camera)
        shot = self._sequence.prepare(view, time_of(message, time.monotonic()))

        def finish() -> None:
            self._pipeline.idle.clear()
            try:
                cleaned = self._sequence.finish(self._sequence.admit(shot))
            finally:
                self._pipeline.idle.set()
            picture.paint(cleaned.image, cleaned.provenance)
            message.data = as_field(data())
            if self._provenance.get_subscription_count():
                mask = Image(header=message.header, **provenance_fields(cleaned.provenance))
                mask.data = as_field(cleaned.provenance)
                self._provenance.publish(mask)
            self.images.publisher.publish(message)

        return finish

    def status(self) -> DiagnosticStatus:
        """The report for `/diagnostics`. Each new error is logged too."""
        level, summary, figures = self.health.report()
        if self.images.foreign_type:
            level, summary = ERROR, f"{self.images.foreign_type} is not an image type"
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
            name=f"{self._node.get_name()}: {self._topic}",
            message=summary,
            hardware_id=self._topic,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )

    def destroy(self) -> None:
        self.images.destroy()
        self._node.destroy_publisher(self._provenance)
