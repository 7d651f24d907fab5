"""`mfn train` and `mfn export`, which need PyTorch."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mfn_model import files
from mfn_pipeline.errors import MfnError, needs_extra

_SHIPPED = files.DETECTORS | {"mfn": files.INPAINTER}


def train(
    network: Annotated[Literal["mfn", "fast", "accurate"], typer.Argument(help="What to train.")],
    data: Annotated[list[Path], typer.Argument(help="Folders with images/, or with such folders.")],
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there is resumed.")],
    minutes: Annotated[float, typer.Option(min=0, help="The whole run's optimisation time.")] = 60,
    preset: Annotated[Literal["realtime", "paper"], typer.Option(help="MFN's size.")] = "realtime",
    start: Annotated[
        str | None, typer.Option(help="Weights to start from: a path, or fast, accurate or mfn.")
    ] = None,
    teacher: Annotated[
        str, typer.Option(help="The weights that label images without masks.")
    ] = "accurate",
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train.")
    ] = "auto",
    seed: Annotated[int, typer.Option(min=0, help="For initial weights and batches.")] = 0,
) -> None:
    """Train a detector or MFN."""
    with needs_extra("train", "mfn train"):
        from mfn_training import loop, recipes
    run = loop.Run(out, minutes, recipes.choose_device(device), seed)
    architecture = preset if network == "mfn" else network
    weights = recipes.train(
        architecture, data, run, _find(teacher), _find(start) if start else None
    )
    print(f"Wrote {weights}. Next: mfn export {weights} {network}.onnx")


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
    print(*run(_find(weights), output, tensorrt), f"Wrote {output}.", sep="\n")


def _find(weights: str) -> Path:
    path = _SHIPPED.get(weights, Path(weights))
    if not path.is_file():
        raise MfnError(f"there is no weights file {path}")
    return path
