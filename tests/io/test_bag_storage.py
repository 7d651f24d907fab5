import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from ruamel.yaml import YAML

from bags import ROS1, ROS2, compressed, image, pixels, read_bag, text, write_bag, write_ros1_bag
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.clean import clean
from support import PERSON, assert_cleaned, decode, encode

CUSTOM = ("acme/msg/Odd", "float64 x\n", b"\0\1\0\0" + bytes(range(9)))
each_storage = pytest.mark.parametrize("storage", ["sqlite3", "mcap"])


def drive(street):
    jpeg = compressed(encode(street, ".jpg"))
    return [
        ("/cam", image(street)),
        ("/odd", CUSTOM),
        ("/side/compressed", jpeg),
        ("/log", text("hi")),
    ]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def metadata(bag):
    return YAML(typ="safe").load(bag / "metadata.yaml")["rosbag2_bagfile_information"]


def assert_whole(before, after, street):
    assert [(topic, time, ext) for topic, time, _, ext in after] == [
        (m[0], m[1], m[3]) for m in before
    ]
    for (topic, _, old, _), (_, _, new, _) in zip(before, after, strict=True):
        if topic == "/cam":
            assert_cleaned(street, pixels(new))
        elif topic == "/side/compressed":
            assert_cleaned(
                street, decode(ROS2.deserialize_cdr(new, "sensor_msgs/msg/CompressedImage").data), 3
            )
        else:
            assert new == old


@each_storage
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_a_bag_comes_through_whole(job, street, tmp_path, storage, compression):
    source = write_bag(tmp_path / "x.bag", drive(street) * 2, storage, compression)
    untouched = snapshot(source)
    clean(job, source, tmp_path / "out")
    assert_whole(read_bag(source), read_bag(tmp_path / "out"), street)
    assert snapshot(source) == untouched
    assert sorted(p.name for p in tmp_path.iterdir()) == ["out", "out.manifest.json", "x.bag"]
    assert {p.name for p in (tmp_path / "out").iterdir()} == {p.name for p in source.iterdir()}
    written = metadata(tmp_path / "out")
    assert (written["version"], written["storage_identifier"]) == (8, storage)
    assert (
        "reliability: 2"
        in written["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"]
    )


@each_storage
def test_a_bare_file(job, street, tmp_path, storage):
    source = next(write_bag(tmp_path / "in", drive(street), storage).glob("in.*"))
    source = source.rename(tmp_path / f"50% #1?{source.suffix}")
    clean(job, source, tmp_path / f"out{source.suffix}")
    before = read_bag(source.rename(tmp_path / f"in{source.suffix}"))
    assert_whole(before, read_bag(tmp_path / f"out{source.suffix}"), street)


@each_storage
def test_split_files_with_no_metadata_keep_their_order(job, tmp_path, storage):
    (tmp_path / "in").mkdir()
    for number in (10, 2):
        part = next(
            write_bag(tmp_path / f"p_{number}", [("/log", text(str(number)))], storage).glob("p_*")
        )
        part.rename(tmp_path / "in" / part.name)
    (tmp_path / "in/preview.jpg").touch()
    clean(job, tmp_path / "in", tmp_path / "out")
    assert [name.split(".")[0] for name in metadata(tmp_path / "out")["relative_file_paths"]] == [
        "p_2",
        "p_10",
    ]
    assert len(read_bag(tmp_path / "out")) == 2
    assert "preview.jpg" in job.report.notes[0] and not (tmp_path / "out/preview.jpg").exists()


def test_humbles_schema_and_metadata_whose_qos_differs(job, street, tmp_path):
    source = write_bag(tmp_path / "in", drive(street))
    before = read_bag(source)
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;"
            "ALTER TABLE topics DROP type_description_hash;"
            "UPDATE topics SET offered_qos_profiles = ''"
        )
    clean(job, source, tmp_path / "out")
    assert_whole(before, read_bag(tmp_path / "out"), street)


def test_messages_left_in_a_write_ahead_log_are_read(job, tmp_path):
    source = write_bag(tmp_path / "live", [("/log", text("a"))])
    with closing(sqlite3.connect(source / "live.db3")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL;"
            "INSERT INTO messages SELECT 2, topic_id, 5, data FROM messages"
        )
        crashed = shutil.copytree(source, tmp_path / "in", ignore=shutil.ignore_patterns("*.yaml"))
    untouched = snapshot(crashed)
    clean(job, crashed, tmp_path / "out")
    assert len(read_bag(tmp_path / "out")) == 2 and snapshot(crashed) == untouched


