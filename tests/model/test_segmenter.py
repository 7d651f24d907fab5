"""From a detector's scores to its labels."""

import pytest
import torch

from mfn_model.files import KIND, NEARLY_VETOED, PERSON, SURE, VEHICLE, VETOED
from mfn_model.segmenter import Scores, Segmenter, Thresholds


def labels_of(*cells):
    """For a row of 40 cells that are background but for these: (place, class, probability)."""
    odds = torch.full((1, 3, 1, 40), 1e-4)
    for place, kind, probability in cells:
        odds[0, kind, 0, place] = probability
    odds[:, 0] = 1 - odds[:, 1:].sum(1)
    segmenter = Segmenter()
    segmenter.thresholds = Thresholds(0.05, 0.1, core=0.5, sure=0.9, person_core=0.3)
    labels = segmenter.labels(Scores(odds.log()))[0, 0] & KIND
    return {place: label for place, label in enumerate(labels.tolist()) if label}


@pytest.mark.parametrize(
    ("kind", "probability", "is_found"),
    [(PERSON, 0.25, False), (PERSON, 0.35, True), (VEHICLE, 0.45, False), (VEHICLE, 0.55, True)],
)
def test_a_person_needs_less_evidence_than_a_vehicle(kind, probability, is_found):
    assert labels_of((5, kind, probability)) == ({5: kind} if is_found else {})


def test_faint_cells_count_only_near_a_core():
    cells = (5, PERSON, 0.35), (13, PERSON, 0.06), (14, PERSON, 0.06), (3, VEHICLE, 0.06)
    assert labels_of(*cells) == {5: PERSON, 13: PERSON}


@pytest.mark.parametrize(("part", "kind"), [(0, PERSON), (1, VEHICLE + SURE)])
def test_a_lone_plate_is_sure_sooner_than_a_lone_head(part, kind):
    background, parts = torch.tensor([9.0, 0, 0]).view(1, 3, 1, 1), torch.full((1, 2, 1, 1), 1e-4)
    parts[0, part] = 0.8
    segmenter = Segmenter()
    segmenter.thresholds = Thresholds(0.05, 0.1, core=0.5, sure=0.9)
    assert segmenter.labels(Scores(background, parts.logit())).item() == kind


def test_what_only_the_cnn_sees_is_reported_by_how_plain_it_is():
    seen = torch.tensor([0.3, 0.5, 0.7]).view(1, 1, 1, 3)
    background, cnn_only = torch.zeros(1, 3, 1, 3), torch.cat([1 - seen, seen / 2, seen / 2], 1)
    background[:, 0] = 9
    segmenter = Segmenter()
    segmenter.thresholds = Thresholds(0.05, 0.1, core=0.5, sure=0.9)
    labels = segmenter.labels(Scores(background, cnn_only=cnn_only.log()))
    assert labels.flatten().tolist() == [0, NEARLY_VETOED, VETOED]
