import cv2
import numpy as np
import pytest
import torch

from mfn_export import export as exporting
from mfn_model import files, store
from mfn_pipeline.errors import EngineError, MfnError
from mfn_pipeline.pipeline import Pipeline
from mfn_pipeline.settings import Settings
from mfn_training import corpus, labels, loop, recipes
from mfn_training.inpainter import InpainterTask
from mfn_training.student import StudentTask
from support import PERSON, VAN, mfn

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory, street):
    """One picture with a mask, and one for the teacher to label."""
    root, mask = tmp_path_factory.mktemp("data"), np.zeros(street.shape[:2], np.uint8)
    mask[120:185, 635:657], mask[50:100, 655:722] = files.PERSON, files.VEHICLE
    for name, image in (("a/images", street), ("a/masks", mask), ("b/images", street)):
        (root / name).mkdir(parents=True)
        cv2.imwrite(str(root / name / "0.png"), image)
    return root


@pytest.fixture(scope="module")
def examples(data, tmp_path_factory):
    return labels.label(
        corpus.scan(data), files.DETECTORS["accurate"], tmp_path_factory.mktemp("labels"), CPU
    )


def test_the_teacher_labels_pictures_without_masks(examples):
    assert [example.model_labelled for example in examples] == [False, True]
    classes = examples[1].target.argmax(2)
    assert (classes[PERSON] == files.PERSON).all() and (classes[VAN] == files.VEHICLE).all()


@pytest.mark.parametrize("make", [StudentTask, lambda *given: InpainterTask(*given, "realtime")])
def test_a_few_steps_lower_the_loss_of_a_batch(examples, make):
    torch.manual_seed(0)
    task, losses = make(examples, CPU), []
    optimiser = torch.optim.Adam(task.network.parameters(), 1e-4)
    for _ in range(3):
        losses.append(task.loss(np.random.default_rng(0)))
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]


def test_a_run_resumes_and_stops_when_its_time_is_spent(data, tmp_path):
    def steps_after(minutes, architecture="accurate"):
        recipes.train(architecture, [data / "a"], loop.Run(tmp_path, minutes, CPU), tmp_path, None)
        return torch.load(tmp_path / "state.pt")["step"]

    first = steps_after(0.002)
    assert 0 < first == steps_after(0.002) < steps_after(0.04)
    assert (tmp_path / loop.WEIGHTS).stat().st_size < 2e6
    with pytest.raises(MfnError, match="holds a run of 'accurate'"):
        steps_after(1, "fast")


def test_train_export_and_clean_from_the_command_line(data, street, pipeline, tmp_path):
    trained = mfn(
        "train",
        "mfn",
        data / "a",
        "--out",
        "run",
        "--minutes",
        0.02,
        "--start",
        "mfn",
        cwd=tmp_path,
    )
    assert trained.returncode == 0, trained.stderr
    exported = mfn("export", "run/weights.safetensors", "new.onnx", cwd=tmp_path)
    assert "openvino matches PyTorch" in exported.stdout, exported.stderr
    assert str(files.INPAINTER.parents[1]).encode() not in (tmp_path / "new.onnx").read_bytes()
    ours = Pipeline(Settings(inpainter=str(tmp_path / "new.onnx"))).clean(street).image
    assert 0 < np.abs(ours.astype(int) - pipeline.clean(street).image).mean() < 1


def test_an_export_that_differs_is_not_written(tmp_path, monkeypatch):
    write = exporting.write_graph

    def write_wrongly(network, *rest):
        network.fine.bias.data[files.VEHICLE] += 99
        write(network, *rest)

    monkeypatch.setattr(exporting, "write_graph", write_wrongly)
    with pytest.raises(EngineError, match="differs from PyTorch"):
        exporting.export(files.DETECTORS["fast"], tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.onnx", "a.safetensors"])
def test_a_file_that_holds_no_weights_is_named(tmp_path, name):
    (tmp_path / name).write_text("plain words")
    with pytest.raises(MfnError, match=name):
        store.load(tmp_path / name)
