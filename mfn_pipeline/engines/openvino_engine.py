"""OpenVINO, the CPU engine. It computes in bfloat16 where the processor has that."""

import sys

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines.graph import Graph

# Importing OpenVINO sends a usage event, unless this module is unavailable.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class OpenVINOEngine:
    name = "openvino"

    def __init__(self, graph: Graph, one_thread: bool) -> None:
        # Unpinned threads share the cores with decoding, encoding and other nodes.
        options = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        if one_thread:
            options["INFERENCE_NUM_THREADS"] = 1
        compiled = openvino.Core().compile_model(graph.path, "CPU", options)
        self._request = compiled.create_infer_request()

    def run(self, batch: Bytes) -> Bytes:
        return np.asarray(self._request.infer(batch, share_inputs=True)[0])
