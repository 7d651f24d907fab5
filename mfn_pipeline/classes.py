"""The two kinds of object, by the names that users and other models give them."""

import re

from mfn_model.files import BACKGROUND, PERSON, VEHICLE
from mfn_pipeline.errors import MfnError

NAMES = {PERSON: "person", VEHICLE: "vehicle"}

_WORDS = {
    PERSON: "person people pedestrian pedestrians human man woman child rider cyclist bicyclist "
    "motorcyclist face head",
    VEHICLE: "vehicle vehicles car cars van truck lorry bus trailer caravan train tram bicycle "
    "bike motorcycle motorbike motor scooter tricycle taxi plate",
}


def kind_of(name: str) -> int:
    """By any word of the name, so that `Person_sitting` and `small vehicle` count."""
    words = set(re.findall("[a-z]+", name.lower()))
    return next((kind for kind, known in _WORDS.items() if words & set(known.split())), BACKGROUND)


def read_classes(text: str) -> set[int]:
    words = re.findall(r"[^\s,]+", text.lower())
    if not words or set(words) - {"person", "people", "vehicle", "vehicles"}:
        raise MfnError(f"classes is {text!r}, but takes person, vehicle or both, with a comma")
    return {kind_of(word) for word in words}


def what_stays(text: str) -> list[str]:
    """For the summary and the log."""
    notes = {
        PERSON: "People are kept, so faces stay visible.",
        VEHICLE: "Vehicles are kept, so licence plates stay visible, and so may their occupants.",
    }
    return [notes[kind] for kind in notes.keys() - read_classes(text)]
