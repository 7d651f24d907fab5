"""Command options, derived from the settings classes."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, TypeVar

import typer

from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.options import Options
from mfn_pipeline.settings import CameraSettings, Settings, allowed

_Command = TypeVar("_Command", bound=Callable[..., None])

Provenance = Annotated[bool, typer.Option("--provenance", help="Also write what was replaced.")]
Colmap = Annotated[bool, typer.Option("--colmap", help="Also write COLMAP's masks, for images.")]
Fps = Annotated[float | None, typer.Option(help="The rate of a folder that is a sequence.")]
DropTopic = Annotated[
    list[str] | None, typer.Option(help="Leave out a topic or attachment.", metavar="NAME")
]
KeepTopic = Annotated[list[str] | None, typer.Option(help="Copy one unexamined.", metavar="NAME")]


def with_settings(*names: str) -> Callable[[_Command], _Command]:
    """Replace a command's `**options` with one option for each setting, or for each named one."""
    added = [_parameter(item, item.type, item.default, None) for item in fields(Settings)] + [
        _parameter(item, list[str] | None, None, "[TOPIC=]VALUE") for item in fields(CameraSettings)
    ]

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        chosen = [p for p in added if p.name in names or not names]
        command.__signature__ = signature.replace(parameters=own + chosen)  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(item: Field[Any], kind: Any, default: Any, metavar: str | None) -> inspect.Parameter:
    text = item.metadata["text"] + (f" Takes {allowed(item)}." if allowed(item) else "")
    annotation = Annotated[kind, typer.Option(help=text, metavar=metavar)]
    return inspect.Parameter(
        item.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def read_settings(options: dict[str, Any]) -> Settings:
    return Settings(
        **{item.name: options.get(item.name, item.default) for item in fields(Settings)}
    )


def read_cameras(options: dict[str, Any]) -> tuple[Camera, dict[str, Camera]]:
    """The settings for every camera, and those of the topics that have their own."""
    given: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for item in fields(CameraSettings):
        option = "--" + item.name.replace("_", "-")
        for text in options.get(item.name) or ():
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


def read_options(
    settings: dict[str, Any],
    provenance: bool,
    colmap: bool,
    fps: float | None,
    dropped: list[str] | None,
    kept: list[str] | None,
) -> Options:
    if fps is not None and not 0 < fps < float("inf"):
        raise MfnError(f"--fps is {fps:g}, but must be above 0")
    camera, topic_cameras = read_cameras(settings)
    return Options(
        camera=camera,
        topic_cameras=topic_cameras,
        provenance=provenance,
        colmap=colmap,
        fps=fps,
        drop_topics=frozenset(dropped or ()),
        keep_topics=frozenset(kept or ()),
    )
