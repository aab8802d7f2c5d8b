import asyncio
from types import SimpleNamespace

import pytest
from distributed.threadpoolexecutor import ThreadPoolExecutor

from crowdbp.cluster.node import Node
from crowdbp.cluster.wire import Address, NodeLost, Parcel, ask


def call(method):
    return asyncio.run(ask(SimpleNamespace(run=method), Address("node", "key"), "run"))


def test_a_closing_node_counts_as_lost():
    threads = ThreadPoolExecutor(1)
    threads.shutdown()
    with pytest.raises(NodeLost):
        call(lambda: threads.submit(print))


def fail(node, kind):
    raise kind("in the job")


@pytest.mark.parametrize("kind", [RuntimeError, OSError])
def test_a_jobs_own_failure_is_passed_on(kind):
    async def run():
        return Node("key").run(Parcel.of((fail, [kind], None, [])))

    with pytest.raises(kind, match="in the job"):
        call(run)
