"""Choosing the medium for an input, and putting its output in place."""

from pathlib import Path

from mfn_pipeline.errors import MfnError
from mfn_pipeline.media import stills
from mfn_pipeline.media.bags.layout import is_bag
from mfn_pipeline.media.job import Job, beside
from mfn_pipeline.staging import require_absent, staged


def check_paths(source: Path, output: Path) -> None:
    """The mistakes that can be named before any network is loaded."""
    if not source.exists():
        raise MfnError(f"{source} does not exist")
    if not source.is_dir() and not source.stat().st_size:
        raise MfnError(f"{source} is empty")
    require_absent(output)


def clean(job: Job, source: Path, output: Path) -> None:
    check_paths(source, output)
    bag = is_bag(source)
    if bag and job.masks:
        raise MfnError("--masks is for images and videos; a bag's cameras take --always-remove")
    if not bag and (job.topic_cameras or job.drop_topics or job.keep_topics):
        raise MfnError(f"an option names a topic, but {source} is not a bag")
    if job.fps and (bag or not source.is_dir()):
        raise MfnError(f"--fps is for a folder of images, which {source} is not")
    if job.masks and not job.masks.is_dir():
        raise MfnError(f"--masks: {job.masks} is not a folder")
    if job.provenance and not bag and source.is_file():
        require_absent(beside(output, "provenance"))
    if job.explains:
        require_absent(beside(output, "explain"))
    with staged(output) as draft:
        job.explain_folder = beside(draft, "explain") if job.explains else None
        if bag:
            from mfn_pipeline.media.bags.clean import clean_bag

            clean_bag(job, source, draft)
        elif source.is_dir():
            stills.clean_folder(job, source, draft)
        elif stills.is_image(source):
            stills.clean_image(job, source, draft)
        else:
            from mfn_pipeline.media.video import clean_video

            clean_video(job, source, draft)
        if job.report.withheld and not job.report.cleaned:
            raise MfnError(f"no frame could be cleaned: {next(job.report.withheld_lines())}")
