from pathlib import Path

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
from mfn_pipeline.tiles import Box
from mfn_training.data import corpus, labels
from mfn_training.data.boxes import Detection
from mfn_training.data.compose import OUTLINE_ROOM, compose
from mfn_training.data.crops import Crops
from mfn_training.data.cutouts import cut_out
from mfn_training.data.holes import MOST_MOVABLE, Holes, apply_overlap_rule
from mfn_training.data.layouts import SIGN, UNKNOWN
from mfn_training.data.paste import Paster
from mfn_training.data.plates import draw_plate
from mfn_training.data.roadside import draw_roadside
from mfn_training.data.targets import note_unmarked_parts, pixels_of, soft_targets
from mfn_training.recipe import RECIPES, read_recipe
from support import LAWN, PERSON, VAN, encode, mfn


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
    assert [bool(example.model_mask) for example in examples] == [False, True]
    taught = labels.label(corpus.scan([data / "b"]), files.DETECTORS["fast"], tmp_path, world)
    for example in (examples[1], *taught):
        classes = labels.load(example)[1]
        assert pixels_of(classes[PERSON], files.PERSON).mean() > 0.8 and not classes[LAWN].any()
        assert (classes[VAN] == files.VEHICLE).mean() > 0.8
    assert files.HEAD in labels.load(examples[1])[1][120:135, 635:657]


def test_a_bag_is_labelled_once_and_its_masks_follow_it_when_it_moves(street, tmp_path):
    frames = [(topic, compressed(encode(street, ".jpg"))) for topic in ("/a", "/b")]
    write_bag(tmp_path / "drive", frames)
    result = mfn("label", "drive", "--out", "labels", "--every", 2, cwd=tmp_path)
    assert "1 pictures are model-labelled" in result.stdout, result.stderr
    (tmp_path / "elsewhere").mkdir()
    pictures = corpus.scan([(tmp_path / "drive").rename(tmp_path / "elsewhere/drive")])
    (example,) = labels.labelled(pictures, tmp_path / "labels")
    assert (labels.load(example)[1][VAN] == files.VEHICLE).mean() > 0.8
    assert list((tmp_path / "labels").iterdir()) == [example.model_mask]
    with pytest.raises(MfnError, match="holds no mask for any"):
        labels.labelled(pictures[1:], tmp_path / "labels")


def test_a_sets_own_boxes_are_scaled_with_its_pictures(tmp_path):
    save(tmp_path / "images/a.png", Image.new("RGB", (1920, 1080)))
    (tmp_path / "boxes").mkdir()
    (tmp_path / "boxes/a.txt").write_text("Plate 30 60 90 90\r\n\r\nsign -9 0 30 30", "utf-8-sig")
    (picture,) = corpus.scan([tmp_path])
    wanted = [(files.PLATE, (20, 40, 40, 20)), (SIGN, (0, 0, 20, 20))]
    assert picture.given(picture.read().shape) == wanted
    (tmp_path / "boxes/a.txt").write_text("plate 1 2 3 4\n0 0.5 0.5 0.1 0.1")
    with pytest.raises(MfnError, match=r"a\.txt, line 2"):
        corpus.scan([tmp_path])


def test_a_mask_has_sure_objects_and_leaves_doubts_unknown_and_the_bonnet_background():
    walker, maybe, bonnet = (
        Detection(files.PERSON, 0.99, Box(20, 10, 12, 48)),
        Detection(files.VEHICLE, 0.3, Box(100, 20, 30, 20)),
        Detection(files.VEHICLE, 0.99, Box(0, 80, 200, 20)),
    )
    outlined = [
        (found, np.ones(found.box.grown(OUTLINE_ROOM, (100, 200))[:1:-1], bool))
        for found in (walker, bonnet)
    ]
    plate = Detection(files.PLATE, 1.0, Box(170, 40, 8, 4))
    mask = compose((100, 200), [walker, maybe, bonnet], [plate], outlined)
    assert mask[[12, 40], 25].tolist() == [files.HEAD, files.PERSON]
    assert mask[[41, 48], 172].tolist() == [files.PLATE, UNKNOWN]
    assert mask[30, 110] == UNKNOWN and not mask[75:].any()


