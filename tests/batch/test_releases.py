"""Outputs, manifests and reports of other releases."""

import json
import shutil

import pytest

from mfn_pipeline import __version__
from mfn_pipeline.batch.plan import BatchTask
from mfn_pipeline.batch.worker import BatchWorker
from mfn_pipeline.io import manifest
from mfn_pipeline.io.options import Options, beside
from mfn_pipeline.settings import Settings
from support import LAWN, encode, mfn


def first_manifest(source, output):
    """As release 0.1.0 wrote it for one image, given both files' checksums by name."""
    return {
        "format": "1",
        "input": {"name": next(iter(source)), "sha256": source},
        "settings": {
            "detector": "fast",
            "classes": "person,vehicle",
            "inpainter": "",
            "engine": "auto",
            "margin": 0.004,
            "aura": "budget",
            "keyframe_period": 1.0,
            "history": 20,
            "engine_timeout": 30.0,
            "camera": {"rotation": 0, "keep": "", "always_remove": ""},
            "cameras": {},
            "provenance": False,
            "colmap": False,
            "masks": None,
            "fps": None,
            "drop_topics": [],
            "keep_topics": [],
        },
        "weights": {
            "detector": {"name": "fast.onnx", "sha256": "d0" * 32},
            "inpainter": {"name": "mfn.onnx", "sha256": "f4" * 32},
        },
        "output": {"name": next(iter(output)), "sha256": output},
        "engine": "openvino",
        "topics": {
            "images": {
                "frames_in": 1,
                "frames_out": 1,
                "withheld": 0,
                "recovered": 0.0,
                "synthesised": 0.34296875,
            }
        },
        "copied": [],
        "dropped": [],
        "withheld": [],
        "notes": [],
    }


FIRST_REPORT = {
    "format": "1",
    "path": "out.png",
    "verdict": "clean",
    "frames": 1,
    "frames_with_findings": 0,
    "looked_for": ["person", "vehicle"],
    "least_height": {"share": 0.06, "pixels": 60},
    "detector": {"name": "fast", "sha256": "d0" * 32, "did_the_cleaning": True, "note": "This"},
    "cameras": [{"recording": "out.png", "topic": "images", "frames": 1, "findings": []}],
    "unexamined": [],
    "unreadable": [],
}


@pytest.fixture(scope="module")
def worker():
    started = BatchWorker(Settings(engine="openvino"), Options(), 1)
    assert not started.start()
    return started


@pytest.fixture
def task(street, tmp_path):
    (tmp_path / "in.png").write_bytes(encode(street[LAWN], ".png"))
    return BatchTask("in.png", tmp_path / "in.png", tmp_path / "out.png")


def write_manifest(task, record):
    beside(task.output, manifest.SUFFIX).write_text(json.dumps(record))


def as_first_release(task):
    shutil.copy(task.source, task.output)
    write_manifest(task, first_manifest(*map(manifest.checksums, (task.source, task.output))))


@pytest.mark.parametrize(
    ("version", "state"),
    [
        (None, "cleaned"),
        ("0.1.9", "cleaned"),
        (f"{__version__}rc1", "cleaned"),
        ("unknown", "cleaned"),
        (__version__, "skipped"),
        ("100.0.0", "skipped"),
    ],
)
def test_a_batch_redoes_what_an_older_release_cleaned(worker, task, version, state):
    assert worker.run(task).state == "cleaned"
    record = manifest.read(task.output)
    assert record.pop("version") == __version__
    write_manifest(task, record | ({"version": version} if version else {}))
    assert worker.run(task).state == state
    assert not manifest.is_outdated(manifest.read(task.output))


def test_a_manifest_of_the_first_release_opens_and_its_output_is_replaced(worker, task):
    as_first_release(task)
    old = manifest.read(task.output)
    assert manifest.describes(old, task.output) and manifest.version_of(old) == "0.1.0"
    assert worker.run(task).state == "cleaned"
    assert_holds_the_fields_of(old, manifest.read(task.output))


def test_an_old_output_that_cannot_be_redone_is_named(worker, task):
    task.source.write_bytes(task.source.read_bytes()[:999])
    as_first_release(task)
    outcome = worker.run(task)
    assert outcome.state == "failed" and "release 0.1.0 is still there" in outcome.error


def test_an_audit_reads_the_first_manifests_and_writes_what_the_first_reports_held(task):
    as_first_release(task)
    mfn("audit", "out.png", "--detector", "fast", cwd=task.output.parent)
    report = json.loads((task.output.parent / "mfn_audit/report.json").read_text())
    assert report["detector"]["did_the_cleaning"] is False
    assert (report["format"], report["version"]) == ("1", __version__)
    assert_holds_the_fields_of(FIRST_REPORT, report)


def assert_holds_the_fields_of(old, new):
    assert type(new) is type(old)
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds_the_fields_of(value, new[name])
    elif isinstance(old, list) and old:
        assert_holds_the_fields_of(old[0], new[0])
