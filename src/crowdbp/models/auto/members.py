"""Fits the models that the default pools, and lays out their evidence as terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import NO_GOLD
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import Shard, Sharded, Shards
from crowdbp.engine.sweeps import Run, run
from crowdbp.models.auto.local_shares import local_shares
from crowdbp.models.auto.screening import Screening
from crowdbp.models.confusion import (
    HABIT_ANSWERS,
    Confusion,
    Tables,
    one_against_rest,
    start_from_vote,
)
from crowdbp.models.counts import Counts
from crowdbp.models.majority import votes
from crowdbp.models.one_coin import Powers, propagate
from crowdbp.runtime.arrays import EMPTY, Floats, Ints

# A member is only a part of the result, so it need not settle as finely as a model alone.
TOLERANCE = 5e-3
TABLE_SWEEPS = 10  # tables that have not settled by then are drifting away from the answers
MEMBER_DOUBT = 0.02  # however sure a member is, it is taken to be wrong this often
VOTE_DOUBT = 0.5  # imagined answers, spread over the classes

# Each term, with the most weight that it can have. A share must never count for more than it is.
TERMS = {
    "vote's shares": 1.0,
    "tables' shares": 1.0,
    "local shares": 1.5,
    "belief propagation": 2.0,
    "first tables": 2.0,
    "second tables": 2.0,
    "one against the rest": 2.0,
    "last tables' mean": 2.0,
    "last tables": 2.0,
    "plain vote": 2.0,
    "surprising vote": 2.0,
}


class Opinions(NamedTuple):
    """What the members say of one shard's tasks."""

    local: Floats
    vote: Beliefs
    propagated: Beliefs
    first: Beliefs  # by tables counted against the vote
    against_rest: Floats  # by the tables counted against `first`, a class at a time
    second: Beliefs  # by those same tables, whole
    last: Beliefs
    voices: Floats  # for each task, the sum of its answers' weights


class Overall(NamedTuple):
    """What the terms need of the job as a whole."""

    vote_shares: Floats
    table_shares: Floats
    surprise: Floats  # workers by columns: an answer's weight, less what habit explains of it
    column: Ints
    discount: Floats


@dataclass(frozen=True)
class Members:
    opinions: Sharded[Opinions]
    overall: Overall
    propagated: Shards  # with belief propagation's beliefs
    prior: Prior
    mix_correlation: float
    sweeps: int
    converged: bool


def fit_members(shards: Shards, screening: Screening, prior: Prior | None) -> Members:
    """The shards are left with the last tables' beliefs."""
    attention, discount = (
        powers if powers.min() < 1 else EMPTY
        for powers in (screening.attention, screening.duplicates.discount)
    )
    shards.each(start_from_vote, screening.weights)
    vote, counts = shards.make(_beliefs), Counts.take(shards, screening.columns)
    local, mix_correlation = local_shares(shards, counts)

    propagated = shards.blank()
    coin = propagate(propagated, prior, Powers(attention, discount), local, tolerance=TOLERANCE)

    model = Confusion.of(counts, discount)
    first, against_rest, second, last = _fit_tables(shards, model, counts, local)
    parts = local, vote, propagated, first, against_rest, second, screening.weights
    opinions = shards.make(_opinions, *parts)
    if any(shards.each(Shard.has_gold)):
        _remove_echoes(shards, screening, model, local, opinions)

    overall = Overall(
        counts.shares,
        last.shared.shares,
        _surprise(screening),
        screening.columns.of,
        screening.duplicates.discount,
    )
    return Members(
        opinions, overall, propagated, coin.shared.skills.prior,
        mix_correlation, coin.sweeps + 2 + last.sweeps, coin.converged,
    )  # fmt: skip


def _fit_tables(
    shards: Shards, model: Confusion, counts: Counts, local: Sharded[Floats]
) -> tuple[Sharded[Beliefs], Sharded[Floats], Sharded[Beliefs], Run[Tables, Floats]]:
    """From the vote and its `counts`: the opinions first, against_rest, second and last."""
    # The vote's shares carry the workers' biases, so the first tables are counted without them.
    even = replace(model, learn_shares=False)
    tables = run(even, shards, even.tables(counts), local, max_sweeps=1).shared
    first, against_rest = shards.make(_beliefs), shards.make(one_against_rest, tables)
    tables = tables._replace(shares=counts.shares)
    tables = run(model, shards, tables, local, max_sweeps=1).shared
    second = shards.make(_beliefs)
    last = run(model, shards, tables, local, max_sweeps=TABLE_SWEEPS, tolerance=TOLERANCE)
    return first, against_rest, second, last


