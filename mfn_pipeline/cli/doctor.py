"""`mfn doctor`."""

import importlib.util
import platform
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any

import cv2
import typer

from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.cli.options import read_settings, with_settings
from mfn_pipeline.engines.choice import best_engine, gpu_count, obstacle
from mfn_pipeline.errors import FAILED, MfnError
from mfn_pipeline.samples import CLIP, read_frames
from mfn_pipeline.settings import Settings

_OPTIONAL = {
    "rclpy": "the node",
    "torch": "training, export and the accurate detector",
    "ultralytics": "Ultralytics detectors",
    "ray": "mfn batch --address",
}
_HEIGHTS = (720, 1080)
_WARM_UP_FRAMES = 3
_ENOUGH_S = 3.0
"""A slow engine is not timed on the whole clip."""


@with_settings("detector", "inpainter")
def doctor(**options: Any) -> None:
    """Check the installation and each engine, and measure the frame rate."""
    settings, healthy = read_settings(options), True
    print(f"Python {platform.python_version()} on {platform.machine()}, {gpu_count()} NVIDIA GPUs")
    libraries = (f"{name} {metadata.version(name)}" for name in ("numpy", "openvino", "av"))
    print(*libraries, f"OpenCV {cv2.__version__}", sep=", ")
    for module, purpose in _OPTIONAL.items():
        print(
            f"{module}, for {purpose}: {'found' if importlib.util.find_spec(module) else 'absent'}"
        )
    for kind in ("openvino", "tensorrt", "torch"):
        why = kind != "openvino" and (obstacle(kind) if gpu_count() else "there is no GPU")
        print(f"Engine {kind}" + (f": not checked, since {why}" if why else ":"))
        try:
            for line in () if why else _check(replace(settings, engine=kind)):
                print(f"  {line}", flush=True)
        except (MfnError, OSError) as error:
            print(f"  FAILED: {error}")
            healthy = False
    print(f"auto takes {best_engine()}, or the next engine if that fails.")
    print("The rates are for one camera, and all cameras share them.")
    if not healthy:
        raise typer.Exit(FAILED)


def _check(settings: Settings) -> Iterator[str]:
    from mfn_export.parity import compare, reference_for

    pipeline = Pipeline(settings, live=True)
    yield "the detector finds the person and the van of its test picture"
    for stage in (pipeline.detector, pipeline.filler):
        if stage.engine.name != "ultralytics":
            result = compare(stage.graph, stage.engine, reference_for(stage.graph))
            yield f"{stage.graph.role}: {result}"
    for height in _HEIGHTS:
        frames = [cv2.resize(frame, (height * 16 // 9, height)) for frame in read_frames(CLIP)]
        loop, camera, times = pipeline.camera_pipeline(), Camera(), []
        for index, frame in enumerate(frames):
            loop.clean(camera.frame(frame), index / 10)
            times.append(time.perf_counter())
            if index > _WARM_UP_FRAMES and times[-1] - times[_WARM_UP_FRAMES] > _ENOUGH_S:
                break
        rate = (len(times) - 1 - _WARM_UP_FRAMES) / (times[-1] - times[_WARM_UP_FRAMES])
        yield f"{rate:.1f} frames/s at {height}p, on the bundled clip"
