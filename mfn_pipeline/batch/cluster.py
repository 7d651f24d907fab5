"""Workers as actors on an existing Ray cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mfn_pipeline
from mfn_pipeline.batch.dispatch import WorkerLost
from mfn_pipeline.batch.plan import BatchTask
from mfn_pipeline.batch.worker import BatchWorker, Outcome
from mfn_pipeline.engines.watchdog import exit_on_hang
from mfn_pipeline.errors import MfnError

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray


@contextmanager
def cluster_slots(
    address: str, worker: BatchWorker, cores: int, use_gpus: bool
) -> Iterator[list["RaySlot"]]:
    """One for each GPU; or, in a cluster with none, for each group of cores on one node."""
    if address == "local":
        raise MfnError("--address takes an existing cluster; leave it out to run on this machine")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise MfnError(f"cannot join a Ray cluster at {address}: {error}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = use_gpus * int(sum(node.get("GPU", 0) for node in nodes))
        needs = [{"num_gpus": 1, "num_cpus": 0}] * gpus or [
            {"num_cpus": min(cores, count)}
            for count in (int(node.get("CPU", 0)) for node in nodes)
            for _ in range(max(count // cores, count > 0))
        ]
        if not needs:
            raise MfnError(f"the Ray cluster at {address} offers no CPUs")
        yield [RaySlot(worker, resources) for resources in needs]
    finally:
        ray.shutdown()


class _Actor:
    def __init__(self, worker: BatchWorker, version: str) -> None:
        # A node with an older release would skip its old outputs, and write more like them.
        if version != mfn_pipeline.__version__:
            raise MfnError(f"this node has release {mfn_pipeline.__version__}")
        exit_on_hang()
        self._worker = worker

    def start(self) -> str:
        return self._worker.start()

    def run(self, task: BatchTask) -> Outcome:
        return self._worker.run(task)


class RaySlot:
    def __init__(self, worker: BatchWorker, resources: dict[str, int]) -> None:
        self._worker, self._resources = worker, resources
        self._actor: Any = None
        self._stopped = False

    def start(self) -> str:
        if self._stopped:
            return "the run was stopped"
        actor = ray.remote(_Actor).options(**self._resources)
        self._actor = actor.remote(self._worker, mfn_pipeline.__version__)
        return str(_answer(self._actor.start.remote()))

    def run(self, task: BatchTask) -> Outcome:
        outcome: Outcome = _answer(self._actor.run.remote(task))
        return outcome

    def stop(self) -> None:
        self._stopped = True
        if self._actor is not None:
            ray.kill(self._actor)


def _answer(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        if getattr(error, "actor_init_failed", False):
            wanted = f"mfn_node {mfn_pipeline.__version__}"
            raise MfnError(
                f"a Ray worker cannot load {wanted}; install it on every node"
            ) from error
        raise WorkerLost from error
