import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bags import compressed, write_bag
from mfn_model import files
from mfn_pipeline.errors import MfnError
from mfn_pipeline.samples import CLIP
from mfn_training.data import corpus, labels
from mfn_training.data.cutouts import cut_out
from mfn_training.data.holes import MOST_MOVABLE, Holes, apply_overlap_rule
from mfn_training.recipe import RECIPES, read_recipe
from support import LAWN, PERSON, VAN, encode


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.mark.parametrize(
    ("image", "mask", "values"),
    [
        ("images/a.jpg", "masks/a.png", [0, 1, 2, 255]),
        (
            "leftImg8bit/val/ulm/u_1_leftImg8bit.png",
            "gtFine/val/ulm/u_1_gtFine_labelIds.png",
            [7, 25, 28, 1],
        ),
        (
            "ColorImage/Record001/Camera 5/t.jpg",
            "Label/Record001/Camera 5/t_bin.png",
            [49, 164, 39, 255],
        ),
    ],
)
def test_each_layout_gives_our_classes_also_from_a_palette(tmp_path, image, mask, values):
    save(tmp_path / image, Image.new("RGB", (4, 4)))
    indexed = Image.fromarray(np.array([values] * 4, np.uint8))
    indexed.putpalette(bytes(range(256))[::-1] * 3)
    save(tmp_path / mask, indexed)
    (picture,) = corpus.scan([tmp_path])
    assert picture.classes((4, 4))[0].tolist() == [0, 1, 2, 255]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (("L", (4, 4), 7), "holds 7"),
        (("RGB", (4, 4), "red"), "in colour"),
        (("L", (8, 4)), "shape"),
    ],
)
def test_a_wrong_mask_is_named(tmp_path, mask, cause):
    save(tmp_path / "images/a.png", Image.new("RGB", (4, 4)))
    save(tmp_path / "masks/a.png", Image.new(*mask))
    with pytest.raises(MfnError, match=cause):
        corpus.scan([tmp_path])[0].classes((4, 4))


def test_videos_and_bags_are_sources_and_a_tenth_is_held_out(street, tmp_path):
    write_bag(
        tmp_path / "bag", [(t, compressed(encode(street, ".jpg"))) for t in ("/a", "/a", "/b")]
    )
    pictures = corpus.scan([CLIP, tmp_path])
    assert [p.held_out for p in pictures] == [False] * 14 + [True] + [False] * 2
    assert np.abs(pictures[-1].read() - street.astype(int)).mean() < 3


def test_pictures_without_masks_are_model_labelled(examples, data, world, tmp_path):
    assert [bool(example.opinion) for example in examples] == [False, True]
    boxes_only = labels.label(corpus.scan([data / "b"]), None, tmp_path, world)
    for example in (examples[1], *boxes_only):
        classes = labels.load(example)[1].argmax(2)
        assert (classes[PERSON] == files.PERSON).mean() > 0.8 and not classes[LAWN].any()
        assert (classes[VAN] == files.VEHICLE).mean() > 0.8


def test_the_overlap_rule():
    hole, objects = np.zeros((2, 10, 40), np.uint8)
    hole[:, 2:16] = objects[:, :10] = objects[:, 14:24] = objects[:, 30:] = 255
    assert np.flatnonzero(apply_overlap_rule(hole, objects)[0]).tolist() == [*range(10, 24)]


@given(st.integers(0, 2**32 - 1))
def test_a_tile_has_little_that_moves(examples, seed):
    shapes = [[cutout.shape for cutout in found] for found in cut_out(examples).values()]
    tile = Holes(examples, shapes, 64).sample(np.random.default_rng(seed))
    assert tile.shape == (64, 64, 5) and cv2.countNonZero(~tile[..., 4]) < MOST_MOVABLE * 64**2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_file_changes_its_base(tmp_path, encoding):
    (tmp_path / "r.yaml").write_text(
        "base: paper\r\nlearning_rate: 2e-4\r\nsteps: 1e3 # é\r\nstyle: 9", encoding
    )
    recipe = read_recipe("mfn", str(tmp_path / "r.yaml"))
    assert (recipe.learning_rate, recipe.steps, recipe.style) == (2e-4, 1000, 9.0)
    assert recipe.prior_backbone == RECIPES["paper"].prior_backbone


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("bach: 2", "did you mean batch"),
        ("batch: 2.5", "type int"),
        ("crop: 100", "multiple of 32"),
        ("a: [", "not YAML"),
        ("", "lines like"),
        ("base: fast", "mfn or paper"),
    ],
)
def test_a_wrong_recipe_is_named(tmp_path, content, cause):
    (tmp_path / "r.yaml").write_text(content)
    with pytest.raises(MfnError, match=cause):
        read_recipe("mfn", str(tmp_path / "r.yaml"))