def test_mcap_keeps_publish_times_order_and_text_attachments(job, street, tmp_path):
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schema = writer.register_schema("sensor_msgs/msg/Image", "", b"")
        channel = writer.register_channel("/cam", "cdr", schema, {"lens": "wide"})
        data = bytes(ROS2.serialize_cdr(image(street), "sensor_msgs/msg/Image"))
        writer.add_message(channel, 9, data, 7, 1)
        writer.add_message(channel, 5, data, 3, 2)
        writer.add_attachment(1, 2, "calibration.yaml", "text/yaml", b"k: 1\n" * 999)
        writer.add_metadata("vehicle", {"id": "7"})
        writer.finish()
    clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")
    with (tmp_path / "out.mcap").open("rb") as file:
        reader = make_reader(file)
        found = list(reader.iter_messages(log_time_order=False))
        assert [(m.log_time, m.publish_time, m.sequence) for *_, m in found] == [
            (9, 7, 1),
            (5, 3, 2),
        ]
        assert found[0][1].metadata["lens"] == "wide"
        assert [a.data for a in reader.iter_attachments()] == [b"k: 1\n" * 999]
        assert {"id": "7"} in [record.metadata for record in reader.iter_metadata()]
        assert reader.get_summary().chunk_indexes[0].compression == "zstd"


@pytest.mark.parametrize("compression", [None, "LZ4", "BZ2"])
def test_a_ros1_bag(job, street, tmp_path, compression):
    messages = [("/cam", image(street, store=ROS1)), ("/log", text("hi", ROS1))]
    source = write_ros1_bag(tmp_path / "in.bag", messages, compression)
    job.provenance = True
    clean(job, source, tmp_path / "out.bag")
    before, after = read_bag(source), {m[0]: m for m in read_bag(tmp_path / "out.bag")}
    assert after["/log"] == before[1]
    assert_cleaned(street, pixels(after["/cam"][2], ros1=True))
    assert pixels(after["/cam/provenance"][2], ros1=True)[PERSON].all()


@pytest.mark.parametrize("suffix", [".db3", ".mcap", ".bag"])
@pytest.mark.parametrize(("share", "zeros"), [(0.45, False), (0.97, False), (0.72, True)])
def test_a_cut_recording_is_cleaned_up_to_the_cut(job, street, tmp_path, suffix, share, zeros):
    if suffix == ".bag":
        source = write_ros1_bag(tmp_path / "in.bag", [("/cam", image(street, store=ROS1))] * 10)
    else:
        storage = "mcap" if suffix == ".mcap" else "sqlite3"
        source = write_bag(tmp_path / "in", [("/cam", image(street))] * 10, storage) / f"in{suffix}"
    whole = source.read_bytes()
    source.write_bytes(whole[: int(len(whole) * share)].ljust(len(whole) * zeros, b"\0"))
    clean(job, source, tmp_path / f"out{suffix}")
    after = read_bag(tmp_path / f"out{suffix}")
    # SQLite can keep the start of a row on a page that was added later, past the cut.
    assert 0 <= int(10 * share) - len(after) <= (2 if suffix == ".db3" else 0)
    assert_cleaned(street, pixels(after[-1][2], suffix == ".bag"))
    assert f"cut short: {len(after)} messages" in job.report.notes[0]


def test_damage_inside_a_finished_file_is_an_error(job, tmp_path):
    noise = np.random.default_rng(0).bytes(500)
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        writer.add_message(writer.register_channel("/x", "cdr", 0), 1, noise, 1)
        writer.finish()
    whole = (tmp_path / "in.mcap").read_bytes()
    (tmp_path / "in.mcap").write_bytes(whole.replace(noise[99:109], bytes(10)))
    with pytest.raises(MfnError, match=r"in\.mcap is damaged"):
        clean(job, tmp_path / "in.mcap", tmp_path / "out.mcap")


def test_a_missing_split_file_is_an_error(job, tmp_path):
    source = write_bag(tmp_path / "in", [("/log", text("a"))])
    (source / "in.db3").unlink()
    with pytest.raises(MfnError, match=r"in\.db3, which is missing"):
        clean(job, source, tmp_path / "out")


@pytest.mark.parametrize("writer", ["sqlite_storage.SqliteWriter", "mcap_storage.McapWriter"])
def test_a_writer_that_loses_messages_is_caught(job, tmp_path, monkeypatch, writer):
    source = write_bag(
        tmp_path / "in", [("/log", text("a"))], "mcap" if "mcap" in writer else "sqlite3"
    )
    monkeypatch.setattr(f"mfn_pipeline.io.bags.{writer}.write", lambda *_: None)
    with pytest.raises(MfnError, match="0 messages on /log, not 1"):
        clean(job, source, tmp_path / "out")
    assert not (tmp_path / "out").exists()
