"""Video topics and Foxglove's images in bags, cleaned and audited."""

import sys
from dataclasses import replace

import foxglove
import numpy as np
import pytest
from foxglove import messages as schemas
from google.protobuf import descriptor_pb2, message_factory
from mcap.reader import make_reader
from mcap.writer import Writer
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from audits import examined
from bags import compressed, read_bag, text, write_bag
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.encodings.video_frame import editable
from mfn_pipeline.io.read import frames_of
from mfn_pipeline.io.report import Report
from packets import CAMERA_DEFINITIONS, bgr, decode_packets, encode_packets
from support import PERSON, assert_cleaned, decode, encode

VIDEO, PACKET = "foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
STORE, STORE1 = get_typestore(Stores.ROS2_JAZZY), get_typestore(Stores.ROS1_NOETIC)
for kind, definition in CAMERA_DEFINITIONS.items():
    STORE.register(get_types_from_msg(definition, kind))
    STORE1.register(get_types_from_msg(definition, kind))


def stamp(number):
    return STORE.types["builtin_interfaces/msg/Time"](7, number * 40_000_000)


def video(kind, codec, packet):
    data, number, is_keyframe = np.frombuffer(packet[0], np.uint8), *packet[1:]
    if kind == VIDEO:
        return STORE.types[kind](stamp(number), "front", data, codec)
    header = STORE.types["std_msgs/msg/Header"](stamp(number), "front")
    label = {"h264": "h264_nvenc", "h265": "hevc;yuv420p;bgr8;bgr8"}[codec]
    return STORE.types[kind](header, 768, 576, label, number, int(is_keyframe), False, data)


def recorded(message, defined=True):
    kind = message.__msgtype__
    definition = STORE.generate_msgdef(kind, ros_version=2)[0] if defined else ""
    return kind, definition, STORE.serialize_cdr(message, kind)


def contents(bag, topic, kind):
    return [STORE.deserialize_cdr(m[2], kind) for m in read_bag(bag) if m[0] == topic]


def but_data(messages):
    return [replace(message, data=None) for message in messages]


@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.parametrize("kind", [VIDEO, PACKET])
def test_a_video_topic_keeps_all_but_its_people(job, clip, tmp_path, kind, codec):
    packets = encode_packets(clip[:3], codec, gop=2)
    sent, job.provenance = [video(kind, codec, packet) for packet in packets], True
    # One bag of each type is like Humble's, which hold no definitions.
    records = [r for m in sent for r in (("/cam", recorded(m, codec == "h264")), ("/a", text("a")))]
    clean(job, write_bag(tmp_path / "in", records), tmp_path / "out")
    after = contents(tmp_path / "out", "/cam", kind)
    assert but_data(after) == but_data(sent)
    places = [m[:2] for m in read_bag(tmp_path / "out") if m[0] != "/cam/provenance"]
    assert places == [m[:2] for m in read_bag(tmp_path / "in")]
    frames = decode_packets([message.data for message in after], codec)
    assert [frame.key_frame for frame in frames] == [True, False, True]
    assert_cleaned(clip[0], bgr(frames[0]), 5)
    masks = contents(tmp_path / "out", "/cam/provenance", "sensor_msgs/msg/Image")
    assert [mask.header.stamp for mask in masks] == [stamp(number) for number in range(3)]
    assert masks[0].data.reshape(576, 768)[PERSON].all()


def test_an_audits_entry_names_the_same_frame_among_b_frames(job, clip, tmp_path):
    frames = [frame[300:428, :256] for frame in clip[:7]]
    packets = encode_packets(frames, "h264", 7, b_frames=2)
    write_bag(tmp_path / "in", [("/cam", recorded(video(PACKET, "h264", p))) for p in packets])
    clean(job, tmp_path / "in", tmp_path / "out")
    audited = examined(job.pipeline, tmp_path / "out", reveals=True).worst
    named = {item.sighting.address["frame"]: item.sighting.time for item in audited}
    raw = {frame.name: frame.open()[1] for frame in frames_of(tmp_path / "in", Report())}
    assert len(named) == 7 and named == raw


def test_b_frames_come_out_in_display_order_with_their_own_stamps(job, clip, tmp_path):
    packets = encode_packets([frame[300:428, :256] for frame in clip[:7]], "h264", 7, b_frames=2)
    assert [packet[1] for packet in packets] != list(range(7))
    records = [("/cam", recorded(video(PACKET, "h264", packet))) for packet in packets]
    clean(job, write_bag(tmp_path / "in", records, "mcap"), tmp_path / "out")
    after = contents(tmp_path / "out", "/cam", PACKET)
    assert [(m.pts, m.header.stamp) for m in after] == [(n, stamp(n)) for n in range(7)]
    assert [m[1] for m in read_bag(tmp_path / "out")] == [m[1] for m in read_bag(tmp_path / "in")]
    assert len(decode_packets([message.data for message in after], "h264")) == 7


