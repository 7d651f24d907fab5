"""`mfn label`, `mfn train` and `mfn export`, which need PyTorch."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from mfn_model import files
from mfn_pipeline.errors import MfnError, needs_extra

_SHIPPED = files.DETECTORS | {"mfn": files.INPAINTER}
_MINUTES = 60

Data = Annotated[list[Path], typer.Argument(help="Images, videos, bags or data sets.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where PyTorch runs.")]


def label(
    data: Data,
    out: Annotated[Path, typer.Option(help="The masks' folder. Masks that are there are kept.")],
    every: Annotated[int, typer.Option(min=1, help="Label one picture in so many.")] = 1,
    device: Device = "auto",
) -> None:
    """Make training masks for pictures that have none, with DETR and SAM."""
    with needs_extra("train", "mfn label"):
        from mfn_training import distributed
        from mfn_training.data import corpus, labels
    with distributed.joined(distributed.choose_device(device)) as processes:
        examples = labels.label(corpus.scan(data)[::every], None, out, processes)
    if not processes.rank:
        count = sum(example.model_mask is not None for example in examples)
        print(f"{count} pictures are model-labelled in {out}. Give it to mfn train as --labels.")


def train(
    network: Annotated[Literal["mfn", "fast", "accurate"], typer.Argument(help="What to train.")],
    data: Data,
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there is resumed.")],
    minutes: Annotated[
        float | None,
        typer.Option(help="The whole run's time: 60, unless the recipe counts steps."),
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="paper, or a YAML file.")] = None,
    preset: Annotated[
        Literal["realtime", "perspective", "street", "paper"] | None,
        typer.Option(help="MFN's design, over the recipe's."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(help="Leave out MFN's supervision, lpt, multiscale, attention or spa."),
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="Weights to start from, in place of the shipped ones.")
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(help="A detector to label images, in place of DETR and SAM.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="Masks from mfn label. Unlabelled images are left out.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Use none of the shipped weights.")
    ] = False,
    device: Device = "auto",
    seed: Annotated[int, typer.Option(min=0, help="For initial weights and batches.")] = 0,
) -> None:
    """Train a detector or MFN."""
    with needs_extra("train", "mfn train"):
        from mfn_model.mfn import ABLATIONS, SHIPPED_PRESET
        from mfn_training import distributed, loop
        from mfn_training.recipe import read_recipe
        from mfn_training.train import preset_for
        from mfn_training.train import train as run_training
    if minutes is not None and not minutes > 0:
        raise MfnError(f"--minutes is {minutes:g}, but must be above 0")
    if network != "mfn" and (without or preset):
        raise MfnError(f"--preset and --without are for mfn, not for {network}")
    if unknown := set(without or ()) - set(ABLATIONS):
        raise MfnError(f"--without is {min(unknown)}, but takes {', '.join(ABLATIONS)}")
    if from_scratch and (start or teacher in _SHIPPED):
        raise MfnError("--from-scratch takes neither --start nor a shipped --teacher")
    if labels and teacher:
        raise MfnError("--labels takes no --teacher, since nothing is left to label")
    values = read_recipe(network, recipe)
    design: str = network
    if network == "mfn":
        chosen = preset or values.preset
        if chosen == "auto":
            chosen = preset_for(out, _find(start) if start else None)
        design = "-".join([chosen, *sorted(set(without or ()))])
    if not from_scratch:
        start = start or (network if design in (network, SHIPPED_PRESET) else None)
    author, first = (_find(name) if name else None for name in (teacher, start))
    with distributed.joined(distributed.choose_device(device)) as processes:
        minutes = minutes or (math.inf if values.steps else _MINUTES)
        run = loop.Run(out, minutes, values, processes, seed)
        path = run_training(design, data, run, author, first, labels)
    if not processes.rank:
        print(f"Wrote {path}. Next: mfn export {path} {network}.onnx")


def export(
    weights: Annotated[
        str, typer.Argument(help="Weights from mfn train, or fast, accurate or mfn.")
    ],
    output: Annotated[Path, typer.Argument(help="A new .onnx file.")],
    tensorrt: Annotated[
        bool, typer.Option("--tensorrt", help="Also build and check an engine for this GPU.")
    ] = False,
) -> None:
    """Export weights to ONNX, and check the result against PyTorch."""
    with needs_extra("train", "mfn export"):
        from mfn_export.export import export as run
    results = run(_find(weights), output, tensorrt, two_scales=weights == "accurate")
    print(*results, f"Wrote {output}.", sep="\n")


def _find(weights: str) -> Path:
    path = _SHIPPED.get(weights, Path(weights).expanduser())
    if not path.is_file():
        raise MfnError(f"there is no weights file {path}")
    return path
