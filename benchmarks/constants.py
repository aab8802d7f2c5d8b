"""Fit the default model's constants, and check them on families of sets that were left out.

    python benchmarks/constants.py DATA... [--write]

Each DATA is a folder of data sets with known truth. The fit uses those sets, cut-down copies of
them, and simulated jobs. With --write, the result replaces the constants in the package.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import click
import numba
import numpy as np
from jobs import cut_down, simulated
from scipy.optimize import minimize
from scoring import print_table, read_sets, score_codes

from crowdbp.engine.shards import LocalShards
from crowdbp.models.auto import pool
from crowdbp.models.auto.diagnostics import MISFITS, Diagnosis, diagnose
from crowdbp.models.auto.members import TERMS, fit_members, terms
from crowdbp.models.auto.screening import Screening

CUTS, SIMULATED, FOLDS = 24, 1400, 8
MOST_OPTIONS = {"real": 4000, "cut": 600, "simulated": 400}  # of a job's tasks, used in the fit
# The pool is for real crowds, so simulated jobs have little say in it. They have more in how often
# the paper's model holds, since careful annotators are common and few public sets have them.
SAY_IN_POOL = {"real": 0.3, "cut": 0.55, "simulated": 0.15}
SAY_IN_EXACT = {"real": 0.15, "cut": 0.4, "simulated": 0.45}
FAMILY_POWER = 0.3  # a family of n sets counts as n ** (1 - this) sets
ACCURACY = 2.0  # nats of log loss that the whole of the accuracy is worth
# Ridge penalties on standardised figures: for one term, for all terms at once, and for exactness.
PENALTIES = 2e-4, 2e-3, 1e-5
BLUR = 0.15  # deviations of noise on a cut job's figures, so that they do not tell which set it is
EDGE = 0.01  # the share of jobs beyond each end of a figure's range
# For each member that can stand alone: the figures with which its share may only rise, those with
# which it may only fall, and the traits of a simulated job that break its model.
RAISES = [
    ("classes", "checked answers", "agreement"),
    ("classes", "answers a task", "checked answers", "biased workers"),
]
LOWERS = [
    (*MISFITS, "propagation from tables", "habits", "disagreement"),
    (
        "shared errors",
        "groups of like workers",
        "confusable classes",
        "doubt",
        "habits",
        "classes of unequal difficulty",
    ),
]
# Both assume that workers err independently, so a unit of these costs 1.5 log odds or more.
FATAL = ("shared errors", "groups of like workers")
BREAKS = [
    {"biased", "base-rates", "confusable", "hard", "topics", "alike", "rules"},
    {"hard", "topics", "alike", "rules"},
]
FAVOUR = 0.03  # where that model does hold, each halving of its share costs 0.7 times this
CEILINGS = np.array(list(TERMS.values()))
TOGETHER = np.r_[np.eye(len(TERMS)), [[1] * len(TERMS)]]  # a last coefficient moves all terms
ROUNDS = 2


@dataclass
class Case:
    """A job after its members are fitted. Arrays have an entry for each option of each task."""

    name: str
    kind: str
    family: str
    diagnosis: Diagnosis
    terms: np.ndarray
    exact: np.ndarray
    sizes: np.ndarray
    start: np.ndarray
    true: np.ndarray  # each task's option that holds its true class
    vote: float  # the accuracy of majority vote
    unnamed: float  # the share of tasks whose true class is in no answer of the job


def case_of(job, kind, family, most=None):
    shards = LocalShards.of(job.graph(), threads=1)
    screening = Screening.of(shards)
    members = fit_members(shards, screening, None)
    pieces = zip(shards.pieces, members.opinions.pieces, strict=True)
    ((shard, opinions),) = pieces
    b, known = shard.beliefs, np.flatnonzero(job.truth >= 0)
    tasks = np.random.default_rng(0).permutation(known[job.truth[known] < job.n_classes])
    unnamed = 1 - len(tasks) / len(known)
    if most:
        tasks = tasks[: 30 + most * b.n_tasks // len(b.p)]
    kept, width = b.take(tasks), np.diff(b.start)[tasks]
    slots = np.arange(len(kept.p)) + np.repeat(b.start[tasks] - kept.start[:-1], width)
    true = kept.start[1:] - 1  # REST, unless the class is listed
    listed = np.flatnonzero(kept.option == np.repeat(job.truth[tasks], width))
    true[np.searchsorted(kept.start, listed, "right") - 1] = listed
    votes = job.votes()[tasks]
    return Case(
        job.name, kind, family, diagnose(screening, members),
        np.stack([term[slots] for term in terms(shard, opinions, members.overall)]),
        np.stack([opinions.propagated.p[slots], opinions.last.p[slots]]),
        kept.sizes, kept.start, true,
        (1 - unnamed) * score_codes(votes, job.truth[tasks])[0], unnamed,
    )  # fmt: skip


def training_cases(sets):
    for number, data in enumerate(sets):
        job, rng = data.job(), np.random.default_rng(number)
        yield case_of(job, "real", data.family, MOST_OPTIONS["real"])
        for cut in (cut_down(job, rng) for _ in range(CUTS)):
            if ((cut.truth >= 0) & (cut.truth < cut.n_classes)).sum() >= 20:
                yield case_of(cut, "cut", data.family, MOST_OPTIONS["cut"])
    for seed in range(SIMULATED):
        yield case_of(simulated(seed), "simulated", "", MOST_OPTIONS["simulated"])


@numba.njit(fastmath=True, error_model="numpy", cache=True)
def losses(terms, exact, sizes, start, true, first_task, weights):
    """Each job's log loss less its smoothed accuracy, and the slopes of that in its weights."""
    loss, slopes = np.zeros(len(weights)), np.zeros(weights.shape)
    for job in range(len(weights)):
        low, high = start[first_task[job]], start[first_task[job + 1]]
        n, first, second = first_task[job + 1] - first_task[job], weights[job, -2], weights[job, -1]
        p, pull = np.zeros(high - low, np.float32), np.empty(high - low, np.float32)
        for m in range(len(terms)):
            weight, term = np.float32(weights[job, m]), terms[m, low:high]
            for j in range(high - low):
                p[j] += weight * term[j]
        for i in range(first_task[job], first_task[job + 1]):
            options, y = range(start[i] - low, start[i + 1] - low), true[i] - low
            top, total, sharp, mean = p[y], 0.0, 0.0, 0.0
            for j in options:
                top = max(top, p[j])
            for j in options:
                p[j] = sizes[low + j] * np.exp(max(p[j] - top, np.float32(-25)))
                total += p[j]
            for j in options:
                p[j] /= total
                rest = p[j] + second * (exact[1, low + j] - p[j])
                pull[j] = (rest + first * (exact[0, low + j] - rest)) / max(
                    sizes[low + j], 1
                ) + 2e-5
                sharp += np.float64(pull[j]) ** 8
            right = np.float64(pull[y]) ** 8 / sharp
            loss[job] -= (np.log(pull[y]) + ACCURACY * right) / n
            for j in options:
                push = 8 * ACCURACY * right * (np.float64(pull[j]) ** 8 / sharp - (j == y))
                pull[j] = (push - (j == y)) / pull[j] / max(sizes[low + j], 1) / n
                tables = exact[1, low + j] - p[j]
                slopes[job, -2] += pull[j] * (exact[0, low + j] - p[j] - second * tables)
                slopes[job, -1] += pull[j] * (1 - first) * tables
                mean += pull[j] * p[j]
            for j in options:
                pull[j] = (1 - first) * (1 - second) * p[j] * (pull[j] - mean)
        for m in range(len(terms)):
            slope, term = np.float32(0), terms[m, low:high]
            for j in range(high - low):
                slope += pull[j] * term[j]
            slopes[job, m] = slope
    return loss, slopes


