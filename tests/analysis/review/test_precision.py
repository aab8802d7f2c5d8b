import numpy as np
import pytest

from crowdbp.analysis.review.claims import Claims
from crowdbp.analysis.review.precision import accept, risk_of_each, shown
from crowdbp.analysis.review.sample import Sample


@pytest.mark.parametrize("precision", [0.6, 0.9, 0.95, 0.99])
@pytest.mark.parametrize("gold", [25, 50, 300, 1000])
def test_all_the_cuts_together_keep_the_risk(precision, gold):
    """The exact chance that any cut passes, when every label is right with just that chance."""
    failing, risk = np.eye(gold + 1)[0], risk_of_each(gold, precision)  # by number of mistakes
    for n in range(1, gold + 1):
        failing = failing * precision + np.roll(failing, 1) * (1 - precision)
        failing[: n + 1][shown(n, np.arange(n + 1) / n, 1e12, risk) >= precision] = 0
    assert failing.sum() >= 0.9


def job(rng, doubt, real, gold):
    wrong, known = 1.0 * (rng.random(len(doubt)) < real), rng.permutation(len(doubt)) < gold
    claims = Claims(doubt, np.zeros(len(doubt), int), known, wrong)
    rest = len(doubt) - gold, doubt[~known].mean()
    return claims, Sample(np.flatnonzero(known), claims.take(known), np.ones(gold), None, *rest)


@pytest.mark.parametrize(("shared_mistakes", "least_share"), [(0, 0.5), (0.07, 0), (0.11, 0)])
def test_the_promise_is_kept_however_hopeful_the_confidence(shared_mistakes, least_share):
    rng, kept, shares = np.random.default_rng(0), [], []
    for _ in range(150):
        doubt = rng.beta(0.3, 2.5, 2000) / 2
        claims, sample = job(rng, doubt, doubt + shared_mistakes, 200)
        chosen = accept(claims, sample, 0.9).tasks & ~claims.known
        kept.append(claims.wrong[chosen].sum() <= 0.1 * chosen.sum())
        shares.append(chosen.mean())
    assert np.mean(kept) >= 0.9
    assert np.mean(shares) >= least_share


def test_equal_confidences_are_accepted_together_or_not_at_all():
    doubt = np.repeat([0.01, 0.4], 500)
    found = accept(*job(np.random.default_rng(0), doubt, doubt, 200), 0.9)
    assert found.tasks[:500].all()
    assert found.tasks[500:].sum() < 150  # the gold
    assert found.least_confidence == 0.99


def test_the_gold_that_is_asked_for_is_usually_enough():
    rng, doubt = np.random.default_rng(0), np.linspace(0, 0.04, 5000)
    asked = accept(*job(rng, doubt, 0 * doubt, 10), 0.95)
    assert not asked.count
    enough = [accept(*job(rng, doubt, doubt, 10 + asked.more_gold), 0.95).count for _ in range(60)]
    assert 0.5 < np.mean(np.array(enough) > 0) < 0.97
    assert accept(*job(rng, doubt + 0.2, doubt + 0.2, 10), 0.95).more_gold is None
