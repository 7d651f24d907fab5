"""`mfn export`: nothing is written unless it passes the parity check."""

import shutil
from pathlib import Path

from mfn_export.parity import compare
from mfn_export.to_onnx import write_graph
from mfn_model import store
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.engines import open_engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.engines.torch_engine import ReferenceEngine
from mfn_pipeline.errors import MfnError


def export(
    weights: Path,
    output: Path,
    tensorrt: bool = False,
    replace: bool = False,
    two_scales: bool = False,
) -> list[str]:
    """Write the graph, and with `tensorrt` its engine beside it. Return the parity results."""
    if output.suffix != ".onnx":
        raise MfnError(f"the output must end in .onnx, unlike {output}")
    with staged(output, replace) as draft:
        write_graph(*store.load(weights, two_scales), draft)
        graph, reference = Graph.read(draft), ReferenceEngine(weights, two_scales)
        results = [compare(graph, open_engine(graph, "openvino"), reference)]
        if tensorrt:
            results.append(compare(graph, open_engine(graph, "tensorrt"), reference))
            from mfn_pipeline.engines.tensorrt_engine import plan_path

            shutil.copyfile(plan_path(graph), draft.with_suffix(".engine"))
    return results
