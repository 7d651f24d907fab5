"""Nothing leaves the machine: every socket call of the whole process tree is traced."""

import pytest

from audits import write_video
from support import addresses_reached, needs_strace


@needs_strace
@pytest.mark.parametrize(
    "arguments", [["clean", "in.mkv", "out.mp4"], ["demo", "--live"]], ids=["clean", "node"]
)
def test_no_connection_or_look_up_beyond_loopback(clip, tmp_path, arguments):
    write_video(tmp_path / "in.mkv", clip[:3])
    expected = {"127.0.0.1"} if "--live" in arguments else set()
    assert addresses_reached(arguments, tmp_path) == expected
    assert not list((tmp_path / "home").glob("intel*"))
