import threading

import cv2
import numpy as np
import pytest

from mfn_model import files
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.classes import kind_of, read_classes
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.job import Job
from mfn_pipeline.settings import Settings
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.stages.detect.detector import Detector
from mfn_pipeline.stages.records import Frame
from mfn_pipeline.tiles import turned
from support import LAWN, PERSON, VAN, encode


@pytest.mark.parametrize(
    ("classes", "gone", "kept", "note"),
    [("person", PERSON, VAN, "plates stay visible"), ("Vehicles", VAN, PERSON, "faces stay")],
)
def test_classes_choose_what_goes_and_the_summary_says_what_stays(
    street, tmp_path, classes, gone, kept, note
):
    job = Job(Pipeline(Settings(classes=classes)))
    (tmp_path / "in.png").write_bytes(encode(street, ".png"))
    clean(job, tmp_path / "in.png", tmp_path / "out.png")
    changed = (cv2.imread(str(tmp_path / "out.png")) != street).any(2)
    assert changed[gone].mean() > 0.95 and changed[kept].mean() < 0.2
    assert note in job.report.notes[0]


def test_class_names():
    assert read_classes(" People, vehicle") == {files.PERSON, files.VEHICLE}
    names = "Person_sitting", "small vehicle", "carrot", "traffic light"
    assert [kind_of(name) for name in names] == [files.PERSON, files.VEHICLE, 0, 0]


@pytest.mark.parametrize("corner", [(0, 0), (1000, 1850), (2060, 3780)])
def test_a_person_80_pixels_tall_is_found_anywhere_in_4k(pipeline, street, corner):
    frame = cv2.resize(street[330:430, 40:240], (3840, 2160))
    place = frame[corner[0] :, corner[1] :][:100, :60]
    place[:] = cv2.resize(street[112:196, 621:671], (60, 100))
    assert pipeline.holes(frame)[corner[0] :, corner[1] :][20:70, 25:36].all()


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_camera_that_is_not_upright_is_recognised(pipeline, street, caplog, degrees):
    detector = Detector(pipeline.detector.graph, pipeline.detector.engine)
    labels = turned(detector([turned(street, -degrees)])[0], degrees)
    found = cv2.resize(labels, street.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    assert (found[PERSON] == files.PERSON).all() and found[VAN].all() and not found[LAWN].any()
    assert (f"turn of {degrees} degrees" in caplog.text) == bool(caplog.text) == bool(degrees)


@pytest.mark.parametrize("tilt", [0, 15])
def test_a_plate_goes_with_no_vehicle_around_it(pipeline, street, tilt):
    plate = np.full((30, 130, 3), 215, np.uint8)
    plate[:, :12] = 150, 60, 20
    cv2.rectangle(plate, (0, 0), (129, 29), (30, 30, 30), 2)
    cv2.putText(plate, "B 57 KXW", (16, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (20, 20, 20), 2)
    move = cv2.getRotationMatrix2D((65, 15), tilt, 0.8) + np.array([[0, 0, 80], [0, 0, 360]])
    frame, size = street.copy(), street.shape[1::-1]
    where = cv2.warpAffine(np.ones(plate.shape[:2], np.uint8), move, size) > 0
    frame[where] = cv2.warpAffine(plate, move, size)[where]
    assert pipeline.holes(frame)[where].all()


def test_frames_that_wait_together_are_one_batch(pipeline, break_stage, clip):
    frames = [clip[0], clip[9], clip[5][:300], clip[20]]
    alone = [pipeline.detector.graded([frame])[0] for frame in frames]
    spy, gate = break_stage("detector", None), threading.Event()
    spy.batch = 8
    pipeline.batcher._thread.submit(gate.wait)
    answers = [pipeline.batcher.submit(Frame(frame), VitCarry(), 0) for frame in frames]
    gate.set()
    assert all(np.array_equal(a()[0], labels) for a, labels in zip(answers, alone, strict=True))
    assert len(spy.inputs[0]) == 3


def test_a_fill_takes_its_grain_from_the_street_around_it(pipeline):
    """Grain that is fine above and absent below, which no tile could carry at this size."""
    noise = np.random.default_rng(0).integers(-12, 13, (720, 1280, 1))
    noise[360:] = 0
    frame = (np.full((720, 1280, 3), 110) + noise).astype(np.uint8)
    mask = np.zeros((720, 1280), np.uint8)
    mask[120:600, 500:800] = 255
    filled = pipeline.clean(frame, mask=mask).image[:, 520:780].astype(float)
    above, below = (
        np.abs(np.diff(part, axis=1)).mean() for part in (filled[140:280], filled[450:580])
    )
    assert above > 5 and below < 1