def test_a_sign_is_marked_but_never_over_an_object():
    van = Detection(files.VEHICLE, 0.99, Box(20, 10, 60, 40))
    signs = [Detection(SIGN, 0.9, Box(left, 20, 10, 10)) for left in (40, 120)]
    outlined = [
        (found, np.ones(found.box.grown(OUTLINE_ROOM, (100, 200))[:1:-1], bool))
        for found in (van, *signs)
    ]
    mask = compose((100, 200), [van, *signs], [], outlined)
    assert mask[25, [45, 125, 150]].tolist() == [files.VEHICLE, SIGN, files.BACKGROUND]


@pytest.mark.parametrize("seed", range(8))
def test_pasted_signs_are_marked_and_hide_no_object(examples, seed):
    image, mask = np.full((128, 128, 3), 90, np.uint8), np.zeros((128, 128), np.uint8)
    mask[:, 100:] = files.PERSON
    paster, random = Paster(examples[:2]), np.random.default_rng(seed)
    for _ in range(6):
        paster.add_signs((image, mask), random)
    assert (mask[:, 100:] == files.PERSON).all() and (image[:, 100:] == 90).all()
    assert set(np.unique(mask[:, :100])) <= {files.BACKGROUND, SIGN}
    assert (image[mask == SIGN] != 90).mean() > 0.8


@given(st.integers(0, 2**32 - 1))
def test_a_drawn_plate_is_lettered_and_is_a_plate_all_over(seed):
    plate = draw_plate(np.random.default_rng(seed))
    rows, columns = plate.shape.shape
    assert 2 <= columns / rows < 5 and plate.shape.all() and (plate.classes == files.PLATE).all()
    assert np.ptp(plate.image[30:-30, 60:-20], axis=(0, 1)).max() > 40


@given(st.integers(0, 2**32 - 1))
def test_what_is_drawn_beside_the_road_is_to_stay(seed):
    drawn = draw_roadside(np.random.default_rng(seed))
    assert drawn.image.shape[:2] == drawn.shape.shape == drawn.classes.shape
    assert (drawn.classes == SIGN).all() and (drawn.shape > 127).mean() > 0.1


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("training/recipes/*")))
def test_the_shipped_recipes_open(path):
    network = path.stem.partition("_")[0]
    recipe = read_recipe(network, str(path))
    assert recipe.compiled == (network == "fast")
    assert (recipe.optimiser == "muon") == ("shipped" in path.stem)
    assert recipe != read_recipe(network, None)


def test_a_vehicle_is_no_counterexample_where_no_plate_is_marked():
    mask = np.full((8, 8), files.VEHICLE, np.uint8)
    assert soft_targets(note_unmarked_parts(mask))[1, 1].tolist() == [0, 0, 255, 0, 0, 255, 0, 0]
    mask[:4, :4] = files.PLATE
    targets = soft_targets(note_unmarked_parts(mask))
    assert targets[0, 0, [2, 4, 6]].tolist() == [255, 255, 0] and targets[1, 1, 6] == 255


@given(st.integers(0, 2**32 - 1))
def test_a_samples_shares_never_contradict_each_other(examples, seed):
    image, targets, turns = Crops(examples, 448, 96).sample(np.random.default_rng(seed))
    assert image.shape == (96, 96, 3) and targets.shape == (24, 24, 8) and turns in range(4)
    shares = targets.astype(int)
    assert shares[..., :3].sum(2).max() <= 257
    assert (shares[..., 3:5] + shares[..., 5:7]).max() <= 256
    assert (shares[..., [3, 4, 7]] <= shares[..., [1, 2, 0]]).all()


def test_the_overlap_rule():
    hole, objects = np.zeros((2, 10, 40), np.uint8)
    hole[:, 2:16] = objects[:, :10] = objects[:, 14:24] = objects[:, 30:] = 255
    assert np.flatnonzero(apply_overlap_rule(hole, objects)[0]).tolist() == [*range(10, 24)]


@given(st.integers(0, 2**32 - 1))
def test_a_tile_has_little_that_moves(examples, seed):
    shapes = [[cutout.shape for cutout in found] for found in cut_out(examples).values()]
    tile = Holes(examples, shapes).sample(np.random.default_rng(seed), 64)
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