def say_of(cases, say):
    kinds, sizes = np.array([c.kind for c in cases]), Counter((c.kind, c.family) for c in cases)
    each = np.array([sizes[c.kind, c.family] ** -FAMILY_POWER for c in cases])
    each *= [min(len(c.true) / 100, 1) if c.kind == "real" else 1 for c in cases]
    return sum(share * each * (kinds == k) / each[kinds == k].sum() for k, share in say.items())


def logistic(sums):
    return (1 + np.tanh(sums / 2)) / 2


def ridge(loss_and_slopes, start, penalty, bounds=None):
    """Minimise a loss of a table of coefficients, whose first row holds the intercepts."""
    penalty = np.vstack([np.full(start.shape[1], 1e-5), np.tile(penalty, (len(start) - 1, 1))])

    def objective(flat):
        table = flat.reshape(start.shape)
        loss, slopes = loss_and_slopes(table)
        return 100 * (loss + (penalty * table**2).sum() / 2), 100 * (
            slopes + penalty * table
        ).ravel()

    options = {"maxiter": 70, "ftol": 1e-7}
    found = minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return found.x.reshape(start.shape)


class Fit:
    """The loss of the training jobs, by each job's weights."""

    def __init__(self, cases):
        offsets = list(zip(cases, np.cumsum([0, *(len(c.sizes) for c in cases)]), strict=False))
        self.cases, self.signal = cases, np.array([[1 - c.diagnosis.noise] for c in cases])
        self.arrays = (
            *(
                np.ascontiguousarray(np.concatenate([getattr(c, name) for c in cases], axis=-1))
                for name in ("terms", "exact", "sizes")
            ),
            np.concatenate([[0], *(c.start[1:] + at for c, at in offsets)]),
            np.concatenate([c.true + at for c, at in offsets]),
            np.cumsum([0, *(len(c.true) for c in cases)]),
        )

    def loss(self, sums, say):
        """The mean loss, and its slope in each job's log odds: the terms', then exactness's."""
        shares, most = logistic(sums), self.signal * np.r_[CEILINGS, 1, 1]
        each, slopes = losses(*self.arrays, shares * most)
        return say @ each, say[:, None] * slopes * most * shares * (1 - shares)

    def exact(self, jobs, start, terms, deviations):
        say = say_of(self.cases, SAY_IN_EXACT)
        traits = [{*c.name.split()} if c.kind == "simulated" else BREAKS[1] for c in self.cases]
        coin, tables = (np.array([not broken & own for own in traits]) for broken in BREAKS)
        favour = FAVOUR * say[:, None] * np.c_[coin, tables & ~coin]

        def loss(table):
            sums = jobs @ table
            value, slopes = self.loss(np.c_[terms, sums], say)
            value += (favour * np.logaddexp(0, -sums)).sum()
            return value, jobs.T @ (slopes[:, -2:] - favour * logistic(-sums))

        names = self.cases[0].diagnosis.figures
        signs = [
            (
                None if name in lowers else 0,
                None if name in raises else -1.5 * deviation * (name in FATAL),
            )
            for name, deviation in zip(names, deviations, strict=True)
            for raises, lowers in zip(RAISES, LOWERS, strict=True)
        ]
        return ridge(loss, start, PENALTIES[2:] * 2, [(None, None)] * 2 + signs)

    def terms(self, jobs, start, exact):
        say = say_of(self.cases, SAY_IN_POOL)

        def loss(table):
            value, slopes = self.loss(np.c_[jobs @ table @ TOGETHER, exact], say)
            return value, jobs.T @ slopes[:, :-2] @ TOGETHER.T

        return ridge(loss, start, np.repeat(PENALTIES[:2], [len(TERMS), 1]))


