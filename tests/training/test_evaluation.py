import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mfn_training.data.boxes import BoxFinder
from mfn_training.evaluation.fidelity import Fidelity, cut_hole
from mfn_training.evaluation.ghosts import Ghosts
from mfn_training.evaluation.privacy import Recall
from mfn_training.evaluation.realism import Realism
from mfn_training.losses.features import Backbone
from support import mfn

NAME = "resnet18.a1_in1k"


@given(st.integers(0, 5), st.integers(0, 2**32 - 1))
def test_a_hole_lies_in_its_bin_and_on_no_object(tenth, seed):
    objects = np.zeros((90, 160), np.uint8)
    objects[40:70, 20:60] = 255
    hole = cut_hole(objects, [np.full((9, 5), 255, np.uint8)], tenth, np.random.default_rng(seed))
    assert tenth < 10 * (hole > 0).mean() <= tenth + 1 and not (hole & objects).any()


def test_a_known_error_is_measured(street):
    truth, fidelity = street[:128, :128] // 2, Fidelity(Backbone(NAME, 5), NAME)
    hole = np.zeros((128, 128), np.uint8)
    hole[:32] = 255
    fidelity.add(truth, {0: (truth, hole), 2: (truth + hole[..., None] // 25, hole)})
    same, off, _ = fidelity.result()
    assert (off["mask"], off["RMSE"], off["MAE"]) == ("20-30%", 5, pytest.approx(2.5 / 255))
    assert (off["PSNR"], off["hole PSNR"]) == pytest.approx((34.15, 28.13), abs=0.01)
    assert same["SSIM"] > off["SSIM"] and off[f"LPIPS[{NAME}]"] > same[f"LPIPS[{NAME}]"] == 0


def test_like_sets_are_nearer_than_unlike_ones_and_few_are_not_trusted(clip):
    results, backbone = [], Backbone(NAME, 2)
    for change in (np.copy, lambda frame: cv2.blur(frame, (25, 25))):
        realism = Realism(backbone, NAME)
        for index, frame in enumerate(clip[:8]):
            realism.add(change(frame) if index % 2 else frame, real=not index % 2)
        results.append(realism.result())
    assert 10 * results[0][f"FID*[{NAME}]"] < results[1][f"FID*[{NAME}]"]
    assert results[1][f"U-IDS*[{NAME}]"] == 0 and "too small" in results[0]["warning"]


def test_recall_by_class_and_size():
    classes, recall = np.zeros((100, 100), np.uint8), Recall()
    classes[10:60, 10:20], classes[70:80, 50:70] = 1, 2
    replaced = classes == 1
    replaced[10] = False
    recall.add(classes, replaced)
    rows = {(row["class"], row["height"]): row["covered"] for row in recall.result()["by_size"]}
    assert rows == {("person", "over 40%"): 1, ("head", "over 40%"): 0, ("vehicle", "6-15%"): 0}
    assert recall.result()["objects"] == 0.5


def test_a_person_inside_a_fill_is_counted(street):
    ghosts, holes = Ghosts(BoxFinder(torch.device("cpu"))), np.zeros(street.shape[:2], np.uint8)
    holes[110:195, 625:667] = holes[330:430, 40:240] = 255
    ghosts.add("unchanged", street, holes)
    assert ghosts.result()[0]["share"] == 0.5


def test_the_command_writes_json_a_table_and_a_sheet(data, tmp_path):
    result = mfn("eval", data / "a", "--out", tmp_path / "out", "--object-free", data / "b")
    assert f"LPIPS[{NAME}]" in result.stdout, result.stderr
    figures = json.loads((tmp_path / "out/results.json").read_text())
    assert figures["privacy"]["objects"] == 1 and figures["removal"]["object-free"] == 1
    assert figures["fill"][0]["PSNR"] > figures["fill"][5]["PSNR"] > 15
    assert cv2.imread(str(tmp_path / "out/sheet.jpg")).shape == (270, 1920, 3)
