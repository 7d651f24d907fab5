"""`mfn eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mfn_pipeline.atomic_output import require_absent
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.cli.options import read_settings, with_settings
from mfn_pipeline.cli.train import Data, Device
from mfn_pipeline.errors import MfnError, needs_extra


@with_settings("detector", "inpainter", "engine", "margin", "aura")
def evaluate(
    data: Data,
    out: Annotated[Path, typer.Option(help="A new folder, for the results.")],
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Only the tenth that mfn train leaves out.")
    ] = False,
    object_free: Annotated[
        Path | None, typer.Option(help="Pictures with no people or vehicles, for FID* and U-IDS*.")
    ] = None,
    backbone: Annotated[
        str, typer.Option(help="The timm classifier behind LPIPS, FID* and U-IDS*.")
    ] = "resnet18.a1_in1k",
    device: Device = "auto",
    **options: Any,
) -> None:
    """Measure the fill and the detector on your own data."""
    require_absent(out)
    with needs_extra("train", "mfn eval"):
        from mfn_training.data.corpus import scan
        from mfn_training.distributed import choose_device
        from mfn_training.evaluation.evaluate import Evaluation
    if not (pictures := [picture for picture in scan(data) if picture.held_out or not held_out]):
        raise MfnError("--held-out: nothing is held out of a source with under 10 pictures")
    evaluation = Evaluation(Pipeline(read_settings(options)), backbone, choose_device(device))
    print(evaluation.write(pictures, scan([object_free] if object_free else []), out))
    print(f"Wrote results.json, results.md and sheet.jpg in {out}.")
