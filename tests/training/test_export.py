import shutil

import numpy as np
import pytest

from mfn_export import export as exporting
from mfn_model import files, store
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.errors import EngineError, MfnError
from mfn_pipeline.settings import Settings
from support import mfn


def test_train_export_and_clean_from_the_command_line(data, street, pipeline, tmp_path):
    trained = mfn(
        "train",
        "mfn",
        data / "a",
        "--out",
        "run",
        "--minutes",
        0.02,
        cwd=tmp_path,
    )
    assert trained.returncode == 0, trained.stderr
    exported = mfn("export", "run/weights.safetensors", "new.onnx", cwd=tmp_path)
    assert "openvino matches float32" in exported.stdout, exported.stderr
    assert str(files.INPAINTER.parents[1]).encode() not in (tmp_path / "new.onnx").read_bytes()
    ours = Pipeline(Settings(inpainter=str(tmp_path / "new.onnx"))).clean(street).image
    assert 0 < np.abs(ours.astype(int) - pipeline.clean(street).image).mean() < 1


def test_an_export_that_differs_is_not_written(tmp_path, monkeypatch):
    """The exporter writes the shipped graph, whatever the weights are."""
    shipped, weights = files.DETECTORS["fast"], tmp_path / "other.safetensors"
    network, architecture = store.load(shipped)
    network.fine.bias.data[files.VEHICLE] += 99
    store.save(network, architecture, weights)
    monkeypatch.setattr(exporting, "write_graph", lambda *given: shutil.copy(shipped, given[-1]))
    with pytest.raises(EngineError, match="differs from float32"):
        exporting.export(weights, tmp_path / "out.onnx")
    assert list(tmp_path.iterdir()) == [weights]


@pytest.mark.parametrize("name", ["a.onnx", "a.safetensors"])
def test_a_file_that_holds_no_weights_is_named(tmp_path, name):
    (tmp_path / name).write_text("plain words")
    with pytest.raises(MfnError, match=name):
        store.load(tmp_path / name)