def _remove_echoes(
    shards: Shards, screening: Screening, model: Confusion, local: Sharded[Floats],
    opinions: Sharded[Opinions],
) -> None:  # fmt: skip
    """Judge the gold tasks by tables through which their own gold cannot come back to them.

    Gold moves its workers' tables, those move the workers' other tasks, and those the next tables.
    Taking a task out of the counts leaves that echo, which would flatter any test on the gold. So
    the tables are fitted again without gold, which then enters only their final count.
    """
    hidden = shards.derive(Shard.without_gold).blank()
    hidden.each(start_from_vote, screening.weights)
    first, *_ = _fit_tables(hidden, model, Counts.take(hidden, screening.columns), local)
    found: list[Any] = []
    for beliefs in (first, hidden.make(_beliefs)):
        known = shards.derive(_believing, beliefs)
        tables = model.tables(Counts.take(known, screening.columns))
        found += [] if found else [known.make(one_against_rest, tables)]
        run(model, known, tables, local, max_sweeps=1)
        found.append(known.make(_beliefs))
    shards.each(_replace_on_gold, opinions, *found)


def _believing(shard: Shard, beliefs: Beliefs) -> Shard:
    blank = shard.blank()
    blank.beliefs.p[:] = beliefs.p
    return blank


def _replace_on_gold(
    shard: Shard, opinions: Opinions, against_rest: Floats, second: Beliefs, last: Beliefs
) -> None:
    known = np.repeat(shard.graph.gold != NO_GOLD, np.diff(shard.beliefs.start))
    np.copyto(opinions.against_rest, against_rest, where=known)
    np.copyto(opinions.second.p, second.p, where=known)
    np.copyto(opinions.last.p, last.p, where=known)


def terms(shard: Shard, opinions: Opinions, overall: Overall) -> Iterator[Floats]:
    """In the order of TERMS, a logit for each option. Evidence has its class shares taken out.

    Evidence grows as the root of a task's answers, since real answers are never independent.
    """
    b, o, k = shard.beliefs, opinions, shard.graph.n_classes
    by_vote, by_tables = (np.log(b.by_class(shares)) for shares in overall[:2])
    local, root = np.log(o.local), b.by_task(1 / np.sqrt(o.voices))
    yield by_vote
    yield by_tables
    yield local
    yield o.propagated.logits(MEMBER_DOUBT / k)
    yield (o.first.logits() - local) * root
    yield (o.second.logits() - local - by_vote) * root
    yield o.against_rest * root
    yield (o.last.logits() - local - by_tables) * root * root
    yield o.last.logits(MEMBER_DOUBT / k)
    yield votes(shard, overall.discount) * root
    yield np.log(votes(shard, overall.surprise, overall.column) + np.float32(VOTE_DOUBT / k))


def _surprise(screening: Screening) -> Floats:
    """An answer that its worker always gives counts for little."""
    said, sizes, k = screening.said, screening.columns.sizes, screening.shards.n_classes
    usual, imagined = (said.sum(0) + sizes) / (said.sum() + k), HABIT_ANSWERS * k
    own = (said + imagined * usual) / (screening.columns.answers[:, None] + imagined)
    weights = (sizes - own) / (sizes - usual) * screening.weights[:, None]
    return np.ascontiguousarray(weights, np.float32)


def _beliefs(shard: Shard) -> Beliefs:
    return replace(shard.beliefs, p=shard.beliefs.p.copy())


def _opinions(
    shard: Shard, local: Floats, vote: Beliefs, propagated: Shard, first: Beliefs,
    against_rest: Floats, second: Beliefs, weights: Floats,
) -> Opinions:  # fmt: skip
    voices = np.maximum(np.add.reduceat(votes(shard, weights), shard.beliefs.start[:-1]), 1)
    return Opinions(
        local, vote, propagated.beliefs, first, against_rest, second, shard.beliefs, voices
    )
