"""From the settings' names and paths to a detector and a filler that are ready to run."""

from pathlib import Path

from mfn_model import files
from mfn_pipeline.classes import NAMES, read_classes
from mfn_pipeline.engines import Engine, open_engine
from mfn_pipeline.engines.graph import ForeignGraph, Graph, cached
from mfn_pipeline.engines.watchdog import Watched
from mfn_pipeline.errors import MfnError, needs_extra
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.inpaint.filler import Filler


def weights_of(settings: Settings) -> dict[str, Path]:
    paths = {
        "detector": files.DETECTORS.get(settings.detector) or Path(settings.detector).expanduser(),
        "inpainter": Path(settings.inpainter or files.INPAINTER).expanduser(),
    }
    for role, path in paths.items():
        if not path.is_file():
            raise MfnError(f"{role}: there is no file {path}")
    return paths


def open_detector(settings: Settings, threads: int = 0) -> Detector:
    path, kinds = weights_of(settings)["detector"], read_classes(settings.classes)
    if settings.detector == "accurate":
        path = _exported(path)
    try:
        graph, engine = _open(path, "detector", settings, threads)
    except ForeignGraph:
        with needs_extra("ultralytics", f"the detector {path.name}"):
            from mfn_pipeline.engines.ultralytics_engine import UltralyticsEngine
        engine = foreign = UltralyticsEngine(path)
        graph = foreign.graph
        if missing := kinds - foreign.kinds:
            raise MfnError(
                f"{path} has no class for a {NAMES[min(missing)]}; see the setting `classes`"
            ) from None
    return Detector(graph, Watched(engine, settings.engine_timeout), kinds)


def open_filler(settings: Settings, threads: int = 0) -> Filler:
    graph, engine = _open(weights_of(settings)["inpainter"], "inpainter", settings, threads)
    return Filler(graph, Watched(engine, settings.engine_timeout))


def _open(path: Path, role: str, settings: Settings, threads: int) -> tuple[Graph, Engine]:
    graph = Graph.read(path)
    if graph.role != role:
        raise MfnError(f"{role}: {path} holds the other network, the {graph.role}")
    return graph, open_engine(graph, settings.engine, threads)


def exported_path(weights: Path) -> Path:
    """By the network's code too, which holds its thresholds."""
    code = sorted(Path(files.__file__).parent.rglob("*.py"))
    return cached(weights, ".onnx", *(file.read_text(encoding="utf-8") for file in code))


def _exported(weights: Path) -> Path:
    """The two-scale graph, exported at first use so that its weights ship only once."""
    path = exported_path(weights)
    if not path.exists():
        with needs_extra("train", "the accurate detector"):
            from mfn_export.export import export
        export(weights, path, replace=True, two_scales=True)
    return path