def test_a_stream_runs_on_through_the_files_of_a_split_bag(job, clip, tmp_path):
    packets = encode_packets([frame[300:428, :256] for frame in clip[:6]], "h265", 6, b_frames=2)
    (tmp_path / "in").mkdir()
    for part in range(3):
        with (tmp_path / f"in/in_{part}.mcap").open("wb") as file:
            writer = Writer(file)
            writer.start("ros2")
            for index, packet in list(enumerate(packets))[3 * part : 3 * part + 3]:
                kind, definition, data = recorded(video(VIDEO, "h265", packet))
                schema = writer.register_schema(kind, "ros2msg", definition.encode())
                writer.add_message(writer.register_channel("/cam", "cdr", schema), index, data, 0)
            writer.finish()
    clean(job, tmp_path / "in", tmp_path / "out")
    after = [
        STORE.deserialize_cdr(data, VIDEO)
        for file in sorted((tmp_path / "out").glob("*.mcap"))
        for _, data in read_mcap(file)
    ]
    assert len(decode_packets([message.data for message in after], "h265")) == 6


def test_a_fault_withholds_a_keyframe_and_the_rest_still_plays(job, break_stage, clip, tmp_path):
    """Also, H.264 in a `CompressedImage`, as Isaac ROS writes it."""
    faulty = break_stage("detector", "exception")
    job.on_progress = lambda *_: setattr(faulty, "on", False)
    records = [("/cam", compressed(p[0], "h264")) for p in encode_packets(clip[:3], "h264")]
    clean(job, write_bag(tmp_path / "in", records), tmp_path / "out")
    after = contents(tmp_path / "out", "/cam", "sensor_msgs/msg/CompressedImage")
    assert job.report.withheld.total() == 1
    assert [f.key_frame for f in decode_packets([m.data for m in after], "h264")] == [True, False]


def test_an_audit_sees_into_video_and_counts_what_precedes_a_keyframe(pipeline, clip, tmp_path):
    packets = encode_packets([clip[0]] * 4, "h265", 2, b_frames=1)[1:]
    records = [("/cam", recorded(video(VIDEO, "h265", packet))) for packet in packets]
    result = examined(pipeline, write_bag(tmp_path / "in", records))
    (track,) = result.tracks.values()
    assert [sighting.time for sighting in track.sightings] == [7.08, 7.12]
    assert [gap["why"] for gap in result.gaps] == ["it precedes the first keyframe"]


def test_video_that_cannot_be_cleaned_needs_a_decision(job, clip, tmp_path):
    packets = encode_packets([clip[0][:64, :64]] * 2, "h264")
    kind, definition, data = recorded(video(VIDEO, "h264", packets[0]))
    records = {
        "/late": recorded(video(PACKET, "h264", packets[1])),
        "/forked": (kind, "uint8[] thumbnail\n" + definition, data),
    }
    with pytest.raises(
        MfnError, match=r"/late \(the video has no keyframe.*/forked .*other fields"
    ):
        clean(job, write_bag(tmp_path / "in", records.items()), tmp_path / "out")
    vp9 = recorded(video(VIDEO, "vp9", (b"\x82\x49\x83\x42" * 9, 0, True)))
    with pytest.raises(MfnError, match=r"/vp9 \(the 'vp9' data is not H.264"):
        clean(job, write_bag(tmp_path / "vp9", [("/vp9", vp9)]), tmp_path / "out")


@pytest.mark.parametrize("store", [STORE, STORE1], ids=["ros2", "ros1"])
def test_foxglove_images_as_ros_messages(job, street, tmp_path, store):
    jpeg, job.provenance = np.frombuffer(encode(street, ".jpg"), np.uint8), True
    sent = [
        store.types["foxglove_msgs/msg/CompressedImage"](stamp(1), "a", jpeg, "jpeg"),
        store.types["foxglove_msgs/msg/RawImage"](
            stamp(2), "b", 768, 576, "bgr8", 768 * 3, street.ravel()
        ),
    ]
    source, output = (tmp_path / (name + ".bag" * (store is STORE1)) for name in ("in", "out"))
    if store is STORE:
        write_bag(source, [(f"/{m.frame_id}", recorded(m)) for m in sent], "mcap")
    else:
        with rosbag1.Writer(source) as writer:
            for index, m in enumerate(sent):
                topic = writer.add_connection(f"/{m.frame_id}", m.__msgtype__, typestore=store)
                writer.write(topic, index, store.serialize_ros1(m, m.__msgtype__))
    clean(job, source, output)
    load = store.deserialize_cdr if store is STORE else store.deserialize_ros1
    data = {message[0]: message[2] for message in read_bag(output)}
    after = [load(data[f"/{m.frame_id}"], m.__msgtype__) for m in sent]
    assert [(m.frame_id, m.timestamp.nanosec) for m in after] == [("a", 4e7), ("b", 8e7)]
    assert_cleaned(street, decode(after[0].data), 3)
    assert_cleaned(street, after[1].data.reshape(street.shape))
    assert load(data["/b/provenance"], "sensor_msgs/msg/Image").header.frame_id == "b"


