"""OpenVINO, the CPU engine. It computes in bfloat16 where the processor has that."""

import io
import sys
from contextlib import suppress
from typing import Any

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.engines.graph import Graph, cached
from mfn_pipeline.errors import MfnError

# Importing OpenVINO sends a usage event, unless this module is unavailable.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class OpenVINOEngine:
    """Inputs run one by one, since a batch is no faster on a CPU."""

    name, batch = "openvino", 1

    def __init__(self, graph: Graph, threads: int, exact: bool = False) -> None:
        # Unpinned threads share the cores with decoding, encoding and other nodes.
        options: dict[str, object] = {"ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": threads}
        options |= {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
        self._request = _compiled(graph, options).create_infer_request()

    def run(self, batch: Bytes) -> Bytes:
        results = [self._request.infer(one[None], share_inputs=True)[0] for one in batch]
        return np.concatenate(results)


def _compiled(graph: Graph, options: dict[str, object]) -> Any:
    """From the cache where it can be. A cache that cannot be read or written only costs time."""
    core = openvino.Core()
    processor = [
        core.get_property("CPU", p) for p in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    keys = openvino.get_version(), str(processor), str(options.get("INFERENCE_PRECISION_HINT"))
    path = cached(graph.path, ".openvino", *keys)
    with suppress(OSError, RuntimeError):
        return core.import_model(io.BytesIO(path.read_bytes()), "CPU", options)
    model = core.read_model(graph.path)
    model.reshape([1, *list(model.input().partial_shape)[1:]])
    compiled = core.compile_model(model, "CPU", options)
    with suppress(OSError, MfnError), staged(path, replace=True) as draft:
        draft.write_bytes(compiled.export_model().getvalue())
    return compiled
