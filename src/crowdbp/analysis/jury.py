"""Judge every answer by the other answers to its task.

A model's beliefs cannot serve as they are: they hold the worker's own answer, with a weight that
differs from model to model. So they only say, to begin with, how far each worker is to be believed.
Each task's class is then worked out afresh from its answers, where any one can be left out exactly.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.analysis.accuracy import Evidence
from crowdbp.analysis.record import (
    AHEAD,
    CROWD_WEIGHT,
    MET,
    NO_TABLE,
    NOBODY,
    RIGHT,
    SAID,
    Record,
    lay_out,
    tally,
)
from crowdbp.data.beliefs import REST, Beliefs
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.models.weighted import answers_per_worker
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.progress import step
from crowdbp.runtime.simd import prefetch

MAX_ROUNDS = 40
SETTLED = 0.3  # rounds end when accuracies have less than this many standard errors left to move
SLOWEST = 0.95  # the highest ratio of one move to the last that is taken at its word
SEATS = 12  # among this many of the busiest workers, doubt about one widens the others' intervals


@dataclass(frozen=True)
class Bench:
    """What a round needs to know of the workers."""

    record: Record
    group: Ints  # workers who echo each other share a number, and one voice; others have NOBODY
    seat: Ints  # 0 to SEATS - 1 for the busiest workers, else NOBODY

    def shapes(self) -> Shapes:
        return {"evidence": (len(self.seat), 4), "overlap": (SEATS, SEATS)}


@dataclass(frozen=True)
class Hearing:
    bench: Bench  # as the last round left it
    evidence: Evidence
    believed: Record  # by the model's own beliefs


class Jury:
    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self.answers = answers_per_worker(shards).astype(np.int64)

    def hear(self, group: Ints | None = None) -> Hearing:
        """Judge tasks and workers in turn until they settle."""
        shards = self.shards
        row, shapes = lay_out(self.answers, shards.n_classes)
        record = believed = Record.from_totals(shards.total(_begin, shapes, row), row)
        if group is None:
            group = np.full(shards.n_workers, NOBODY, np.int32)
        bench = Bench(_hushed(record, group), group, _seats(record.checked, group))
        last_move, most_ahead = None, 2.0 if (group == NOBODY).all() else 10.0
        for _ in range(MAX_ROUNDS):
            step("rating workers")
            before = bench.record
            totals = shards.total(_round, shapes | bench.shapes(), bench)
            record = _with_silences(Record.from_totals(totals, row))
            p = before.accuracy
            # In standard errors, with each worker weighed by their answers.
            move = (record.accuracy - p) * record.checked / np.sqrt(p * (1 - p))
            ahead = 1.0
            if last_move is not None:
                rate = (move * last_move).sum() / (last_move * last_move).sum()
                ahead = 1 / (1 - np.clip(rate, 0, SLOWEST))
            most_ahead = max(most_ahead, ahead)
            if most_ahead**2 * (move * move).sum() <= SETTLED**2 * record.checked.sum():
                break
            # Moves that shrink at a steady rate add up to a known length, so go there at once.
            bench = replace(bench, record=record if ahead < 2 else _onward(before, record, ahead))
            last_move = move if ahead < 2 else None
        evidence = Evidence(p, totals["evidence"])
        _allow_for_doubt(evidence, bench.seat, totals["overlap"])
        return Hearing(replace(bench, record=record), evidence, believed)


@contextmanager
def sitting(shards: Shards) -> Iterator[Jury]:
    """A jury, whose beliefs the shards keep beside the model's until the block ends."""
    try:
        yield Jury(shards)
    finally:
        shards.each(_forget)


def judge_gold(shard: Shard, bench: Bench) -> Beliefs:
    """What the answers alone say of every task, gold or not."""
    scratch: Totals = {name: np.zeros(shape) for name, shape in bench.shapes().items()}
    _rejudge(shard, bench, scratch, trust_gold=False)
    return replace(shard.beliefs, p=shard.kept["jury"])


def _seats(checked: Floats, group: Ints) -> Ints:
    """A group has one seat. Those level with the first left out are too, so order has no say."""
    members = np.flatnonzero(group != NOBODY)
    load = np.where(group == NOBODY, checked, 0)
    np.maximum.at(load, group[members], checked[members])
    bar = np.sort(load)[-SEATS - 1] if len(load) > SEATS else 0
    seat = np.full(len(load), NOBODY, np.int8)
    seated = np.flatnonzero(load > bar)
    seat[seated] = np.arange(len(seated))
    seat[members] = seat[group[members]]
    return seat


