from dataclasses import replace

import numpy as np
import pytest

from crowdbp.engine.shards import LocalShards
from crowdbp.models import confusion
from crowdbp.models.cells import Cells
from crowdbp.theory.simulate import simulate
from tests.reference import plain
from tests.reference.graphs import error, fitted


@pytest.mark.parametrize("kinds", [1, 8])
@pytest.mark.parametrize(("k", "per_task", "per_worker"), [(2, 4, 10), (4, 11, 15), (7, 3, 2)])
def test_a_sweep_matches_counting_afresh_without_each_task(kinds, k, per_task, per_worker):
    g = simulate(30, per_task, per_worker, classes=k).graph
    states = np.random.default_rng(0).dirichlet(np.ones(k * kinds), g.n_tasks)
    shards = LocalShards.of(g, 1)
    cells, answers = Cells.number(shards), np.bincount(g.worker).astype(float)
    model = confusion.Confusion(k, len(cells.row), kinds > 1, False, cells, answers)
    messages = states.astype(np.float32).reshape((-1, kinds) if kinds > 1 else -1)
    tallies = model.update(
        None, shards.total(confusion.count, model.shapes(None), cells.cell, messages)
    )
    shards.total(
        lambda s, totals, cell: model.sweep(s, (cell, messages), tallies, totals),
        model.shapes(None),
        cells.cell,
    )

    expected = plain.confusion_sweep(
        g.task(),
        g.worker,
        g.label,
        states.reshape(-1, k, kinds),
        tallies.workers[:, 2],
        3 * (k - 1),
    )
    np.testing.assert_allclose(shards.pieces[0].beliefs.dense(), expected.sum(axis=2), atol=2e-5)


@pytest.mark.parametrize("k", [2, 4, 14])
def test_tables_beat_one_coin_on_workers_who_swap_classes(k):
    crowd, rng = simulate(4000, 5, 500, classes=k), np.random.default_rng(0)
    g = crowd.graph
    tables = 0.4 * np.eye(k) + 0.6 * rng.dirichlet(np.full(k, 1 / k), (g.n_workers, k))
    edges = tables[g.worker, crowd.truth[g.task()]].cumsum(axis=1)
    g = replace(g, label=(rng.random((g.n_answers, 1)) < edges).argmax(axis=1).astype(np.int16))
    p, done = fitted(g, "confusion")
    assert done.converged
    assert error(p, crowd.truth) < 0.85 * error(fitted(g, "one-coin")[0], crowd.truth)


def test_tables_cost_little_on_a_one_coin_crowd():
    crowd = simulate(4000, 5, 200, classes=6)
    tables, coin = (
        error(fitted(crowd.graph, m)[0], crowd.truth) for m in ("confusion", "one-coin")
    )
    assert tables < coin + 0.004


def test_lone_answers_do_not_vouch_for_themselves():
    p, _ = fitted(simulate(3000, 1, 100).graph, "confusion")
    assert 0.6 < p.max(axis=1).mean() < 0.9
