import pytest

from mfn_node.local import private_peer


@pytest.fixture
def peer():
    with private_peer() as node:
        yield node
