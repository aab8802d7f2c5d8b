import numpy as np
import pytest

from crowdbp.data.beliefs import Beliefs
from crowdbp.theory.simulate import simulate
from tests.reference.graphs import with_gold


@pytest.mark.parametrize("k", [3, 11, 200])
def test_every_view_agrees_with_the_dense_table(k):
    crowd, rng = simulate(300, 12, 10, "0.2:1", classes=k), np.random.default_rng(0)
    beliefs = Beliefs.blank(with_gold(crowd.graph, crowd.truth, 20))
    beliefs = beliefs.softmax(rng.integers(3, size=len(beliefs.p)).astype(np.float32))  # many ties
    table = beliefs.dense().copy()
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)

    top = table >= table.max(axis=1, keepdims=True) - 1e-6
    label, confidence, tie = beliefs.best()
    np.testing.assert_allclose(confidence, table.max(axis=1), rtol=1e-6)
    np.testing.assert_array_equal(tie, top.sum(axis=1) > 1)
    assert top[np.arange(300), label].all()

    task, asked = rng.integers(300, size=999), rng.integers(k, size=999)
    np.testing.assert_array_equal(beliefs.of(task, asked), table[task, asked])
    joined = Beliefs.join([beliefs.part(0, 7), beliefs.part(7, 300)])
    np.testing.assert_array_equal(joined.dense(), table)
    np.testing.assert_allclose(beliefs.softmax(beliefs.logits()).dense(), table, atol=1e-6)

    values = rng.random(k)
    totals = np.add.reduceat(beliefs.by_class(values) * beliefs.sizes, beliefs.start[:-1])
    np.testing.assert_allclose(totals, values.sum(), rtol=1e-4)
