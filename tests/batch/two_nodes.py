"""Run `mfn batch IN OUT` on a two-node Ray cluster, and kill one node while both are working."""

import os
import subprocess
import sys
import time
from pathlib import Path

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_worker_niceness="0")

from ray.cluster_utils import Cluster

small = {"object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False, **small})
try:
    doomed = cluster.add_node(num_cpus=1, **small)
    command = [Path(sys.executable).with_name("mfn"), "batch", *sys.argv[1:]]
    with subprocess.Popen([*command, "--address", cluster.address, "--cores", "1"]) as child:
        # A hidden name starts with a hash of its output's.
        while len({path.name.split("-")[1] for path in Path(sys.argv[2]).glob("*/.mfn-*")}) < 2:
            assert child.poll() is None, "the two workers never worked at once"
            time.sleep(0.01)
        cluster.remove_node(doomed, allow_graceful=False)
finally:
    cluster.shutdown()
sys.exit(child.returncode)
