"""What other recorders and middlewares write, and what other readers need."""

import struct
import subprocess

import lz4.frame
import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import Writer

from bags import ROS1, ROS2, cloud, image, pixels, read_bag, text, write_bag, write_ros1_bag
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.io.bags import wire, xcdr2
from mfn_pipeline.io.bags.records import Message, Topic
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.messages import IMAGE
from support import PERSON, assert_cleaned

SYSTEM_PYTHON = "/usr/bin/python3"


def write_mcap(path, profile, messages):
    """`messages` are (topic, type, definition, bytes)."""
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(profile)
        for topic, kind, definition, data in messages:
            schema = writer.register_schema(kind, f"{profile}msg", definition.encode())
            encoding, facts = ("ros1", {"md5sum": "0"}) if profile == "ros1" else ("cdr", {})
            writer.add_message(writer.register_channel(topic, encoding, schema, facts), 1, data, 1)
        writer.finish()
    return path


def read_mcap(path):
    with path.open("rb") as file:
        return {
            c.topic: (s.name, c.metadata, m.data) for s, c, m in make_reader(file).iter_messages()
        }


def test_ros1_messages_in_mcap(job, street, tmp_path):
    messages = []
    for topic, content in (("/cam", image(street, store=ROS1)), ("/log", text("hi " * 999, ROS1))):
        kind = content.__msgtype__
        data = bytes(ROS1.serialize_ros1(content, kind))
        messages.append((topic, kind.replace("/msg", ""), ROS1.generate_msgdef(kind)[0], data))
    source, job.provenance = write_mcap(tmp_path / "in.mcap", "ros1", messages), True
    clean(job, source, tmp_path / "out.mcap")
    before, after = read_mcap(source), read_mcap(tmp_path / "out.mcap")
    assert after["/log"] == before["/log"] and after["/cam"][:2] == before["/cam"][:2]
    assert_cleaned(street, pixels(after["/cam"][2], ros1=True))
    name, facts, mask = after["/cam/provenance"]
    assert (name, facts) == ("sensor_msgs/Image", {"md5sum": "060021388200f6f0f447d0fcd9c64743"})
    assert pixels(mask, ros1=True)[PERSON].all()


def xcdr2_image(frame, identifier):
    """By the XTypes specification. Identifiers 8 and 9 put a length before each struct."""
    order = "<" if identifier % 2 else ">"

    def words(*values):
        return struct.pack(f"{order}{len(values)}I", *values)

    def delimited(body):
        return words(len(body)) + body if identifier >= 8 else body

    header = delimited(delimited(words(12, 34)) + words(7) + b"camera\0") + b"\0"
    fields = words(*frame.shape[:2], 5) + b"bgr8\0" + bytes(3) + words(frame[0].size, frame.size)
    return bytes([0, identifier, 0, 0]) + delimited(header + fields + frame.tobytes())


@pytest.mark.parametrize("identifier", [6, 7, 8, 9])
def test_xcdr2_is_read_and_written_as_it_was(street, identifier):
    message = Message(Topic("/cam", IMAGE, "cdr"), xcdr2_image(street[:9, :7], identifier), 0)
    content = wire.load(message)
    assert np.array_equal(pixels(ROS2.serialize_cdr(content, IMAGE)), street[:9, :7])
    assert wire.dump(content, message.topic, message.data) == message.data
    for damaged in (message.data[:-1], message.data[:30], message.data + bytes(8)):
        with pytest.raises(FrameError):
            wire.load(message._replace(data=damaged))


def test_xcdr2_aligns_doubles_to_four_bytes():
    data = b"\0\7\0\0" + struct.pack("<III4s2d", 1, 2, 4, b"abc", 20.5, 0.25)
    padded = b"\0\7\0\0" + struct.pack("<III8s2d", 1, 2, 8, b"abcdefg", 20.5, 0.25)
    for serialised in (data, padded):
        topic = Topic("/t", "sensor_msgs/msg/Temperature", "cdr")
        assert wire.load(Message(topic, serialised, 0)).variance == 0.25


@pytest.mark.parametrize("lengths", [False, True])
def test_an_xcdr2_bag(job, street, tmp_path, lengths):
    """ROS's generated code leaves out the length that the standard puts before a list."""

    def lidar(topic, *names):
        kind = "sensor_msgs/msg/PointCloud2"
        plain = bytes(ROS2.serialize_cdr(cloud(*names), kind))
        data = xcdr2.from_cdr(plain, kind, ROS2.fielddefs, 7) if lengths else b"\0\7" + plain[2:]
        return topic, kind, "", data

    messages = [("/cam", IMAGE, "", xcdr2_image(street, 7)), lidar("/lidar", "x", "y", "z")]
    source = write_mcap(tmp_path / "in.mcap", "ros2", [*messages, lidar("/rgb", "x", "rgb")])
    with pytest.raises(MfnError, match=r"cleaned: /rgb \(a coloured point cloud\)\. "):
        clean(job, source, tmp_path / "out.mcap")
    job.drop_topics = frozenset({"/rgb"})
    clean(job, source, tmp_path / "out.mcap")
    after = read_mcap(tmp_path / "out.mcap")
    assert after["/lidar"][2] == messages[1][3] and after["/cam"][2][:2] == b"\0\7"
    assert_cleaned(street, pixels(b"\0\1" + after["/cam"][2][2:]))


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("removed", [False, True])
def test_a_zstd_bag_that_was_unpacked(job, tmp_path, storage, removed):
    source = write_bag(tmp_path / "in", [("/log", text("hi"))] * 3, storage, "FILE")
    before, packed = read_bag(source), next(source.glob("*.zstd"))
    with zstandard.open(packed) as file:
        packed.with_suffix("").write_bytes(file.read())
    if removed:
        packed.unlink()
    clean(job, source, tmp_path / "out")
    assert read_bag(tmp_path / "out") == before


@pytest.fixture
def lz4_bag(job, tmp_path):
    messages = [("/log", text(f"Line {number}. " * 9999, ROS1)) for number in range(30)]
    clean(job, write_ros1_bag(tmp_path / "in.bag", messages, "LZ4"), tmp_path / "out.bag")
    return tmp_path / "out.bag"


def test_lz4_frames_are_of_the_kind_that_ros1_reads(lz4_bag):
    data = lz4_bag.read_bytes()
    frame = lz4.frame.get_frame_info(data[data.index(b"\x04\x22\x4d\x18") :])
    assert frame["content_checksum"] and not frame["block_linked"] and not frame["content_size"]


def test_ros1_itself_reads_our_lz4(lz4_bag):
    if subprocess.run(["env", SYSTEM_PYTHON, "-c", "import rosbag, roslz4"]).returncode:
        pytest.skip("needs Debian's python3-rosbag and python3-roslz4")
    code = "import rosbag, sys; print([m.data[:7] for _, m, _ in rosbag.Bag(sys.argv[1])][-1])"
    assert subprocess.check_output([SYSTEM_PYTHON, "-c", code, lz4_bag]) == b"Line 29\n"
