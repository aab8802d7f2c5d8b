"""The step after the model's fit: what the tasks say, as one more factor. See docs/content.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.content import Content, Rows
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.question import Question
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.errors import InputError
from crowdbp.io.account import counted
from crowdbp.models.auto.gold import correct, weigh_gold
from crowdbp.models.content import classes, scores
from crowdbp.models.registry import withhold_certainty
from crowdbp.models.scale.fit import ScalePosterior, rescored
from crowdbp.options import FitOptions
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import step

MODELS = ("auto", "one-coin", "confusion")  # whose beliefs are probabilities
# A prediction is offered at each of these floors, so that its boldest claims can be discounted.
FLOORS = (1e-9, 1e-3, 0.1)
_BYTES_A_CELL, _BYTES_AN_ANSWER = 200, 120  # a cell is a class of a task

Learners = list[tuple[Ints, Callable[[Floats, Floats], Floats]]]


def require_means(options: FitOptions) -> None:
    """Refuse, before any time is spent, what could not be done."""
    if options.model not in MODELS and not options.scale:
        raise InputError(
            f"The {options.model} model gives no probabilities to weigh --{options.content[0]}"
            " against. Leave out --model."
        )
    if (learned := [x for x in options.content if x != "predictions"]) and not find_spec("sklearn"):
        raise InputError(
            f"--{learned[0]} needs the extra crowdbp[learn]. Run: pip install scikit-learn"
        )


def fit_with_content(
    fit: Callable[[Graph], Posterior], graph: Graph, question: Question, threads: int | None
) -> Posterior:
    """`fit` is given the tasks that have answers. The question's own come first in the graph."""
    content, answered = question.content, np.flatnonzero(graph.answers_per_task())
    assert content is not None
    cells = graph.n_tasks * (1 if question.scale else graph.n_classes)
    needed = _BYTES_A_CELL * cells + _BYTES_AN_ANSWER * graph.n_answers
    require_memory(needed, f"Weighing the content of {graph.n_tasks:,} tasks", "Split the job.")
    posterior = fit(graph.take(answered))
    assert isinstance(posterior.shards, LocalShards)
    fitted, learners = Shard.join(posterior.shards.pieces), list(_learners(content))
    step("Weighing the content")
    weigh = _on_scale if question.scale else _on_classes
    posterior, found = weigh(posterior, fitted, graph, question, learners, threads)
    unanswered = question.graph.answers_per_task()[:: question.width] == 0
    found = {"sources": content.sources, **found, "unanswered_tasks": int(unanswered.sum())}
    findings, notes = posterior.findings | {"content": found}, (*posterior.notes, *_notes(found))
    return replace(posterior, findings=findings, notes=notes)


def _learners(content: Content) -> Iterator[tuple[Ints, Callable[[Floats, Floats], Floats]]]:
    if content.text or content.features:
        from crowdbp.models.content import classifier  # late, since scikit-learn is optional

        if content.text:
            yield from ((content.text[0], one) for one in classifier.of_text(content.text[1]))
        if rows := content.features:
            yield from ((rows.tasks, one) for one in classifier.of_features(rows.values))


def _opinions(given: list[Rows], learners: Learners, targets: Floats, known: Flags) -> Floats:
    """Sources by targets by tasks, each of unit size about 0, which a task without content gets."""
    rows = list(given)
    for tasks, learn in learners:
        own, weights = targets.T[tasks], known[tasks].astype(np.float32)
        own = own - weights @ own / max(weights.sum(), 1)
        # Probabilities add up to 1, so the last class needs no regression of its own.
        found = learn(own[:, : max(len(targets) - 1, 1)], weights)
        rows.append(Rows(tasks, np.c_[found, -found.sum(1)][:, : len(targets)]))
    opinions = np.zeros((len(rows), *targets.shape))
    for opinion, part in zip(opinions, rows, strict=True):
        centred = part.values - part.values.mean(0, dtype=np.float64)
        if len(targets) > 1:
            centred -= centred.mean(1, keepdims=True)
        opinion[:, part.tasks] = centred.T / max(centred.std(), 1e-6)
    return opinions


def _spread(rows: Rows | None, n_tasks: int) -> Floats | None:
    if rows is None:
        return None
    table = np.full((rows.values.shape[1], n_tasks), np.nan)
    table[:, rows.tasks] = rows.values.T
    return table


