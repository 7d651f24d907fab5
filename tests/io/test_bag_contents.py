"""Pictures in messages that are no images, and what must not be taken for one."""

import base64
import json
import zlib
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bags import ROS1, ROS2, header, text, write_bag
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.bags.records import Attachment, Message, Topic
from mfn_pipeline.io.bags.survey import Survey
from mfn_pipeline.io.clean import clean
from support import ROOT, encode

KIND = "acme/msg/Data"
PART = "=" * 80 + "\nMSG: acme/Part\n"
NUMBERS = ["int16", "int32", "uint32", "int64", "uint64", "float32", "float64"]


def custom(definition, make, ros1=False):
    """`make` gives the fields, from the class of `acme/Part` if there is one."""
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, KIND))
    content = store.types[KIND](*make(store.types.get("acme/msg/Part")))
    data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(content, KIND)
    encodings = ("ros1", "ros1msg") if ros1 else ("cdr", "ros2msg")
    return Message(
        Topic("/x", KIND, encodings[0], definition.encode(), encodings[1]), bytes(data), 0
    )


def array(values, kind="float32", ros1=False):
    return custom(f"{kind}[] values\n", lambda _: [np.ravel(values).astype(kind)], ros1)


def standard(content):
    kind = content.__msgtype__
    return Message(Topic("/x", kind, "cdr"), bytes(ROS2.serialize_cdr(content, kind)), 0)


def risk(record):
    survey = Survey()
    survey.add(record)
    return next(iter(survey.risks.values()), None)


@pytest.fixture
def crop(street):
    return street[110:170, 625:665]


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("ros1", [False, True])
def test_a_picture_in_an_array_of_any_type(street, crop, kind, ros1):
    for pixels in (street[::3, ::3, 0], crop, crop[..., 0], crop.transpose(2, 0, 1)):
        assert "may be a picture (values)" in risk(array(pixels, kind, ros1))


def test_normalised_packed_and_partly_unknown_pixels(crop):
    packed = cv2.cvtColor(crop, cv2.COLOR_BGR2BGRA).view(np.uint32)
    assert risk(array(packed, "uint32")) and risk(array(crop / 127.5 - 1))
    assert risk(array(np.where(crop > 250, np.nan, crop / 255)))


def test_a_picture_in_fixed_arrays_rows_or_structs(crop):
    grey = crop[..., 0].astype("f4")
    assert risk(custom("float32[2400] values\n", lambda _: [grey.ravel()]))
    assert risk(custom(f"Part[] rows\n{PART}float32[40] v\n", lambda row: [[*map(row, grey)]]))
    pixels = crop.reshape(-1, 3).tolist()
    definition = f"Part[] pixels\n{PART}uint8 b\nuint8 g\nuint8 r\n"
    assert risk(custom(definition, lambda pixel: [[pixel(*p) for p in pixels]]))


def test_a_stated_width_and_height_are_believed():
    noise = np.random.default_rng(0).random(40 * 60, "f4")
    definition = "uint32 width\nuint32 height\nfloat32[] values\n"
    assert risk(custom(definition, lambda _: [40, 60, noise]))
    assert not risk(custom(definition, lambda _: [2400, 1, noise]))


def test_a_definition_in_idl(crop):
    idl = b"module acme { module msg { struct Data { sequence<float> values; }; }; };"
    topic = Topic("/x", KIND, "cdr", b"=" * 80 + b"\nIDL: acme/msg/Data\n" + idl, "ros2idl")
    assert "(values)" in risk(array(crop)._replace(topic=topic))
    assert not risk(array(np.linspace(0, 9, 2000))._replace(topic=topic))


def test_a_message_that_does_not_match_its_definition(crop):
    message = array(crop)
    assert "cannot be read" in risk(message._replace(data=message.data[:-9]))


