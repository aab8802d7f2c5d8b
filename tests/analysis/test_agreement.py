from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdbp.analysis.agreement import agreement
from crowdbp.analysis.kappa import MOST_WORKERS, cohen_kappas
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.theory.simulate import simulate
from tests.analysis.crowds import SILENT, graph_of

sheets = st.lists(st.lists(st.integers(SILENT, 2), min_size=4, max_size=4), min_size=2, max_size=12)


def shards_of(columns, k):
    """In two parts, so that the totals of shards are added up too."""
    graph = graph_of(columns, k)
    half = graph.n_tasks // 2
    return LocalShards([Shard.of(graph.part(0, half)), Shard.of(graph.part(half, graph.n_tasks))])


def test_alpha_of_krippendorffs_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    rows = ["123321412000", "123322412503", "033323422510", "123324412510"]
    found = agreement(shards_of([[int(x) - 1 for x in row] for row in rows], 5))
    assert found.krippendorff_alpha == pytest.approx(0.743, abs=5e-4)


def test_fleiss_kappa_of_wikipedias_example():
    """As quoted in the tests of statsmodels 0.15."""
    counts = [
        [0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7],
    ]  # fmt: skip
    found = agreement(shards_of(np.array([np.repeat(range(5), row) for row in counts]).T, 5))
    assert found.fleiss_kappa == pytest.approx(0.210, abs=5e-4)
    assert found.observed == pytest.approx(0.378, abs=5e-4)


@pytest.mark.parametrize(
    ("cells", "kappa"),
    [([20, 5, 10, 15], 0.4), ([45, 15, 25, 15], 0.1304), ([25, 35, 5, 35], 0.2593)],
)
def test_cohens_kappa_of_two_by_two_tables(cells, kappa):
    """The values are those of statsmodels 0.15."""
    pairs = cohen_kappas(
        shards_of([np.repeat([0, 0, 1, 1], cells), np.repeat([0, 1, 0, 1], cells)], 2)
    )
    assert pairs.kappa == pytest.approx([kappa], abs=5e-5)
    assert pairs.shared.tolist() == [sum(cells)]


@given(sheets)
def test_alpha_matches_the_coincidence_matrix(rows):
    together = np.zeros((3, 3))
    for row in rows:
        values = [x for x in row if x != SILENT]
        for a, b in permutations(values, 2):
            together[a, b] += 1 / (len(values) - 1)
    each, n = together.sum(0), together.sum()
    alpha = agreement(shards_of(np.array(rows).T, 3)).krippendorff_alpha
    if np.count_nonzero(each) < 2:
        assert alpha is None
    else:
        by_chance = (n * n - each @ each) / (n - 1)
        assert alpha == pytest.approx(1 - (n - np.trace(together)) / by_chance)


@given(sheets)
def test_each_pair_is_compared_on_its_shared_tasks(rows):
    sheet, expected = np.array(rows), {}
    for u, v in combinations(range(4), 2):
        a, b = sheet[(sheet[:, [u, v]] != SILENT).all(1)][:, [u, v]].T
        if len(a) >= 2:
            chance = np.mean(a[:, None] == b)
            expected[u, v] = (np.mean(a == b) - chance) / (1 - chance) if chance < 1 else np.nan
    pairs = cohen_kappas(shards_of(sheet.T, 3))
    assert list(zip(pairs.first, pairs.second, strict=True)) == list(expected)
    assert pairs.kappa == pytest.approx(list(expected.values()), nan_ok=True)


def test_a_large_crowd_has_kappas_for_its_busiest():
    graph = simulate(4000, per_worker=20, heavy_tail=1.5).graph
    pairs, load = cohen_kappas(LocalShards.of(graph)), np.bincount(graph.worker)
    assert load[np.r_[pairs.first, pairs.second]].min() >= np.sort(load)[-MOST_WORKERS]
