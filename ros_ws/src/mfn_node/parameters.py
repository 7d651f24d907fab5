"""ROS parameters, derived from the settings classes. They are fixed at start-up."""

import difflib
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.validate_full_topic_name import validate_full_topic_name

from mfn_pipeline.errors import MfnError
from mfn_pipeline.settings import CameraSettings, Checked, LiveSettings, Settings, allowed, check

_S = TypeVar("_S", bound=Checked)


@dataclass(frozen=True)
class Parameters:
    shared: Settings
    live: LiveSettings
    cameras: dict[str, CameraSettings]


def declare(node: Node) -> Parameters:
    """Redeclare the automatically declared overrides, with checks and descriptions."""
    given = {name: p.value for name, p in node.get_parameters_by_prefix("").items()}
    topics = _declare_cameras(node, given.pop("cameras", []))
    shared, live = _declare(node, given, Settings()), _declare(node, given, LiveSettings())
    default = _declare(node, given, CameraSettings())
    cameras = {t: _declare(node, given, default, t[1:].replace("/", ".") + ".") for t in topics}
    _refuse_mistakes(set(given), set(node.get_parameters_by_prefix("")) - set(given))
    return Parameters(shared, live, cameras)


def _refuse_mistakes(unused: set[str], known: set[str]) -> None:
    """A shared parameter file holds other nodes' names too, so only near misses are refused."""
    for name in sorted(unused):
        if close := difflib.get_close_matches(name, known, 1, 0.8):
            raise MfnError(f"parameter {name} is unknown; did you mean {close[0]}?")
        if name.rpartition(".")[2] in {item.name for item in fields(CameraSettings)}:
            raise MfnError(f"parameter {name} names no topic that is in cameras")


def _declare_cameras(node: Node, given: Any) -> list[str]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise MfnError("parameter cameras must list image topics, like [/front/image_raw]")
    try:
        topics = [expand_topic_name(name, node.get_name(), node.get_namespace()) for name in names]
        for topic in topics:
            validate_full_topic_name(topic)
    except (InvalidTopicNameException, ValueError) as error:
        raise MfnError(f"parameter cameras: {' '.join(str(error).split())}") from error
    if len(set(topics)) < len(topics):
        raise MfnError("parameter cameras lists a topic twice")
    text = "The Image and CompressedImage topics to clean."
    _fix(node, "cameras", topics, ParameterDescriptor(description=text))
    return topics


def _declare(node: Node, given: dict[str, Any], defaults: _S, prefix: str = "") -> _S:
    values = {}
    for item in fields(defaults):
        name, kind = prefix + item.name, type(item.default)
        value = given.pop(name, getattr(defaults, item.name))
        if kind is float and type(value) is int:
            value = float(value)
        if value is False and "off" in item.metadata["choices"]:  # As YAML reads a bare `off`.
            value = "off"
        if type(value) is not kind:
            raise MfnError(f"parameter {name} is {value!r}, but must be of type {kind.__name__}")
        check(item, value, f"parameter {name}")
        descriptor = ParameterDescriptor(
            description=item.metadata["text"], additional_constraints=allowed(item)
        )
        if within := item.metadata["within"]:
            ranges = descriptor.floating_point_range if kind is float else descriptor.integer_range
            span = FloatingPointRange if kind is float else IntegerRange
            ranges.append(span(from_value=within[0], to_value=within[1]))
        _fix(node, name, value, descriptor)
        values[item.name] = value
    return type(defaults)(**values)


def _fix(node: Node, name: str, value: Any, descriptor: ParameterDescriptor) -> None:
    if node.has_parameter(name):
        node.undeclare_parameter(name)
    descriptor.read_only = True
    node.declare_parameter(name, value, descriptor, ignore_override=True)