SPELLINGS = {
    "base64": lambda data: base64.b64encode(data).decode(),
    "wrapped": lambda data: base64.encodebytes(data).decode(),
    "wrapped in JSON": lambda data: json.dumps({"image": base64.encodebytes(data).decode()}),
    "URL": lambda data: "data:image;base64," + quote(base64.b64encode(b"?" + data)),
    "hex": bytes.hex,
    "spaced hex": lambda data: data.hex(" "),
    "base85": lambda data: base64.b85encode(data).decode(),
    "Latin-1": lambda data: data.decode("latin-1"),
    "repr": repr,
    "list": lambda data: str(list(data)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("suffix", [".bmp", ".webp", ".tiff", ".ppm", "raw", "zlib"])
def test_a_picture_in_a_string(crop, spelling, suffix):
    data = encode(crop, suffix) if suffix[0] == "." else crop.tobytes()
    words = SPELLINGS[spelling](zlib.compress(data) if suffix == "zlib" else data)
    assert risk(standard(text(words)))
    assert risk(Attachment("notes", words.encode()))


def test_a_picture_as_nested_lists_or_plain_pgm(crop):
    assert risk(standard(text(json.dumps({"frame": (crop / 255).tolist()}))))
    assert risk(standard(text(encode(crop[..., 0], ".pgm", cv2.IMWRITE_PXM_BINARY, 0).decode())))


def test_a_binary_string_in_ros1(crop):
    data = len(crop.tobytes()).to_bytes(4, "little") + crop.tobytes()
    assert risk(Message(Topic("/x", "std_msgs/String", "ros1"), data, 0))
    data = ROS1.serialize_ros1(text("A line of a log.\n" * 99, ROS1), "std_msgs/msg/String")
    assert not risk(Message(Topic("/x", "std_msgs/String", "ros1"), bytes(data), 0))


def scan_of(random, beams):
    """Walls at several distances, with noise and with beams that find nothing."""
    angles = np.linspace(0, 2 * np.pi, beams)
    room = 4 / np.maximum(np.abs(np.sin(angles)), np.abs(np.cos(angles)))
    things = random.uniform(0.2, 1, 40).repeat(-(-beams // 40))[:beams] ** random.integers(2)
    ranges = room * things + random.normal(0, random.choice([0, 0.01]), beams)
    return np.where(random.random(beams) < random.choice([0, 0.05]), np.inf, ranges).astype("f4")


@given(st.integers(0, 999), st.sampled_from([360, 1081, 2048, 3600, 10000]))
def test_scans_need_no_flag(seed, beams):
    ranges = scan_of(np.random.default_rng(seed), beams)
    scan = ROS2.types["sensor_msgs/msg/LaserScan"](header(), *[0.0] * 7, ranges, ranges)
    assert not risk(standard(scan)) and not risk(array(ranges))
    assert not risk(standard(text(json.dumps(ranges.round(3).tolist()))))


@pytest.mark.parametrize("side", [6, 15, 40, 200])
def test_covariances_need_no_flag(side):
    steps = np.arange(side)
    covariance = np.exp(-np.abs(steps - steps[:, None]) / 9).ravel()
    assert not risk(array(covariance, "float64"))
    definition = f"Part[] tracks\n{PART}float64[{side * side}] covariance\n"
    assert not risk(custom(definition, lambda track: [[track(covariance)] * 30]))


def test_tables_and_signals_need_no_flag():
    random = np.random.default_rng(0)
    assert not risk(array(random.normal(size=(900, 7)).cumsum(axis=0) + np.arange(7) * 99))
    assert not risk(array(np.sin(np.arange(8000) / 20)))
    assert not risk(array(random.random(4000)))


def test_ordinary_text_needs_no_flag():
    random = np.random.default_rng(0)
    objects = [{"id": random.bytes(16).hex(), "at": random.random(3).tolist()} for _ in range(99)]
    for words in (
        (ROOT / "LICENSE").read_text(),
        (ROOT / "package.xml").read_text() * 9,
        json.dumps(objects, separators=(",", ":")),
        "\x1b[32mStraße frei. 前方畅通。\x1b[0m\n" * 99,
        "\n".join(f"/vehicle/sensors/camera_{number}/image_raw" for number in range(99)),
        "\n".join(f"{n},{random.integers(99)},{random.random():.3f}" for n in range(9999)),
        "x" * 99999,
        "abcdefghij" * 9999,
    ):
        assert not risk(standard(text(words))), words[:40]


def test_the_run_stops_and_names_the_topic(job, crop, tmp_path):
    source = write_bag(tmp_path / "in", [("/x", (KIND, "float32[] values\n", array(crop).data))])
    with pytest.raises(MfnError, match=r"/x \(holds an array.*--drop-topic"):
        clean(job, source, tmp_path / "out")
