from dataclasses import replace

import numpy as np
import pytest

from crowdbp.engine.shards import LocalShards
from crowdbp.engine.sweeps import run
from crowdbp.models import counts as counting
from crowdbp.models.confusion import Confusion
from crowdbp.models.counts import Columns, Counts
from crowdbp.theory.simulate import simulate
from tests.reference.graphs import error, fitted
from tests.reference.plain import confusion_sweep


@pytest.mark.parametrize(("k", "per_task"), [(2, 3), (4, 5), (3, 40)])
def test_a_sweep_equals_recounting_without_each_task(k, per_task):
    g = simulate(40, per_task, 20, classes=k, biased=0.3).graph
    start = np.random.default_rng(0).dirichlet(np.ones(k), g.n_tasks)
    shards = LocalShards.of(g)
    (shard,) = shards.pieces
    shard.beliefs = replace(shard.beliefs, p=start.astype(np.float32).ravel())
    counts = Counts.take(shards, Columns.choose(shards))
    model = Confusion.of(counts)
    run(model, shards, model.tables(counts), max_sweeps=1)
    expected = confusion_sweep(g.task(), g.worker, g.label, start)
    np.testing.assert_allclose(shard.beliefs.dense(), expected, atol=1e-4)


@pytest.mark.parametrize("k", [3, 30])
def test_tables_beat_the_vote_where_workers_are_biased(k):
    crowd = simulate(6000, 5, 1500, "beta:6,3", classes=k, biased=0.4)
    tables, vote = (fitted(crowd.graph, model)[0] for model in ("confusion", "majority"))
    assert error(tables, crowd.truth) < 0.8 * error(vote, crowd.truth)
    assert tables.max(axis=1).mean() == pytest.approx(1 - error(tables, crowd.truth), abs=0.05)


@pytest.mark.parametrize("k", [6, 40])
def test_classes_that_share_a_column_lose_little(k, monkeypatch):
    crowd = simulate(4000, 4, 100, "beta:6,3", classes=k)
    whole = fitted(crowd.graph, "confusion")[0]
    monkeypatch.setattr(counting, "SPARE_CELLS", 0)
    monkeypatch.setattr(counting, "CELLS_AN_ANSWER", 0.1)
    assert len(Columns.choose(LocalShards.of(crowd.graph)).sizes) <= 3
    shared = fitted(crowd.graph, "confusion")[0]
    assert error(shared, crowd.truth) < error(whole, crowd.truth) + 0.005
    assert shared.max(axis=1).mean() == pytest.approx(1 - error(shared, crowd.truth), abs=0.03)
