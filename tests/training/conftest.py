import cv2
import numpy as np
import pytest
import torch

from mfn_model import files
from mfn_training.data import corpus, labels
from mfn_training.distributed import World


@pytest.fixture(scope="session")
def data(tmp_path_factory, street):
    """One picture with a mask, and one for DETR and SAM to label."""
    root, mask = tmp_path_factory.mktemp("data"), np.zeros(street.shape[:2], np.uint8)
    mask[120:185, 635:657], mask[50:100, 655:722] = files.PERSON, files.VEHICLE
    for name, image in (("a/images", street), ("a/masks", mask), ("b/images", street)):
        (root / name).mkdir(parents=True)
        cv2.imwrite(str(root / name / "0.png"), image)
    return root


@pytest.fixture(scope="session")
def world():
    return World(torch.device("cpu"))


@pytest.fixture(scope="session")
def examples(data, world, tmp_path_factory):
    cache = tmp_path_factory.mktemp("labels")
    return labels.label(corpus.scan([data]), None, cache, world)
