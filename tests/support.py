"""What several test files need."""

import hashlib
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.engines.graph import VitCache
from mfn_pipeline.io.messages import open_message

ROOT = Path(__file__).parents[1]
MFN = str(Path(sys.executable).with_name("mfn"))

# Inside the first frame of the bundled clip (model-labelled).
PERSON = np.s_[132:156, 641:652]
VAN = np.s_[58:84, 668:708]
LAWN = np.s_[330:430, 40:240]

FAULTS = [
    ("detector", "exception"),
    ("detector", "nan"),
    ("detector", "blind"),
    ("filler", "exception"),
    ("filler", "nan"),
]


class Faulty:
    """A real engine that misbehaves while `on` is set."""

    def __init__(self, engine, fault):
        self.engine, self.fault, self.name = engine, fault, engine.name
        self.batch = engine.batch
        self.on, self.inputs = True, []

    def run(self, batch, cache=None):
        self.inputs.append(batch)
        result = self.engine.run(batch, cache)
        if self.on and self.fault == "exception":
            raise RuntimeError(f"a message that quotes pixels: {batch}")
        if self.on and self.fault == "blind":
            result[:] = 0
        if self.on and self.fault == "nan":
            result.flat[-1] = 255 if result.ndim == 3 else 0
        return result


class Remembered:
    """A real engine that runs once for each input. Most tests show it the same few frames."""

    def __init__(self, engine):
        self.engine, self.name, self.batch, self._answers = engine, engine.name, engine.batch, {}

    def run(self, batch, cache=None):
        if len(batch) > 1:
            return np.concatenate([self.run(one[None]) for one in batch])
        cache = cache or VitCache()
        given = [batch] if cache.features is None else [batch, cache.features]
        key = batch.shape, *(hashlib.sha256(part.tobytes()).digest() for part in given)
        if key not in self._answers:
            self._answers[key] = self.engine.run(batch, cache), cache.features
        answer, cache.features = self._answers[key]
        return answer.copy()


def mfn(*arguments, **options):
    return subprocess.run([MFN, *map(str, arguments)], capture_output=True, text=True, **options)


needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
"""Runs a command with loopback as its only network, for what listens on every interface."""
needs_namespace = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode != 0,
    reason="needs a network namespace and iproute2",
)


def addresses_reached(arguments, folder):
    """Run the command as a new user would, and return where it sent anything."""
    # Libraries silence their telemetry when they see these.
    quietening = ("CI", "PYTEST", "TF_BUILD", "JENKINS", "YOLO", "ORT_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(quietening)}
    (folder / "home").mkdir()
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
        cwd=folder,
        env=environment | {"HOME": str(folder / "home")},
        check=True,
    )
    calls = (folder / "calls").read_text()
    assert "htons(53)" not in calls
    return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))


def camera_processes():
    children = multiprocessing.active_children()
    return [psutil.Process(child.pid) for child in children if child.name == "mfn_camera"]


def clean_message(pipeline, message):
    """The cleaned `data` field and the provenance."""
    picture, data = open_message(message)
    cleaned = pipeline.camera_pipeline().clean(Camera().frame_of(picture), 0)
    picture.paint(cleaned.image, cleaned.provenance)
    return data(), cleaned.provenance


def difference(first, second):
    return np.abs(first.astype(float) - second).mean()


def assert_cleaned(before, after, tolerance=0):
    """The first frame of the clip has lost its person and its van, and kept its lawn."""
    assert after.shape == before.shape
    assert difference(before[PERSON], after[PERSON]) > 25
    assert difference(before[VAN], after[VAN]) > 25
    assert difference(before[LAWN], after[LAWN]) <= tolerance


def encode(image, suffix, *options):
    return cv2.imencode(suffix, image, options)[1].tobytes()


def decode(payload):
    return cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_UNCHANGED)
