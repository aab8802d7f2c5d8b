import pytest

pytest.importorskip("distributed", reason="crowdbp[cluster] is not installed")

from tests.cluster.loopback import Loopback


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with Loopback(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    """A scheduler and three nodes, in which a test must leave nothing behind."""
    running.resize(3)
    yield running
    running.wait_until_empty()
