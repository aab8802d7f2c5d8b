"""Jobs with known truth, on which the default model is fitted and tested.

`simulated` draws every trait of a job at random, so that no one kind of crowd is favoured.
`cut_down` makes small jobs out of a real one.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import Graph


@dataclass(frozen=True)
class Job:
    """Answers as codes, and each task's true class, or -1 where it is unknown."""

    task: np.ndarray
    worker: np.ndarray
    label: np.ndarray
    truth: np.ndarray
    n_classes: int
    name: str = ""

    def only(self, kept):
        """The job of these answers alone, with tasks and workers numbered afresh."""
        tasks, task = np.unique(self.task[kept], return_inverse=True)
        worker = np.unique(self.worker[kept], return_inverse=True)[1]
        return replace(
            self, task=task, worker=worker, label=self.label[kept], truth=self.truth[tasks]
        )

    def graph(self, gold=None):
        sizes = {"n_tasks": len(self.truth), "n_workers": int(self.worker.max()) + 1}
        answers = self.task, self.worker, self.label
        return Graph.from_answers(*answers, **sizes, n_classes=self.n_classes, gold=gold)

    def votes(self):
        votes = np.zeros((len(self.truth), self.n_classes))
        np.add.at(votes, (self.task, self.label), 1)
        return votes


def cut_down(job, rng):
    """Fewer classes, workers, answers a task or tasks, and perhaps another mix of classes.

    Besides giving the small jobs that most users have, this keeps a fit from telling the real
    sets apart by their sizes.
    """
    if job.n_classes > 2 and rng.random() < 0.3:
        k = int(rng.integers(2, min(job.n_classes, 5)))
        merged = np.arange(job.n_classes) * k // job.n_classes
        truth = np.r_[merged, -1, -1][job.truth]
        job = replace(job, label=merged[job.label], truth=truth, n_classes=k)
    if rng.random() < 0.3:
        kept = np.exp(rng.normal(0, 1, job.n_classes + 2))
        chance = (kept / kept[: job.n_classes].max())[job.truth] * (job.truth >= 0)
        chosen = rng.random(len(chance)) < chance
        job = job.only(chosen[job.task]) if chosen.sum() >= 40 else job
    load = np.bincount(job.worker)
    busy = np.flatnonzero(3 * load >= len(job.truth))
    if len(busy) > 3 and rng.random() < 0.6:
        size = round(_log_uniform(rng, 2, len(busy)))
        job = job.only(np.isin(job.worker, rng.choice(busy, size, replace=False)))
    elif len(load) > 20 and rng.random() < 0.3:
        job = job.only((rng.random(len(load)) < rng.uniform(0.4, 0.9))[job.worker])
    elif rng.random() < 0.7:
        order = np.lexsort((rng.random(len(job.task)), job.task))
        turn = np.arange(len(order)) - np.searchsorted(job.task[order], job.task[order])
        job = job.only(order[turn < rng.choice([1, 2, 2, 3, 3, 3, 4, 5])])
    known = np.flatnonzero(job.truth >= 0)
    if len(known) > 100 and rng.random() < 0.45:
        size = round(_log_uniform(rng, 40, min(len(known), 600)))
        job = job.only(np.isin(job.task, rng.choice(known, size, replace=False)))
    return job


def simulated(seed):
    """A job whose name lists its traits."""
    rng = np.random.default_rng(seed)
    k = int(rng.choice([2] * 11 + [3, 3, 3, 4, 4, 5, 5, 7, 10, 14, 20, 40]))
    n_tasks = round(_log_uniform(rng, 30, 6000))
    if rng.random() < 0.05:
        return _rules(rng, max(n_tasks, 400), min(k, 6))
    if rng.random() < 0.08:
        return _as_in_the_paper(rng, max(n_tasks, 2000), k)
    if rng.random() < 0.16:
        return _small_team(rng, k)
    traits = {name for name, chance in TRAITS.items() if rng.random() < chance}
    truth, task, worker = _assign(rng, n_tasks, k, traits)
    label = _answer(rng, truth, task, worker, k, traits)
    job = Job(task, worker, label, truth, k, " ".join(sorted(traits)))
    for trait, add in (("constant", _constant), ("echoes", _echoes), ("alike", _alike)):
        job = add(rng, job) if trait in traits else job
    return job.only(np.arange(len(job.task)))