def _onward(before: Record, after: Record, ahead: float) -> Record:
    """Go `ahead` times as far as from `before` to `after`, as far as counts can go."""

    def onward(old: Floats, new: Floats, least: Floats | float, most: Floats | float) -> Floats:
        # Rounds cannot leave a bound once they are on it, so stop half way there.
        far = old + ahead * (new - old)
        return np.clip(far, (least + new) / 2, (most + new) / 2)

    old, new, tables = before.tables, after.tables, after.tables.copy()
    said, checked = new[..., SAID], after.checked[after.tabled, None]
    right = tables[..., RIGHT] = onward(old[..., RIGHT], new[..., RIGHT], 0, said)
    was, now = (table[..., MET] - table[..., RIGHT] for table in (old, new))
    tables[..., MET] = right + onward(was, now, 0, checked - said)
    shares = onward(before.shares, after.shares, 0, 1)
    right = onward(before.right, after.right, 0, after.checked)
    return _with_silences(Record(after.checked, right, after.row, tables, shares / shares.sum()))


def _hushed(record: Record, group: Ints) -> Record:
    """Give groups no weight in the first round, since the model may have been led by them."""
    record, member = _with_silences(record), group != NOBODY
    if not member.any():
        return record
    k, tables = len(record.shares), record.tables.copy()
    rows = record.row[member & (record.row != NO_TABLE)]
    tables[rows] = record.checked[record.tabled[rows], None, None] * np.array([1, 1 / k, 1]) / k
    return replace(record, right=np.where(member, record.checked / k, record.right), tables=tables)


def _with_silences(record: Record) -> Record:
    """A rule speaks by choosing its tasks, so its answers are set against all tasks' classes."""
    rules = record.one_class
    record.tables[record.row[rules], :, MET] = record.checked[rules, None] * record.shares
    return record


def _allow_for_doubt(evidence: Evidence, seat: Ints, overlap: Floats) -> None:
    """Weaken the evidence by how far the workers who supplied it are themselves in doubt.

    `overlap` and its transpose add up to the Fisher information of the seated workers' accuracies.
    It matters in a small panel: two judges alone can never show which of them errs.
    """
    seated = np.flatnonzero(seat != NOBODY)
    # Beforehand, an error rate is taken as known to within its own size.
    error = np.full(SEATS, 1e-9)
    np.maximum.at(error, seat[seated], 1 - evidence.centre[seated])
    information = overlap + overlap.T + np.diag(1 / error**2)
    scale = np.sqrt(np.diag(information))
    inflation = np.diag(np.linalg.inv(information / np.outer(scale, scale)))
    evidence.sums[seated] /= inflation[seat[seated], None]


def _begin(shard: Shard, totals: Totals, row: Ints) -> None:
    shard.kept["jury"] = shard.beliefs.p.copy()
    tally(shard, shard.beliefs.p, row, totals)


def _round(shard: Shard, totals: Totals, bench: Bench) -> None:
    _rejudge(shard, bench, totals, trust_gold=True)
    tally(shard, shard.kept["jury"], bench.record.row, totals)


def _rejudge(shard: Shard, bench: Bench, totals: Totals, trust_gold: bool) -> None:
    g, b, record = shard.graph, shard.beliefs, bench.record
    _judge(
        g.start, g.worker, g.label, shard.slots, g.gold, trust_gold,
        b.start, b.option, shard.kept["jury"],
        record.checked, record.accuracy, record.row, record.tables, record.evenness, record.shares,
        bool(bench.group.max() != NOBODY), bench.group, bench.seat,
        totals["evidence"], totals["overlap"],
    )  # fmt: skip


def _forget(shard: Shard) -> None:
    shard.kept.pop("jury", None)


