"""OpenVINO, the CPU engine. It computes in bfloat16 where the processor has that."""

import sys

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines.graph import Graph

# Importing OpenVINO sends a usage event, unless this module is unavailable.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class OpenVINOEngine:
    """Inputs run one by one: on a CPU a batch is no faster, and a fixed shape is."""

    name, batch = "openvino", 1

    def __init__(self, graph: Graph, threads: int, exact: bool = False) -> None:
        # Unpinned threads share the cores with decoding, encoding and other nodes.
        options: dict[str, object] = {"ENABLE_CPU_PINNING": False, "INFERENCE_NUM_THREADS": threads}
        options |= {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
        core = openvino.Core()
        model = core.read_model(graph.path)
        shape = model.input().partial_shape
        model.reshape([1, *list(shape)[1:]])
        self._request = core.compile_model(model, "CPU", options).create_infer_request()

    def run(self, batch: Bytes) -> Bytes:
        return np.concatenate(
            [self._request.infer(one[None], share_inputs=True)[0] for one in batch]
        )