TRAITS = {
    "panel": 0.4,  # every worker answers every task
    "teams": 0.14,  # each with a batch of its own, and its own mix of classes
    "biased": 0.25,  # workers lean to classes of their own
    "base-rates": 0.25,  # guesses follow the classes' shares, so rare classes are missed more
    "confusable": 0.2,  # mistakes go to the same few classes
    "hard": 0.2,  # some tasks are harder for everyone
    "topics": 0.07,  # each worker knows some topics, and less of the others
    "constant": 0.13,  # some workers always give one answer
    "echoes": 0.1,  # some repeat another worker
    "alike": 0.05,  # many good workers share a few mistakes
}


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _draw(rng, chances):
    """One class for each row of chances."""
    steps = chances.cumsum(axis=1)
    return (rng.random((len(steps), 1)) * steps[:, -1:] > steps).sum(axis=1)


def _shares(rng, k):
    rare = _log_uniform(rng, 0.001, 0.25)
    shares = [
        np.ones(k),
        rng.dirichlet(np.full(k, 2.0)) + 0.01 / k,
        1 / np.arange(1, k + 1),
        np.r_[1 - rare, np.full(k - 1, rare / (k - 1))],
    ][rng.choice(4, p=[0.35, 0.25, 0.15, 0.25] if k < 8 else [0.3, 0.2, 0.4, 0.1])]
    return shares / shares.sum()


def _assign(rng, n_tasks, k, traits):
    """Each task's class, and who answers it."""
    teams = rng.integers(2, 7) if "teams" in traits else 1
    if "panel" in traits:
        size = int(rng.choice([1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 5, 5, 7, 10, 20]))
        each = np.full(n_tasks, size)
    else:
        usual = int(rng.choice([1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 7, 10]))
        each = np.full(n_tasks, usual)
        if usual == 1 or rng.random() < 0.25:
            each += (rng.random(n_tasks) < rng.uniform(0.05, 0.4)) * rng.integers(1, 4)
        load = _log_uniform(rng, 5, 600)
        size = int(np.clip(each.sum() / teams / load, each.max() + 1, 600))
    team = rng.integers(teams, size=n_tasks)
    shares = _shares(rng, k)[None]
    if teams > 1:
        shares = rng.dirichlet(np.full(k, _log_uniform(rng, 0.03, 2)), teams) + 1e-9
    eagerness = rng.normal(0, rng.choice([0, 1.3]), size)
    chosen = np.argsort(rng.gumbel(size=(n_tasks, size)) + eagerness, axis=1)[:, ::-1]
    task, place = np.nonzero(np.arange(each.max()) < each[:, None])
    return _draw(rng, shares[team]), task, chosen[task, place] + size * team[task]


def _skills(rng, n):
    """The share of tasks on which each worker knows the class. On the others they guess."""
    kind = rng.choice(4, p=[0.42, 0.28, 0.27, 0.03] if n > 5 else [0.65, 0.27, 0.06, 0.02])
    if kind == 0:  # careful annotators
        return 1 - _log_uniform(rng, 0.02, 0.4) * rng.uniform(0.5, 1.5, n)
    if kind == 1:
        return rng.beta(rng.uniform(2, 6), rng.uniform(1, 3), n)
    if kind == 2:  # some only guess
        return rng.uniform(0.6, 0.95, n) * (rng.random(n) > rng.uniform(0.1, 0.5))
    return np.full(n, rng.choice([0, 0.1]))


def _answer(rng, truth, task, worker, k, traits):
    n = worker.max() + 1
    knows, guess = _skills(rng, n)[worker], np.ones((len(task), k))
    if "biased" in traits:
        habits = rng.dirichlet(np.full(k, _log_uniform(rng, 0.2, 3)), n)
        guess *= (
            np.where((rng.random(n) < rng.uniform(0.2, 1.5))[:, None], habits, 1)[worker] + 1e-6
        )
    if "base-rates" in traits:
        guess *= np.bincount(truth, minlength=k) * k / len(truth) + 0.05
    if "confusable" in traits and k > 2:
        guess *= rng.dirichlet(np.full(k, 0.5), k)[truth[task]] + 1e-6
    if "topics" in traits:
        topics = rng.integers(2, 5)
        foreign = (
            rng.integers(topics, size=len(truth))[task] != rng.integers(topics, size=n)[worker]
        )
        knows = knows * np.where(foreign, rng.uniform(0, 0.6), 1)
    if "hard" in traits:
        hard = rng.random(len(truth)) < rng.uniform(0.03, 0.3)
        knows = knows * np.where(hard, rng.uniform(0, 0.6), 1)[task]
        decoy = rng.integers(k, size=len(truth))
        guess[np.arange(len(task)), decoy[task]] *= 1 + (hard * rng.uniform(0, k))[task]
    return np.where(rng.random(len(task)) < knows, truth[task], _draw(rng, guess))