def read_mcap(path):
    """(topic, message) in stored order. Protobuf is decoded by the schema in the file."""
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            if schema.encoding != "protobuf":
                yield channel.topic, message.data
                continue
            files = descriptor_pb2.FileDescriptorSet.FromString(schema.data).file
            kind = message_factory.GetMessages(files)[schema.name]
            yield channel.topic, kind.FromString(message.data)


def test_what_foxgloves_own_sdk_records(job, pipeline, street, tmp_path):
    common = {"timestamp": schemas.Timestamp(7, 8), "frame_id": "front"}
    packet, job.provenance = encode_packets([street], "h264")[0][0], True
    size = {"width": 768, "height": 576, "step": 768 * 3}
    with foxglove.open_mcap(tmp_path / "in.mcap"):
        foxglove.log(
            "/raw", schemas.RawImage(**common, **size, encoding="bgr8", data=street.tobytes())
        )
        foxglove.log(
            "/png", schemas.CompressedImage(**common, format="png", data=encode(street, ".png"))
        )
        foxglove.log("/video", schemas.CompressedVideo(**common, format="h264", data=packet))
    clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")
    before, after = (dict(read_mcap(tmp_path / name)) for name in ("in.mcap", "out.mcap"))
    assert_cleaned(street, np.frombuffer(after["/raw"].data, np.uint8).reshape(street.shape))
    assert_cleaned(street, decode(after["/png"].data))
    assert_cleaned(street, bgr(decode_packets([after["/video"].data], "h264")[0]), 5)
    for topic, message in before.items():
        message.data = after[topic].data
        assert message.SerializeToString() == after[topic].SerializeToString()
    mask = STORE.deserialize_cdr(after["/video/provenance"], "sensor_msgs/msg/Image")
    assert (mask.header.stamp.nanosec, mask.header.frame_id) == (8, "front")
    result = examined(pipeline, tmp_path / "in.mcap")
    assert [len(track.sightings) for track in result.tracks.values()] == [1] * 3 and not result.gaps


def test_a_protobuf_field_outside_the_schema_is_not_passed_on(job, street, tmp_path):
    schema = schemas.CompressedImage.get_schema()
    data = schemas.CompressedImage(format="png", data=encode(street[:64, :64], ".png")).encode()
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        known = writer.register_schema(schema.name, schema.encoding, schema.data)
        channel = writer.register_channel("/cam", "protobuf", known)
        writer.add_message(channel, 1, data + b"\x7a\x06secret", 1)
        writer.add_message(channel, 2, data, 2)
        writer.finish()
    clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")
    ((_, message),) = read_mcap(tmp_path / "out.mcap")
    assert b"secret" not in message.SerializeToString() and job.report.withheld.total() == 1


@pytest.mark.parametrize("in_bag", [True, False])
def test_a_waiting_frame_lets_go_of_the_decoders_pixels(job, clip, monkeypatch, tmp_path, in_bag):
    packets = encode_packets([frame[300:428, :256] for frame in clip[:6]], "h264", 6)
    source, output = tmp_path / "in.h264", tmp_path / "out.mp4"
    source.write_bytes(b"".join(packet[0] for packet in packets))
    if in_bag:
        records = [("/cam", recorded(video(PACKET, "h264", packet))) for packet in packets]
        source, output = write_bag(tmp_path / "in", records), tmp_path / "out"
    opened, references = [object()], []

    def noting(decoded):
        opened.append(decoded)
        return editable(decoded)

    for module in ("codec", "video.reader"):
        monkeypatch.setattr(f"mfn_pipeline.io.{module}.editable", noting)
    job.on_progress = lambda done, total: references.append([sys.getrefcount(x) for x in opened])
    clean(job, source, output)
    # When the first frame is finished, the others all wait. The newest is still in hand.
    unused, *waiting, _ = references[0]
    assert waiting == [unused] * 5
