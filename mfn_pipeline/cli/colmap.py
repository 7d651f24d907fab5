"""`mfn colmap`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.cli import options as shared
from mfn_pipeline.cli.clean import run
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.bags.layout import is_bag
from mfn_pipeline.io.clean import check_paths
from mfn_pipeline.io.job import Job


@shared.with_settings()
def colmap(
    source: Annotated[Path, typer.Argument(metavar="BAG", help="A ROS 1 or ROS 2 bag.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    camera_info: Annotated[
        list[str] | None,
        typer.Option(help="Where an image topic has its camera_info.", metavar="TOPIC=INFO"),
    ] = None,
    drop_topic: Annotated[
        list[str] | None, typer.Option(help="Leave out a camera.", metavar="NAME")
    ] = None,
    **settings: Any,
) -> None:
    """Turn a bag into a COLMAP project: cleaned frames, masks and intrinsics."""
    from mfn_pipeline.io.colmap_project import write_project

    check_paths(source, output)
    if not is_bag(source):
        raise MfnError(f"{source} is not a bag; for images, use mfn clean --colmap")
    info_topics = {}
    for text in camera_info or ():
        topic, _, info_topic = text.partition("=")
        if not (topic and info_topic) or topic in info_topics:
            raise MfnError(f"--camera-info is {text!r}, but takes TOPIC=INFO, once for each topic")
        info_topics[topic] = info_topic
    options = shared.read_options(settings, False, False, None, drop_topic, None)
    job = Job(Pipeline(shared.read_settings(settings)), **vars(options))
    run(job, source, output, output, partial(write_project, info_topics=info_topics))