def _joined(job, task, label):
    """With one more worker."""
    worker = np.r_[job.worker, np.full(len(task), job.worker.max() + 1)]
    return replace(job, task=np.r_[job.task, task], worker=worker, label=np.r_[job.label, label])


def _slipped(rng, label, slip, k):
    return (label + (rng.random(len(label)) < slip) * rng.integers(1, k, len(label))) % k


def _constant(rng, job):
    prolific, n_tasks = rng.random() < 0.5, len(job.truth)
    for _ in range(1 if prolific else rng.integers(1, job.worker.max() // 2 + 2)):
        share = min(rng.uniform(0.5, 1.5), 1) if prolific else _log_uniform(rng, 0.005, 0.2)
        task = np.flatnonzero(rng.random(n_tasks) < share)
        said = rng.choice([0, rng.integers(job.n_classes)])
        job = _joined(job, task, np.full(len(task), said))
    return job


def _echoes(rng, job):
    right = np.bincount(job.worker, job.label == job.truth[job.task])
    accuracy = right / np.maximum(np.bincount(job.worker), 1)
    source = job.worker == min(rng.choice(job.worker, 2), key=accuracy.__getitem__)
    task, label, slip = job.task[source], job.label[source], rng.uniform(0, 0.08)
    if rng.random() < 0.5:  # the source is a poor worker
        label = _slipped(rng, label, rng.uniform(0.1, 0.35), job.n_classes)
        job = replace(job, label=job.label.copy())
        job.label[source] = label
    for _ in range(rng.integers(1, 6)):
        job = _joined(job, task, _slipped(rng, label, slip, job.n_classes))
    return job


def _alike(rng, job):
    n_tasks, k = len(job.truth), job.n_classes
    slip = np.where(rng.random(n_tasks) < rng.uniform(0.02, 0.15), 0.5, rng.uniform(0.005, 0.05))
    for _ in range(round(_log_uniform(rng, 3, 30))):
        job = _joined(job, np.arange(n_tasks), _slipped(rng, job.truth, slip, k))
    return job


def _small_team(rng, k):
    """The commonest job of all, and the one that public sets lack: a few careful annotators."""
    n_tasks, n = round(_log_uniform(rng, 30, 500)), rng.choice([2, 2, 3, 3, 3, 4, 5])
    truth = _draw(rng, np.tile(_shares(rng, k), (n_tasks, 1)))
    task, worker = np.indices((n_tasks, n)).reshape(2, -1)
    slip = _log_uniform(rng, 0.03, 0.2) * rng.uniform(0.6, 1.4, n)
    return Job(task, worker, _slipped(rng, truth[task], slip[worker], k), truth, k, "small team")


def _as_in_the_paper(rng, n_tasks, k):
    """Even classes, and workers with one accuracy each, some of them below a guess's."""
    each, load = rng.integers(3, 10), _log_uniform(rng, 3, 200)
    worker = rng.permutation(n_tasks * each) % max(round(n_tasks * each / load), 3 * each)
    levels = [rng.uniform(0.05, 0.4) / (k - 1), 1 / k, rng.uniform(0.75, 0.95)]
    against = rng.choice([0, rng.uniform(0.1, 0.25)])
    accuracy = rng.choice(levels, worker.max() + 1, p=[against, 0.5 - against, 0.5])
    task, truth = np.repeat(np.arange(n_tasks), each), rng.integers(k, size=n_tasks)
    label = _slipped(rng, truth[task], 1 - accuracy[worker], k)
    job = Job(task, worker, label, truth, k, "paper")
    return job.only(np.unique(task * len(accuracy) + worker, return_index=True)[1])


def _rules(rng, n_tasks, k):
    """Each rule names one class or stays silent, and fires more often on that class."""
    truth = _draw(rng, np.tile(rng.dirichlet(np.full(k, 5.0)), (n_tasks, 1)))
    n = rng.integers(2 * k, 12 * k)
    named, recall = np.arange(n) % k, np.exp(rng.uniform(np.log(0.02), np.log(0.6), n))
    stray = recall * rng.beta(1, 3, n) / (k - 1) * (0.5 + 2 * recall)
    fires = rng.random((n_tasks, n)) < np.where(truth[:, None] == named, recall, stray)
    task, worker = np.nonzero(fires)
    return Job(task, worker, named[worker], truth, k, "rules").only(np.arange(len(task)))