def _on_classes(
    posterior: Posterior, fitted: Shard, graph: Graph, question: Question, learners: Learners,
    threads: int | None,
) -> tuple[Posterior, dict[str, Any]]:  # fmt: skip
    assert question.content is not None
    k, width, answered = graph.n_classes, question.width, graph.answers_per_task() > 0
    before = np.full((k, graph.n_tasks), 1 / k)
    before[:, answered] = (fitted.blind or fitted.beliefs).dense().T
    after, trust = before.copy(), np.zeros(width)
    discount = posterior.crowd.discount if posterior.crowd else np.ones(graph.n_workers)
    for j in range(width if k > 1 else 0):  # each option of a tick list is a job of its own
        tasks = np.r_[j : question.graph.n_tasks : width]
        if width == 1:  # a warm start's other tasks have no content, but tell of the workers
            tasks = np.arange(graph.n_tasks)
        part, given = graph.take(tasks), question.content.predictions
        if given and question.options is not None:
            given = Rows(given.tasks, np.c_[1 - given.values[:, j], given.values[:, j]])
        gold, beliefs = part.gold != NO_GOLD, before.take(tasks, 1)
        targets = np.where(gold, part.gold == np.arange(k)[:, None], beliefs)
        logs = [Rows(given.tasks, np.log(given.values + x)) for x in FLOORS] if given else []
        opinions = _opinions(logs, learners, targets, answered[tasks] | gold)
        after[:, tasks], trust[j] = classes.combine(
            part, beliefs, opinions, discount, _spread(given, len(tasks))
        )
    shards = LocalShards.of(Shard(graph, Beliefs.listing(after.T, graph)), threads)
    # The default model lets gold judge its beliefs as a whole, and these are new ones.
    crowd = posterior.crowd if trust.max() > 0.5 else None
    if crowd and (correction := weigh_gold(shards, crowd.exact)):
        shards.each(correct, correction)
    shards.each(withhold_certainty)
    own = np.flatnonzero((answered & (graph.gold == NO_GOLD))[: question.graph.n_tasks])
    old, new = before.argmax(0)[own], after.argmax(0)[own]
    return replace(posterior, shards=shards), {
        "trust": round(float(trust.max()), 4),
        "labels_changed": len(np.unique(own[old != new] // width)),
        "accuracy_added": float((after[new, own] - after[old, own]).sum() / max(len(own), 1)),
    }


def _on_scale(
    posterior: Posterior, fitted: Shard, graph: Graph, question: Question, learners: Learners,
    threads: int | None,
) -> tuple[Posterior, dict[str, Any]]:  # fmt: skip
    assert isinstance(posterior, ScalePosterior) and fitted.scores
    assert question.content and question.scale
    sizes, given = graph.answers_per_task(), question.content.predictions
    mean, variance, answered = np.zeros(graph.n_tasks), np.ones(graph.n_tasks), sizes > 0
    mean[answered], variance[answered] = fitted.scores.standard, fitted.scores.variance
    opinions = _opinions([given] if given else [], learners, mean[None], answered)[:, 0]
    said, checked = _spread(given, graph.n_tasks), float(np.mean(sizes[answered] > 1))
    moved, after, trust = scores.combine(
        mean, variance, opinions, None if said is None else said[0], checked
    )
    own = np.flatnonzero(answered[: question.graph.n_tasks])
    shards = LocalShards.of(graph, threads)
    return rescored(posterior, shards, moved, after, question.scale, checked=trust > 0.5), {
        "trust": round(trust, 4),
        "variance_removed": float(1 - after[own].sum() / variance[own].sum()),
    }


def _notes(found: dict[str, Any]) -> Iterator[str]:
    what = " and ".join(", ".join(found["sources"]).rsplit(", ", 1))
    if found["trust"] < 0.1 and not found.get("labels_changed"):
        copied = ", other than by repeating them" * ("predictions" in found["sources"])
        yield f"The {what} did little to foretell the answers{copied}, and got next to no weight."
    elif "labels_changed" in found:
        yield (
            f"The {what} changed {counted(found['labels_changed'], 'label')}, which should add"
            f" about {100 * found['accuracy_added']:.1f} points of accuracy."
        )
    else:
        yield f"The {what} removed {found['variance_removed']:.0%} of the scores' error variance."
    if count := found["unanswered_tasks"]:
        basis = "are little more than guesses" if found["trust"] < 0.1 else f"rest on the {what}"
        yield f"There are no answers on {counted(count, 'task')}, where the results {basis}."