def fit(cases):
    """The constants, as the package stores them. Exactness and the terms are fitted in turn."""
    raw = np.array([list(c.diagnosis.figures.values()) for c in cases])
    low, high = np.quantile(raw, [EDGE, 1 - EDGE], axis=0).round(4)
    mean, deviation = raw.mean(0), raw.std(0)
    jobs = np.c_[np.ones(len(raw)), (raw.clip(low, high) - mean) / deviation]
    blur = np.random.default_rng(0).normal(0, BLUR, jobs.shape)
    blur *= np.outer([c.kind == "cut" for c in cases], np.arange(jobs.shape[1]) > 0)
    exact, terms = np.zeros((jobs.shape[1], 2)), np.zeros((jobs.shape[1], len(TOGETHER)))
    terms[0, :-1], fitting = -2.5, Fit(cases)
    for _ in range(ROUNDS):
        exact = fitting.exact(jobs, exact, jobs @ terms @ TOGETHER, deviation)
        terms = fitting.terms(jobs + blur, terms, jobs @ exact)
    table = np.c_[terms @ TOGETHER, exact]
    slopes = table[1:] / deviation[:, None]
    rows = np.c_[table[0] - mean @ slopes, slopes.T].round(4).tolist()
    return {
        "range": dict(zip(cases[0].diagnosis.figures, np.c_[low, high].tolist(), strict=True)),
        "coefficients": dict(zip((*TERMS, *pool.ALONE), rows, strict=True)),
    }


