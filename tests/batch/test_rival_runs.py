"""Several runs that write one output at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mfn_pipeline.atomic_output import staged, sweep
from mfn_pipeline.errors import MfnError
from mfn_pipeline.io import manifest
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.job import Job
from support import LAWN, encode


def test_the_loser_leaves_the_winners_output_and_manifest(pipeline, street, tmp_path):
    output = tmp_path / "out.png"
    for name, frame in (("slow.png", street[LAWN]), ("quick.png", street[LAWN][::-1])):
        (tmp_path / name).write_bytes(encode(frame, ".png"))

    def overtake(done, total):
        if not output.exists():
            clean(Job(pipeline, provenance=True), tmp_path / "quick.png", output)

    with pytest.raises(MfnError, match="never overwritten"):
        clean(Job(pipeline, on_progress=overtake, provenance=True), tmp_path / "slow.png", output)
    record = manifest.read(output)
    assert record["input"]["name"] == "quick.png" and manifest.describes(record, output)
    assert [path.name for path in (tmp_path / "out.png.provenance").iterdir()] == ["quick.png"]
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("replace", [False, True])
def test_an_output_and_its_manifest_always_come_from_one_run(tmp_path, replace):
    def run(output, name, ready):
        record = output.with_suffix(".json")
        try:
            with staged(output, replace, [output, record] if replace else [record]) as draft:
                draft.mkdir()
                for path in (draft / "file", draft.with_suffix(".json")):
                    path.write_text(name)
                ready.wait(30)
        except MfnError:
            return None
        return name

    with ThreadPoolExecutor(4) as pool:
        for output in (tmp_path / str(number) for number in range(20)):
            ready = threading.Barrier(4)
            winners = set(pool.map(run, [output] * 4, "abcd", [ready] * 4)) - {None}
            assert len(winners) == (4 if replace else 1)
            assert (output / "file").read_text() == output.with_suffix(".json").read_text()
    assert not list(tmp_path.glob(".*"))


def test_a_sweep_takes_a_dead_runs_work_and_spares_a_live_ones(tmp_path):
    with staged(tmp_path / "out") as draft:
        draft.write_text("half")
        dead = draft.parent.with_name(draft.parent.name.replace(".partial", "x.partial"))
        dead.mkdir()
        sweep(tmp_path / "out")
        assert not dead.exists()
    assert (tmp_path / "out").read_text() == "half"
