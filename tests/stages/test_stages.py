import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfn_model import files
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.settings import CameraSettings, Settings
from mfn_pipeline.stages.holes import open_holes, whole_cells
from mfn_pipeline.stages.records import Frame, FrameState
from mfn_pipeline.tiles import turned
from support import LAWN, PERSON, VAN, assert_cleaned, difference, encode


def mask_file(path, *regions, shape=(576, 768)):
    mask = np.zeros(shape, np.uint8)
    for region in regions:
        mask[region] = 255
    path.write_bytes(encode(mask, ".png"))
    return str(path)


def test_a_frame_with_no_hole_never_runs_the_inpainter(pipeline, break_stage):
    spy, frame = break_stage("filler", None), np.full((480, 640, 3), 120, np.uint8)
    assert np.array_equal(pipeline.clean(frame).image, frame)
    assert not spy.inputs


def test_the_fill_beats_telea_on_road_lawn_and_kerb(pipeline, street):
    mask = np.zeros(street.shape[:2], np.uint8)
    for centre in ((120, 250), (330, 330), (420, 200), (560, 420), (150, 420)):
        cv2.ellipse(mask, centre, (20, 40), 0, 0, 360, 255, -1)
    ours, telea = (
        pipeline.clean(street, mask=mask).image,
        cv2.inpaint(street, mask, 3, cv2.INPAINT_TELEA),
    )
    assert difference(ours, street) < difference(telea, street)


@pytest.mark.parametrize("change", ["grey", "dark"])
def test_grey_and_dark_frames_are_covered(pipeline, street, change):
    frame = (
        np.dstack([cv2.cvtColor(street, cv2.COLOR_BGR2GRAY)] * 3)
        if change == "grey"
        else street // 5
    )
    provenance = pipeline.clean(frame).provenance
    assert provenance[PERSON].all() and provenance[VAN].all() and not provenance[LAWN].any()


def test_people_are_told_from_vehicles(pipeline, street):
    labels = cv2.resize(pipeline.detector([street])[0], (768, 576), interpolation=cv2.INTER_NEAREST)
    assert (labels[PERSON] == files.PERSON).all() and (labels[VAN] == files.VEHICLE).all()


def test_an_8k_frame_is_cleaned(pipeline, street):
    cleaned = pipeline.clean(cv2.resize(street, (7680, 4320))).image
    assert_cleaned(street, cv2.resize(cleaned, (768, 576), interpolation=cv2.INTER_AREA), 3)


@pytest.mark.parametrize("shape", [(48, 64), (641, 359), (1, 1), (101, 800)])
def test_any_size_keeps_its_shape(pipeline, street, shape):
    frame = cv2.resize(street, shape[::-1])
    cleaned = pipeline.clean(frame)
    assert cleaned.provenance.shape == shape
    assert (cleaned.image == frame)[cleaned.provenance == 0].all()


@pytest.mark.parametrize(
    "frame", [np.zeros((9, 9)), np.zeros((9, 9, 3)), np.zeros((9, 90, 3), np.uint8)]
)
def test_frames_that_are_not_understood_are_refused(pipeline, frame):
    with pytest.raises(FrameError):
        pipeline.clean(frame)


def test_the_margin_grows_with_the_object():
    def margin(size):
        labels = np.zeros((100, 100), np.uint8)
        labels[20 : 20 + size, 20 : 20 + size] = files.VEHICLE
        state = FrameState(Frame(np.zeros((400, 400, 3), np.uint8)), 0, 0.1, labels)
        open_holes(state)
        return (cv2.boundingRect(state.holes)[2] - 4 * size) / 2

    assert margin(2) > 1 and margin(50) - margin(2) == pytest.approx(0.1 * 48 * 4, abs=2)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(1, 2), (2, 2)]), st.integers(0, 999))
def test_holes_grow_to_exactly_the_cells_that_they_touch(height, width, cell, seed):
    holes = (np.random.default_rng(seed).random((height, width)) < 0.2) * np.uint8(255)
    cells = np.arange(height)[:, None] // cell[0] * 100 + np.arange(width) // cell[1]
    assert np.array_equal(whole_cells(holes, cell) > 0, np.isin(cells, cells[holes > 0]))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_camera_gives_the_upright_result(pipeline, street, degrees):
    cleaned = pipeline.clean(turned(street, -degrees), Camera(CameraSettings(rotation=degrees)))
    assert_cleaned(street, turned(cleaned.image, degrees))
    assert (turned(cleaned.provenance, degrees) != pipeline.clean(street).provenance).mean() < 0.002


def test_keep_spares_vehicles_but_not_people(pipeline, street, tmp_path):
    keep = mask_file(tmp_path / "keep.png", np.s_[:], shape=(288, 384))
    remove = mask_file(tmp_path / "remove.png", LAWN)
    provenance = pipeline.clean(
        street, Camera(CameraSettings(keep=keep, always_remove=remove))
    ).provenance
    assert provenance[PERSON].all() and provenance[LAWN].all() and not provenance[VAN].any()


def test_a_mask_of_another_shape_withholds_the_frame(pipeline, street, tmp_path):
    camera = Camera(CameraSettings(always_remove=mask_file(tmp_path / "m.png", shape=(100, 100))))
    with pytest.raises(FrameError, match="100x100"):
        pipeline.clean(street, camera)


def test_the_networks_cannot_be_swapped():
    with pytest.raises(MfnError, match="holds the other network"):
        Pipeline(Settings(detector=str(files.INPAINTER)))