@kernel
def _judge(
    start: Ints, worker: Ints, label: Ints, slot: Ints, gold: Ints, trust_gold: bool,
    first: Ints, option: Ints, p: Floats,
    checked: Floats, accuracy: Floats, row: Ints, tables: Floats, evenness: Floats,
    shares: Floats, grouped: bool, group: Ints, seat: Ints, evidence: Floats, overlap: Floats,
) -> None:  # fmt: skip
    """Renew `p`, and add each answer's slope t to its worker's evidence.

    With x the chance that an answer is right by the others, the likelihood of accuracy a has the
    factor f(a) = x a + (1 - x)(1 - a) / (k - 1), and t = f'(a) / f(a).
    """
    k, longest = len(shares), 0
    for i in range(len(gold)):
        longest = max(longest, start[i + 1] - start[i])
    rivals = float(max(k - 1, 1))
    score, carried, coin = np.empty(k + 1), np.zeros(k + 1), np.empty(longest)
    speaker = np.zeros(len(group), np.int64)  # for each group, 1 + its answer that counts
    slopes, seats = np.empty(SEATS), np.empty(SEATS, np.uintp)
    sums, cells = evidence.reshape(-1), tables.reshape(-1)
    for i in range(len(gold)):
        begin, base, width = index(start[i]), index(first[i]), index(first[i + 1] - first[i])
        answers = range(begin, index(start[i + 1]))
        counted = 1.0 if len(answers) > 1 or gold[i] != NO_GOLD else 0.0
        for j in range(width):
            score[j] = k + 1.0 - width if option[base + j] == REST else k * shares[j]
        for e in answers if grouped else range(begin, begin):
            g = group[worker[e]]
            if g != NOBODY and (
                speaker[g] <= start[i] or accuracy[worker[e]] > accuracy[worker[speaker[g] - 1]]
            ):
                speaker[g] = e + 1

        # Multiply in each answer's odds, from its worker's record without this task.
        large = False
        for e in answers:
            ahead = min(e + index(AHEAD), index(len(worker) - 1))
            soon = worker[ahead]
            prefetch(checked, soon)
            prefetch(accuracy, soon)
            prefetch(sums, 4 * soon)
            prefetch(evenness, row[soon])
            prefetch(cells, 3 * (row[soon] * k + label[ahead]))
            u, a = index(worker[e]), index(slot[e])
            own, n = counted * p[base + a], checked[u] + CROWD_WEIGHT
            hits = max(accuracy[u] * n - own, 1e-9)
            misses = max(n - counted - hits, 1e-9)
            odds = coin[e - begin] = hits * rivals / misses
            if grouped and group[u] != NOBODY and speaker[group[u]] != e + 1:
                continue
            if row[u] != NO_TABLE:
                r, c = index(row[u]), index(label[e])
                pull = evenness[r] / (n - counted)
                right, met = tables[r, c, RIGHT] - own, tables[r, c, MET] - own
                wrong = max(tables[r, c, SAID] - counted - right, 0.0)
                others = checked[u] - counted - met
                odds = (right + pull * hits) * (others + evenness[r] * rivals)
                odds /= (met + evenness[r]) * (wrong + pull * misses)
            score[a] *= odds
            if not 1e-100 < score[a] < 1e100:
                carried[a] += math.log(score[a])
                score[a], large = 1.0, True
        if large:
            top = -math.inf
            for j in range(width):
                carried[j] += math.log(score[j] + 1e-300)
                top = max(top, carried[j])
            for j in range(width):
                score[j], carried[j] = math.exp(carried[j] - top), 0.0
        if trust_gold and gold[i] != NO_GOLD:
            for j in range(width):
                score[j] = 1.0 if option[base + j] == gold[i] else 0.0
        total = 0.0
        for j in range(width):
            total += score[j]
        scale = 1 / total
        for j in range(width):
            p[base + j] = score[j] * scale
        if not counted:
            continue

        # Take each answer, or the one that spoke for its group, back out.
        present = 0
        for e in answers:
            u, voice = index(worker[e]), e
            if grouped and group[u] != NOBODY:
                voice = index(speaker[group[u]] - 1)
            odds, spoken = coin[voice - begin], score[index(slot[voice])]
            yes, no = spoken, (total - spoken) * odds
            if slot[voice] != slot[e]:
                yes = score[slot[e]] * odds
                no = max(no - yes, 0.0) + spoken
            yes *= rivals
            slope = (yes - no) / (yes * accuracy[u] + no * (1 - accuracy[u]))
            up, down = max(slope, 0.0), min(slope, 0.0)
            evidence[u, 0] += up
            evidence[u, 1] += up * up
            evidence[u, 2] += down
            evidence[u, 3] += down * down
            if seat[u] != NOBODY and voice == e and present < SEATS:
                s = index(seat[u])
                overlap[s, s] += slope * slope / 2
                if gold[i] == NO_GOLD:  # on gold, nobody is judged by another
                    for m in range(index(present)):
                        overlap[s, seats[m]] += slope * slopes[m]
                    slopes[present], seats[present] = slope, s
                    present += 1
