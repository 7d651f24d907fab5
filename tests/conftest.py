import os
import signal

import pytest
from hypothesis import settings

from mfn_pipeline.camera import loop
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.io.job import Job
from mfn_pipeline.samples import CLIP, read_frames
from mfn_pipeline.settings import Settings
from support import Faulty, Remembered

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# The test processes fill the cores, where PyTorch's threads would spin and wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
# The model hub's client fails at once with a timeout of over 24 days, which stands for "none".
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"
# A shell ignores Ctrl-C in what it starts in the background, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Ours is moved aside; the model hub's stays where it is."""
    from huggingface_hub import constants

    os.environ["HF_HOME"] = constants.HF_HOME
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def usual_heap(monkeypatch):
    """One test's large frame would otherwise slow the allocations of all that follow it."""
    monkeypatch.setattr("mfn_pipeline.io.job.map_large_blocks", lambda: None)


@pytest.fixture(scope="session")
def clip():
    frames = read_frames(CLIP)
    for frame in frames:
        frame.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def street(clip):
    return clip[0]


@pytest.fixture(scope="session")
def pipeline():
    shared = Pipeline(Settings(engine="openvino"))
    for stage in (shared.detector, shared.filler):
        stage.engine = Remembered(stage.engine)
    return shared


@pytest.fixture
def job(pipeline):
    return Job(pipeline)


@pytest.fixture
def break_stage(pipeline, monkeypatch):
    """Put a fault between a stage and its real engine."""

    def install(stage, fault):
        owner = getattr(pipeline, stage)
        faulty = Faulty(owner.engine, fault)
        monkeypatch.setattr(owner, "engine", faulty)
        return faulty

    return install


@pytest.fixture
def lenses(monkeypatch):
    """The lens of each frame that reaches the motion stage."""
    seen, estimate = [], loop.estimate_motion

    def spy(state, previous):
        seen.append(state.frame.lens)
        estimate(state, previous)

    monkeypatch.setattr(loop, "estimate_motion", spy)
    return seen


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the two test processes, one takes all that starts a node and one all that uses `accurate`.

    Nodes then never hear each other, and that detector is exported once. The training tests share
    their labels, and as one large group they start early. Other files stay whole.
    """
    groups = dict.fromkeys(("node", "test_cli.py", "test_install.py", "test_offline_use.py"), "ros")
    groups |= dict.fromkeys(("audit", "test_engines.py", "test_docs.py"), "accurate")
    groups["training"] = "training"
    for item in items:
        group = groups.get(item.path.parent.name) or groups.get(item.path.name, item.path.stem)
        item.add_marker(pytest.mark.xdist_group(group))
