"""A tiny YOLO learns the person and the van of the bundled picture, and then stands in for ours."""

from importlib import import_module

import cv2
import numpy as np
import pytest
import torch

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.camera.networks import open_detector
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.engines.ultralytics_engine import ultralytics
from mfn_pipeline.errors import EngineError, MfnError
from mfn_pipeline.samples import CANARY
from mfn_pipeline.settings import Settings
from support import addresses_reached, encode, needs_strace

PICTURE = cv2.imread(str(CANARY))
BOXES = [(58, 84, 45, 68), (76, 7, 70, 57)]
"""Left, top, width and height (model-labelled), in the order of the model's classes."""
LAYERS = [
    [-1, 1, "Conv", [width, 3, step]]
    for width, step in ((8, 2), (16, 2), (32, 2), (32, 1), (32, 1), (32, 1))
]
NAMES = {0: "Pedestrian", 1: "van", 2: "carrot"}


def scene(height, width, corners):
    """Each object on grey, with its visible part's box."""
    image, boxes = np.full((height + 200, width + 200, 3), 114, np.uint8), []
    for (x, y), (left, top, w, h) in zip(corners, BOXES, strict=True):
        image[100 + y :, 100 + x :][:h, :w] = PICTURE[top : top + h, left : left + w]
        boxes.append(np.clip([x, y, x + w, y + h], 0, [width, height] * 2))
    return image[100:-100, 100:-100].copy(), boxes


def batch(random):
    spots = [
        [random.integers((-8, -8), (52, 100)), random.integers(least, (140, 120))]
        for least in ((98, -8), (118, 100))
    ]
    images, boxes = zip(
        (PICTURE, [np.add(b, (0, 0, *b[:2])) for b in BOXES]),
        *(scene(160, 192, corners) for corners in spots),
        strict=True,
    )
    corners = torch.tensor(np.concatenate(boxes))
    masks = torch.zeros(len(images), 160, 192)
    for index, (left, top, right, bottom) in enumerate(corners):
        masks[index // 2, top:bottom, left:right] = 1 + index % 2
    return {
        "img": torch.tensor(np.stack(images)).permute(0, 3, 1, 2).flip(1) / 255,
        "batch_idx": torch.arange(len(corners)) // 2.0,
        "cls": torch.arange(len(corners))[:, None] % 2.0,
        "bboxes": import_module("ultralytics.utils.ops").xyxy2xywhn(corners.float(), 192, 160),
        "masks": masks[:, ::4, ::4],
    }


def train(path, head, steps):
    torch.manual_seed(0)
    tasks, arguments = (
        import_module("ultralytics.nn.tasks"),
        [3, 4, 16] if head == "Segment" else [3],
    )
    design = {"nc": 3, "backbone": LAYERS, "head": [[[5], 1, head, arguments]]}
    model = (tasks.SegmentationModel if head == "Segment" else tasks.DetectionModel)(
        design, verbose=False
    )
    model.args, model.names = import_module("ultralytics.cfg").get_cfg(), NAMES
    optimiser, random = torch.optim.Adam(model.parameters(), 4e-3), np.random.default_rng(0)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 4e-3 * min(1, 3 * (1 - step / steps))
        optimiser.zero_grad()
        model.train()(batch(random))[0].sum().backward()
        optimiser.step()
    torch.save({"model": model, "train_args": {"imgsz": 256, "task": head.lower()}}, path)
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolo")
    masks = train(folder / "masks.pt", "Segment", 220)
    exported = ultralytics.YOLO(masks).export(format="onnx", imgsz=(224, 352), simplify=False)
    return {"masks": masks, "onnx": exported, "boxes": train(folder / "boxes.pt", "Detect", 220)}


@pytest.mark.parametrize("name", ["masks", "onnx", "boxes"])
def test_holes_lie_on_the_objects_at_an_odd_size_and_reach_the_border(models, name):
    small, boxes = scene(192, 320, [(-5, 40), (257, 143)])
    frame = cv2.resize(small, (963, 577))
    pipeline = Pipeline(Settings(detector=str(models[name]), aura="off"))
    labels = pipeline.detector([frame])[0]
    holes, near = pipeline.holes(frame) > 0, np.zeros(frame.shape[:2], bool)
    for kind, box in zip((PERSON, VEHICLE), boxes, strict=True):
        left, top, right, bottom = (box * 3.01).astype(int)
        assert holes[top:bottom, left:right].mean() > 0.9
        assert labels[(top + bottom) // 24, (left + right) // 24] == kind
        near[max(top - 60, 0) : bottom + 60, max(left - 60, 0) : right + 60] = True
    assert holes[160:250, 0].all() and holes[-1, 830:920].all() and holes[500:560, -1].all()
    assert not holes[~near].any()


def test_a_model_that_cannot_do_the_job_is_refused(models, tmp_path):
    with pytest.raises(EngineError, match="blind"):
        open_detector(Settings(detector=str(train(tmp_path / "new.pt", "Detect", 0))))
    (tmp_path / "bad.engine").write_text("plain words")
    with pytest.raises(EngineError, match=r"cannot load .*bad\.engine"):
        open_detector(Settings(detector=str(tmp_path / "bad.engine")))
    saved = torch.load(models["boxes"], weights_only=False)
    saved["model"].names = NAMES | {1: "kiosk"}
    torch.save(saved, tmp_path / "people.pt")
    with pytest.raises(MfnError, match="no class for a vehicle"):
        open_detector(Settings(detector=str(tmp_path / "people.pt")))
    detector = open_detector(Settings(detector=str(tmp_path / "people.pt"), classes="person"))
    assert set(np.unique(detector([scene(192, 320, [(30, 40), (200, 90)])[0]]))) == {0, PERSON}


@needs_strace
def test_it_sends_nothing(models, tmp_path):
    (tmp_path / "in.png").write_bytes(encode(PICTURE, ".png"))
    arguments = ["clean", "in.png", "out.png", "--detector", models["onnx"]]
    assert addresses_reached(arguments, tmp_path) == set()
