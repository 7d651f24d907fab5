"""Command options, derived from the settings classes."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, TypeVar

import typer

from mfn_pipeline.camera import Camera
from mfn_pipeline.errors import MfnError
from mfn_pipeline.settings import CameraSettings, Settings, allowed

_Command = TypeVar("_Command", bound=Callable[..., None])


def with_settings(command: _Command) -> _Command:
    """Replace a command's `**options` with one option for each setting."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [_parameter(item, item.type, item.default, None) for item in fields(Settings)]
    cameras = [
        _parameter(item, list[str] | None, None, "[TOPIC=]VALUE") for item in fields(CameraSettings)
    ]
    command.__signature__ = signature.replace(parameters=own + shared + cameras)  # type: ignore[attr-defined]
    return command


def _parameter(item: Field[Any], kind: Any, default: Any, metavar: str | None) -> inspect.Parameter:
    text = item.metadata["text"] + (f" Takes {allowed(item)}." if allowed(item) else "")
    annotation = Annotated[kind, typer.Option(help=text, metavar=metavar)]
    return inspect.Parameter(
        item.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def read_settings(options: dict[str, Any]) -> Settings:
    return Settings(**{item.name: options[item.name] for item in fields(Settings)})


def read_cameras(options: dict[str, Any]) -> tuple[Camera, dict[str, Camera]]:
    """The settings for every camera, and those of the topics that have their own."""
    given: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for item in fields(CameraSettings):
        option = "--" + item.name.replace("_", "-")
        for text in options[item.name] or ():
            topic, value = text.split("=", 1) if "=" in text else ("", text)
            if item.name in given[topic]:
                raise MfnError(f"{option} is given twice for {topic or 'all cameras'}")
            try:
                given[topic][item.name] = int(value) if item.type is int else value
            except ValueError as error:
                raise MfnError(f"{option} is {value!r}, but takes {allowed(item)}") from error
    shared = given.pop("", {})
    own = {topic: Camera(CameraSettings(**shared | values)) for topic, values in given.items()}
    return Camera(CameraSettings(**shared)), own
