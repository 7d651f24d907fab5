"""Evidence over time decides what is spread to other frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mfn_model.files import PERSON, SURE, VEHICLE
from mfn_pipeline.camera.cleaned import STAGES
from scenes import HEIGHT, WIDTH, grey_drive, rectangle, run, seen, with_car

LABELS = {".": 0, "w": VEHICLE, "p": PERSON, "S": VEHICLE + SURE}


def drive(street, evidence, speed=4):
    """An object that each frame misses (.), sees weakly (w; p as a person) or is sure of (S)."""
    frames, masks = [], []
    for index, image in enumerate(grey_drive(street, len(evidence))):
        picture, mask = with_car(image, 60 + speed * index, 130, 70, 60)
        frames.append(seen(picture, mask, label=LABELS[evidence[index]]))
        masks.append(mask > 0)
    return frames, masks


@pytest.mark.parametrize(
    ("evidence", "live", "offline"),
    [
        ("....w....", "....#....", "....#...."),
        ("....S....", "....####.", ".#######."),
        ("...wS....", "...#####.", ".#######."),
        ("Sw...w....", "#########.", "#########."),
        ("...www....", "...######.", "..#######."),
        ("..ww...", "..##...", "..##..."),
        ("..p....", "..#....", "..#...."),
        ("..pp...", "..###..", "..###.."),
    ],
)
def test_evidence_decides_how_long_an_object_is_held(pipeline, street, evidence, live, offline):
    for waits, wanted in ((False, live), (True, offline)):
        frames, masks = drive(street, evidence)
        results = run(pipeline, frames, waits)
        gone = [result.provenance[mask].all() for result, mask in zip(results, masks, strict=True)]
        assert "".join("#" if is_gone else "." for is_gone in gone) == wanted
        assert [result.provenance.any() for result in results] == gone


@settings(max_examples=6)
@given(st.integers(0, 14))
def test_a_held_object_keeps_its_size(pipeline, street, speed):
    frames, masks = drive(street, "SS...", speed)
    _, detected, *held = run(pipeline, frames, offline=False)
    for result, mask in zip(held, masks[2:], strict=True):
        assert result.provenance[mask].all()
        assert np.count_nonzero(result.provenance) < 1.3 * np.count_nonzero(detected.provenance)


def test_a_person_and_the_car_behind_are_held_each_on_their_own_way(pipeline, street):
    frames, people = [], []
    for index, image in enumerate(grey_drive(street, 5)):
        picture, car = with_car(image, 100, 100, 150, 70)
        picture, person = with_car(picture, 150 + 9 * index, 140, 30, 90)
        labels = seen(picture, car & ~person).labels
        if index < 2:
            labels[seen(picture, person).labels > 0] = PERSON + SURE
        frames.append(replace(seen(picture, car), labels=labels))
        people.append(person > 0)
    for result, person in zip(run(pipeline, frames, offline=False), people, strict=True):
        assert result.provenance[person].all()
        assert (result.classes()[person] == PERSON)[-600:].all()


def test_a_result_names_its_stages_and_classes(pipeline, street):
    picture, mask = with_car(grey_drive(street, 1)[0], 60, 130, 70, 60)
    frame = replace(seen(picture, mask), always_remove=rectangle(300, 20, 30, 30))
    (result,) = run(pipeline, [frame])
    classes = result.classes()
    assert tuple(result.seconds) == STAGES and result.seconds["inpaint"] > 0
    assert (classes[mask > 0] == VEHICLE).all() and (classes[20:50, 300:330] == 3).all()
    assert np.array_equal(classes > 0, result.provenance > 0)


@pytest.mark.parametrize(("kind", "frames_held"), [(PERSON, 7), (VEHICLE, 3)])
def test_a_person_is_held_by_time_either_way(pipeline, street, kind, frames_held):
    frames, masks = drive(street, "." * 9 + "S" + "." * 9, speed=2)
    frames[9] = seen(frames[9].image, masks[9].view(np.uint8) * 255, label=kind + SURE)
    results = run(pipeline, frames, times=[index / 11 for index in range(19)])
    gone = [result.provenance[mask].all() for result, mask in zip(results, masks, strict=True)]
    assert gone == [abs(index - 9) <= frames_held for index in range(19)]


@pytest.mark.parametrize("offline", [False, True])
def test_a_small_person_at_the_edge_of_a_crowd_is_held(pipeline, street, offline):
    """The two are one detection, of which the person is a thin and small part."""
    crowd, person = rectangle(100, 120, 120, 60), rectangle(220, 140, 12, 30)
    masks = [crowd | person, crowd, crowd, crowd]
    masks = masks[::-1] if offline else masks
    pairs = zip(grey_drive(street, 4, zoom=1), masks, strict=True)
    results = run(pipeline, [seen(*pair, label=PERSON + SURE) for pair in pairs], offline)
    assert all(result.provenance[person > 0].all() for result in results)


@pytest.mark.parametrize("offline", [False, True])
def test_a_head_that_one_frame_clips_is_held(pipeline, street, offline):
    """It is a tenth of the person, and thinner than any other piece that is held."""
    body, head = rectangle(150, 130, 30, 90), rectangle(158, 118, 14, 12)
    masks = [body | head, body]
    pairs = zip(grey_drive(street, 2, zoom=1), masks[::-1] if offline else masks, strict=True)
    results = run(pipeline, [seen(*pair, label=PERSON + SURE) for pair in pairs], offline)
    assert all(result.provenance[head > 0].all() for result in results)


@pytest.mark.parametrize("seed", range(12))
def test_a_wiper_does_not_carry_a_held_person_off(pipeline, street, seed):
    random, views = np.random.default_rng(seed), []
    left, top = int(random.integers(120, 240)), int(random.integers(100, 180))
    for index in range(5):
        picture, mask = with_car(street[:HEIGHT, :WIDTH], left, top, 14, 36)
        if index in (2, 3):
            x = left + int(random.integers(-40, 40))
            cv2.line(picture, (x - 50, top + 50), (x + 50, top - 50), (8, 8, 8), 24)
        views.append(seen(picture, mask * (index < 2), label=PERSON + SURE))
    for result in run(pipeline, views, offline=False):
        assert result.provenance[mask > 0].all()
