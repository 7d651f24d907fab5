"""ROS parameters, derived from the settings classes."""

import difflib
from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.validate_full_topic_name import validate_full_topic_name

from mfn_node.parameter_files import wildcard_parameters
from mfn_node.topics import short_name
from mfn_pipeline.errors import MfnError, reason
from mfn_pipeline.settings import CameraSettings, Checked, LiveSettings, Settings, allowed, check

_S = TypeVar("_S", bound=Checked)
_CHANGEABLE = ("margin", "aura", "keep", "always_remove")
_RCLPYS_OWN = {"use_sim_time", "start_type_description_service"}


class Parameters:
    """Redeclares the node's automatically declared overrides, with checks and descriptions.

    When one is set later, `apply` gets the new settings and the cameras that it concerns. If that
    raises, the change is refused.
    """

    def __init__(
        self, node: Node, apply: Callable[[Settings, dict[str, CameraSettings]], None]
    ) -> None:
        self._node, self._apply = node, apply
        self._chosen = {name: p.value for name, p in node.get_parameters_by_prefix("").items()}
        """The values that the user gave. The rest are defaults, or are inherited."""
        self._prefixes = _read_cameras(node, self._chosen.pop("cameras", []))
        self.live = _read(self._chosen, LiveSettings())
        self.shared, plain, self.cameras = self._settings(self._chosen)

        text = "The image topics to clean."
        descriptor = ParameterDescriptor(description=text, read_only=True)
        _redeclare(node, "cameras", list(self.cameras), descriptor)
        self._names = set()
        for name, item, value in self._values(self.cameras, self.shared, self.live, plain):
            _redeclare(node, name, value, _describe(item))
            self._names.add(name)
        _refuse_unknown(node, set(self._chosen), {"cameras", *self._names, *_RCLPYS_OWN})
        node.add_on_set_parameters_callback(self._on_set)

    def _settings(
        self, chosen: dict[str, Any]
    ) -> tuple[Settings, CameraSettings, dict[str, CameraSettings]]:
        """The shared settings, the plain camera settings, and each camera's own."""
        plain = _read(chosen, CameraSettings())
        cameras = {name: _read(chosen, plain, prefix) for name, prefix in self._prefixes.items()}
        return _read(chosen, Settings()), plain, cameras

    def _values(
        self, cameras: dict[str, CameraSettings], *others: Checked
    ) -> Iterator[tuple[str, Field[Any], Any]]:
        groups: list[tuple[str, Checked]] = [("", settings) for settings in others]
        groups += [(self._prefixes[name], settings) for name, settings in cameras.items()]
        for prefix, settings in groups:
            for item in fields(settings):
                yield prefix + item.name, item, getattr(settings, item.name)

    def _on_set(self, request: list[Parameter]) -> SetParametersResult:
        """rclpy has already refused any change to a read-only parameter."""
        changes = {p.name: p.value for p in request if p.name in self._names}
        if not changes:
            return SetParametersResult(successful=True)
        chosen = self._chosen | changes
        try:
            shared, plain, cameras = self._settings(chosen)
            # A mask is read again even if its path is the same, since it may have been redrawn.
            concerned = {
                name: cameras[name]
                for name, prefix in self._prefixes.items()
                for item in fields(plain)
                if (prefix + item.name if prefix + item.name in chosen else item.name) in changes
            }
            self._apply(shared, concerned)
        except Exception as error:  # It would otherwise be raised out of `spin`, and end the node.
            return SetParametersResult(successful=False, reason=reason(error))
        self._chosen, self.shared, self.cameras = chosen, shared, cameras
        # rclpy stores what this list holds afterwards: here, values of the declared types, and what
        # the cameras inherit. Humble has no pre-set callback in which to do that.
        request[:] = [p for p in request if p.name not in changes]
        for name, _, value in self._values(cameras, shared, plain):
            if name in changes or value != self._node.get_parameter(name).value:
                request.append(Parameter(name, value=value))
                self._node.describe_parameter(name).type = request[-1].type_.value
                self._node.get_logger().info(f"parameter {name} is now {value!r}")
        return SetParametersResult(successful=True)


def _read_cameras(node: Node, given: Any) -> dict[str, str]:
    """Each camera's name as it was given, and the prefix of its parameters."""
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise MfnError("parameter cameras must list image topics, like [/front/image_raw]")
    try:
        for name in names:
            validate_full_topic_name(expand_topic_name(name, node.get_name(), node.get_namespace()))
    except (InvalidTopicNameException, ValueError) as error:
        raise MfnError(f"parameter cameras: {' '.join(str(error).split())}") from error
    prefixes = {name: short_name(name).replace("/", ".") + "." for name in names}
    if len(set(prefixes.values())) < len(names):
        raise MfnError("parameter cameras lists a name twice")
    return prefixes


def _read(chosen: dict[str, Any], defaults: _S, prefix: str = "") -> _S:
    values = {}
    for item in fields(defaults):
        name, kind = prefix + item.name, type(item.default)
        value = chosen.get(name, getattr(defaults, item.name))
        if kind is float and type(value) is int:
            value = float(value)
        if value is False and "off" in item.metadata["choices"]:  # As YAML reads a bare `off`.
            value = "off"
        if type(value) is not kind:
            raise MfnError(f"parameter {name} is {value!r}, but must be of type {kind.__name__}")
        check(item, value, f"parameter {name}")
        values[item.name] = value
    return type(defaults)(**values)


def _describe(item: Field[Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=item.metadata["text"],
        additional_constraints=allowed(item),
        read_only=item.name not in _CHANGEABLE,
        # `ros2 param set` sends `off` as a boolean and `0` as an integer, and `_read` takes both.
        dynamic_typing=item.name in _CHANGEABLE,
    )
    if within := item.metadata["within"]:
        is_float = isinstance(item.default, float)
        ranges = descriptor.floating_point_range if is_float else descriptor.integer_range
        span = FloatingPointRange if is_float else IntegerRange
        ranges.append(span(from_value=within[0], to_value=within[1]))
    return descriptor


def _redeclare(node: Node, name: str, value: Any, descriptor: ParameterDescriptor) -> None:
    if node.has_parameter(name):
        node.undeclare_parameter(name)
    node.declare_parameter(name, value, descriptor, ignore_override=True)


def _refuse_unknown(node: Node, given: set[str], known: set[str]) -> None:
    """A wildcard section holds other nodes' names too, so there only near misses are refused."""
    for_anyone = wildcard_parameters(node.get_fully_qualified_name())
    unknown = sorted(given - known)
    for name in unknown:
        if close := difflib.get_close_matches(name, known, 1, 0.8):
            raise MfnError(f"parameter {name} is unknown; did you mean {close[0]}?")
        if name.rpartition(".")[2] in {item.name for item in fields(CameraSettings)}:
            raise MfnError(f"parameter {name} names no topic that is in cameras")
        if name not in for_anyone:
            raise MfnError(f"parameter {name} is unknown; docs/settings.md lists them all")
    if unknown:
        node.get_logger().warning(f"ignored as other nodes' parameters: {', '.join(unknown)}")
