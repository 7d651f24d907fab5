import pytest

from mfn_node.local import private_peer


@pytest.fixture
def peer():
    with private_peer() as node:
        yield node


@pytest.fixture
def loaded(pipeline, monkeypatch):
    """The session's pipeline, which a node in this process takes in place of loading its own."""
    monkeypatch.setattr("mfn_node.node.Pipeline", lambda *_, **__: pipeline)
    before = pipeline.settings
    yield pipeline
    pipeline.retune(before.margin, before.aura)