def scores(case, constants):
    """Accuracy, log loss, calibration error, mean confidence, and whether voting is far better."""
    weights, width = pool.Weights.of(case.diagnosis, constants), np.diff(case.start)
    place = np.repeat(np.arange(len(width)), width)
    logits = weights.terms @ case.terms
    p = case.sizes * np.exp(logits - np.maximum.reduceat(logits, case.start[:-1])[place])
    p /= np.add.reduceat(p, case.start[:-1])[place]
    table = np.zeros((len(width), width.max()))
    p = (1 - weights.exact) * p + [weights.propagation, weights.tables] @ case.exact
    each = p / np.maximum(case.sizes, 1)
    table[place, np.arange(len(p)) - case.start[place]] = each
    accuracy, loss, gap = score_codes(table, case.true - case.start[:-1])
    accuracy, loss = accuracy * (1 - case.unnamed), loss + case.unnamed * (-np.log(1e-6) - loss)
    return accuracy, loss, gap, table.max(1).mean(), accuracy < case.vote - 0.02


def left_out(cases, tests):
    """The scores of each test by constants that were fitted without its family."""
    families = sorted({case.family for case in tests})
    found = {}
    for out in (families[fold::FOLDS] for fold in range(FOLDS)):
        constants = fit([case for case in cases if case.family not in out])
        found |= {n: scores(case, constants) for n, case in enumerate(tests) if case.family in out}
    return [found[n] for n in range(len(tests))]


def as_text(constants):
    """A line for each list."""
    text = json.dumps(constants, indent=1)
    return re.sub(r"\[[^\]]*\]", lambda found: json.dumps(json.loads(found[0])), text) + "\n"


def row(name, found):
    accuracy, loss, gap, _, _ = np.mean(found, axis=0)
    lost = f"{sum(each[-1] for each in found)} of {len(found)}"
    return [name, f"{accuracy:.1%}", f"{loss:.3f}", f"{gap:.3f}", lost]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--write", is_flag=True)
def main(folders, write):
    sets = [data for folder in folders for data in read_sets(folder)]
    cases = list(training_cases(sets))
    constants = fit(cases)
    if write:
        Path(pool.__file__).with_name("constants.json").write_text(as_text(constants))
    tests = [case_of(data.job(), "real", data.family) for data in sets if data.group != "quiz"]
    fresh = [case_of(simulated(SIMULATED + n), "simulated", "", 4000) for n in range(200)]
    unseen = left_out(cases, tests)
    rows = [
        row("real sets, fitted on all", [scores(case, constants) for case in tests]),
        row("real sets, family left out", unseen),
        row("fresh simulated jobs", [scores(case, constants) for case in fresh]),
    ]
    print_table(
        ["", "accuracy", "log loss", "calibration error", "over 2 points below voting"], rows
    )
    worst = sorted(zip(tests, unseen, strict=True), key=lambda pair: pair[1][0] - pair[0].vote)
    lost = [[c.name, f"{c.vote:.1%}", f"{s[0]:.1%}", f"{s[3]:.1%}"] for c, s in worst if s[-1]]
    print_table(["left out, and over 2 points below voting", "voting", "ours", "claimed"], lost)


if __name__ == "__main__":
    main()
