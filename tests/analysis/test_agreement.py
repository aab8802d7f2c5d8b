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

LEVELS = np.arange(1.0, 6)
sheets = st.lists(st.lists(st.integers(SILENT, 2), min_size=4, max_size=4), min_size=2, max_size=12)


def shards_of(columns, k):
    """In two parts, so that the totals of shards are added up too."""
    graph = graph_of(columns, k)
    half = graph.n_tasks // 2
    return LocalShards([Shard.of(graph.part(0, half)), Shard.of(graph.part(half, graph.n_tasks))])


def test_alpha_of_krippendorffs_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    rows = ["123321412000", "123322412503", "033323422510", "123324412510"]
    found = agreement(shards_of([[int(x) - 1 for x in row] for row in rows], 5), LEVELS).summary()
    assert found["krippendorff_alpha"] == pytest.approx(0.743, abs=5e-4)
    assert found["ordinal_alpha"] == pytest.approx(0.815, abs=5e-4)
    assert found["interval_alpha"] == pytest.approx(0.849, abs=5e-4)
    assert found["gwet_ac1"] == pytest.approx(0.77544, abs=5e-6)  # as irrCAC 0.4.4 gives it


def test_fleiss_kappa_of_wikipedias_example():
    """As quoted in the tests of statsmodels 0.15."""
    counts = [
        [0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7],
    ]  # fmt: skip
    found = agreement(shards_of(np.array([np.repeat(range(5), row) for row in counts]).T, 5))
    assert found.summary()["fleiss_kappa"] == pytest.approx(0.210, abs=5e-4)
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


def coincidences(rows):
    together = np.zeros((3, 3))
    for row in rows:
        values = [x for x in row if x != SILENT]
        for a, b in permutations(values, 2):
            together[a, b] += 1 / (len(values) - 1)
    return together


@given(sheets)
def test_alpha_matches_the_coincidence_matrix(rows):
    together = coincidences(rows)
    each, n = together.sum(0), together.sum()
    alpha = agreement(shards_of(np.array(rows).T, 3)).summary()["krippendorff_alpha"]
    if np.count_nonzero(each) < 2:
        assert alpha is None
    else:
        by_chance = (n * n - each @ each) / (n - 1)
        assert alpha == pytest.approx(1 - (n - np.trace(together)) / by_chance)


@given(sheets)
def test_ordered_alphas_match_their_definitions(rows):
    values = np.array([-1.0, 0.5, 7.0])
    together = coincidences(rows)
    each, n = together.sum(0), together.sum()
    between = [
        [each[min(a, b) : max(a, b) + 1].sum() - (each[a] + each[b]) / 2 for b in range(3)]
        for a in range(3)
    ]
    found = agreement(shards_of(np.array(rows).T, 3), values).summary()
    for name, distance in ("ordinal_alpha", between), ("interval_alpha", values - values[:, None]):
        squares = np.square(distance)
        if np.count_nonzero(each) < 2:
            assert found[name] is None
        else:
            by_chance = each @ squares @ each / (n - 1)
            assert found[name] == pytest.approx(1 - (together * squares).sum() / by_chance)


@pytest.mark.parametrize(("tasks", "raters", "noise"), [(30, 2, 0.6), (200, 4, 1.2)])
def test_intervals_hold_nine_times_in_ten(tasks, raters, noise):
    rng = np.random.default_rng(0)

    def measure(n):
        answers = rng.normal(2.4, 1, n) + rng.normal(0, noise, (raters, n))
        return agreement(shards_of(answers.round().clip(0, 4).astype(int), 5), LEVELS).coefficients

    true, samples = measure(50_000), [measure(tasks) for _ in range(300)]
    for name, coefficient in true.items():
        held = [found[name].low <= coefficient.value <= found[name].high for found in samples]
        assert 0.85 < np.mean(held) < 0.96, name


def test_perfect_agreement_on_few_tasks_leaves_room_for_doubt():
    few, many = (
        agreement(shards_of([np.arange(n) % 2] * 2, 2)).coefficients["krippendorff_alpha"]
        for n in (10, 1000)
    )
    assert few.value == few.high == 1
    assert 0.3 < few.low < 0.8 < 0.99 < many.low < 1


def test_weighted_kappas():
    """The values are those of scikit-learn 1.9, for two of Krippendorff's observers."""
    rows = [[int(x) - 1 for x in row] for row in ("123321412000", "123324412510")]
    pairs = cohen_kappas(shards_of(rows, 5), LEVELS)
    assert pairs.weighted == pytest.approx([0.552486], abs=1e-6)
    assert pairs.linear == pytest.approx([0.715789], abs=1e-6)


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
