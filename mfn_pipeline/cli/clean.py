"""`mfn clean`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mfn_pipeline.cli.options import read_cameras, read_settings, with_settings
from mfn_pipeline.errors import WITHHELD, MfnError
from mfn_pipeline.media import clean as media
from mfn_pipeline.media.job import Job
from mfn_pipeline.pipeline import Pipeline

_Topics = list[str] | None


@with_settings
def clean(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A bag, video, image or folder.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A new one of the same kind.")],
    provenance: Annotated[
        bool, typer.Option("--provenance", help="Also write a mask of what was replaced.")
    ] = False,
    masks: Annotated[
        Path | None,
        typer.Option(help="Remove exactly the non-zero pixels of DIR/<stem>.png.", metavar="DIR"),
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="The rate of a folder that is a sequence.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Draw AURA's searches into OUT.explain.")
    ] = False,
    drop_topic: Annotated[
        _Topics, typer.Option(help="Leave out a topic or attachment.", metavar="NAME")
    ] = None,
    keep_topic: Annotated[
        _Topics, typer.Option(help="Copy one unexamined.", metavar="NAME")
    ] = None,
    **options: Any,
) -> None:
    """Remove the people and vehicles from a recording."""
    media.check_paths(source, output)
    if fps is not None and not 0 < fps < float("inf"):
        raise MfnError(f"--fps is {fps:g}, but must be above 0")
    camera, topic_cameras = read_cameras(options)
    if masks and (camera.keep or camera.always_remove):
        raise MfnError("--masks is exact, so it cannot be combined with --keep or --always-remove")
    pipeline = Pipeline(read_settings(options))
    topics = frozenset(drop_topic or ()), frozenset(keep_topic or ())
    run(
        Job(pipeline, camera, topic_cameras, provenance, masks, *topics, fps, explain),
        source,
        output,
        output,
    )


def run(job: Job, source: Path, output: Path, shown: Path) -> None:
    """Clean with a progress bar, then print the summary, which calls the output `shown`."""
    console, started = Console(stderr=True), time.perf_counter()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Cleaning", total=None)
        job.on_progress = lambda done, total: bar.update(task, completed=done, total=total)
        media.clean(job, source, output)
    report, seconds = job.report, time.perf_counter() - started
    print(
        f"Wrote {shown}: {report.cleaned} frames cleaned, {report.withheld.total()} withheld, "
        f"{report.recovered / max(report.pixels, 1):.1%} of pixels recovered and "
        f"{report.synthesised / max(report.pixels, 1):.1%} synthesised, "
        f"{report.cleaned / seconds:.1f} frames/s on {job.pipeline.detector.engine.name}."
    )
    for note in report.notes:
        print(note)
    for line in report.withheld_lines():
        typer.echo(f"Withheld {line}", err=True)
    if report.withheld:
        raise typer.Exit(WITHHELD)
