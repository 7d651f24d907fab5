"""Nothing leaves the machine: every socket call of the whole process tree is traced."""

import os
import re
import shutil
import subprocess

import pytest

from mfn_pipeline.samples import CLIP
from support import MFN

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
# Libraries silence their telemetry when they see these.
QUIETENING = ("CI", "PYTEST", "TF_BUILD", "JENKINS")


@pytest.mark.parametrize(
    "arguments", [["clean", CLIP, "out.mp4"], ["demo", "--live"]], ids=["clean", "node"]
)
def test_no_connection_or_look_up_beyond_loopback(tmp_path, arguments):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(QUIETENING)}
    (tmp_path / "home").mkdir()
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        "calls",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
    ]
    subprocess.run(
        [*trace, MFN, *arguments],
        cwd=tmp_path,
        env=environment | {"HOME": str(tmp_path / "home")},
        check=True,
    )
    calls = (tmp_path / "calls").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses == ({"127.0.0.1"} if "--live" in arguments else set())
    assert "htons(53)" not in calls
    assert not list((tmp_path / "home").glob("intel*"))
