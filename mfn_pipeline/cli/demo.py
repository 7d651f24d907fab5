"""`mfn demo`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from mfn_pipeline.atomic_output import free_name, staged
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.cli.clean import run
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.job import Job
from mfn_pipeline.samples import CLIP, read_frames


def demo(
    output: Annotated[
        Path | None, typer.Argument(metavar="[OUT]", help="A new folder; by default mfn_demo.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Play the clip through the ROS 2 node.")
    ] = False,
) -> None:
    """Clean the bundled clip, and write a before/after picture and animation."""
    output = output or free_name("mfn_demo")
    before = read_frames(CLIP)
    with staged(output) as draft:
        draft.mkdir()
        if live:
            try:
                from mfn_node.live_demo import play
            except ImportError as error:
                raise MfnError(f"--live needs ROS 2 ({error}); source its setup file") from error
            after = play(before)
            print(f"The node returned {len(after)} of {len(before)} frames.")
        else:
            run(Job(Pipeline()), CLIP, draft / "clean.mp4", shown=output / "clean.mp4")
            after = dict(enumerate(read_frames(draft / "clean.mp4")))
        pairs = [np.hstack([before[index], after[index]]) for index in sorted(after)]
        pictures = [Image.fromarray(pair[..., ::-1]) for pair in pairs]
        pictures[len(pictures) // 2].save(draft / "before_after.jpg", quality=92)
        first, *rest = (picture.resize((960, 360)) for picture in pictures)
        first.save(
            draft / "before_after.webp", save_all=True, append_images=rest, duration=100, quality=70
        )
    print(f"Look at {output / 'before_after.jpg'}")
