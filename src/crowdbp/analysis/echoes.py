"""Workers who repeat each other, mistakes included.

Two excellent workers also agree nearly always, so agreement only raises suspicion. The suspects
are then given one voice between them and judged by everyone else. They echo each other if they make
mistakes, and yet differ far less often than independent workers with those mistakes would.
"""

import numpy as np

from crowdbp.analysis.accuracy import FLAT_PRIOR, summarise
from crowdbp.analysis.jury import Hearing, Jury
from crowdbp.analysis.panel import weigh_panel
from crowdbp.analysis.record import MET, NO_TABLE, NOBODY, RIGHT
from crowdbp.analysis.twins import FEWEST_SHARED, MOST_DIFFERING, Twins, connect, find_twins
from crowdbp.runtime.arrays import Flags, Floats, Ints

# Shares of differing answers that raise suspicion. Close copies are tried first, on their own,
# so that good workers who are merely alike can still judge them.
SUSPECT = (0.04, MOST_DIFFERING)
FEWEST_OTHERS = 1.5  # against a single other voice, there is no telling who errs
FLAWLESS = 0.95  # above this accuracy there are too few mistakes to go by
FAR_LESS = 0.4  # of the disagreement expected
SURPRISE = 10.0  # and luck must have a chance below exp(-SURPRISE), as many pairs are tried


def hear_with_echoes(jury: Jury) -> tuple[Hearing, Ints]:
    """A hearing in which echoes have one voice, and the worker whom each one echoes, or NOBODY."""
    hearing = jury.hear()
    record, n = hearing.bench.record, len(jury.answers)
    twins = find_twins(jury.shards, (record.checked >= FEWEST_SHARED) & ~record.one_class)
    proven = tried = heard = np.zeros(len(twins.worker), np.bool_)
    for share in SUSPECT:
        close = twins.differing <= share * twins.shared
        if not (close & ~tried).any():
            continue
        tried = close
        company = weigh_panel(jury.shards, record.accuracy, _groups(twins, close, n)).company
        suspect = proven | close & (company >= FEWEST_OTHERS * jury.answers)[twins.worker]
        if (suspect & ~proven).any():
            hearing, heard = jury.hear(_groups(twins, suspect, n)), suspect
            proven = proven | (suspect & _too_alike(twins, hearing))
    if (heard != proven).any():
        hearing = jury.hear(_groups(twins, proven, n))
    return hearing, _echoed(twins, proven, hearing)


def _groups(twins: Twins, linked: Flags, n: int) -> Ints:
    return connect(twins.worker[linked], twins.twin[linked], n)


def _too_alike(twins: Twins, hearing: Hearing) -> Flags:
    record = hearing.bench.record
    k = len(record.shares)
    # Both get the benefit of the doubt: the higher their accuracy, the more they should agree.
    p, q = (
        summarise(hearing.evidence.of(side), FLAT_PRIOR, (0.9995,))[1]
        for side in (twins.worker, twins.twin)
    )
    expected = 1 - p * q - (1 - p) * (1 - q) / max(k - 1, 1)
    # Workers who find the same class hard also agree more, with no copying.
    rows = record.row[twins.worker], record.row[twins.twin]
    tabled = (rows[0] != NO_TABLE) & (rows[1] != NO_TABLE)
    ours, theirs = (record.tables[side[tabled]] for side in rows)
    s, t = ((table[:, :, RIGHT] + 1) / (table[:, :, MET] + 2) for table in (ours, theirs))
    by_class = (ours[:, :, MET] * (s + t - 2 * s * t)).sum(1) / ours[:, :, MET].sum(1)
    expected[tabled] = np.minimum(expected[tabled], by_class)
    seen = twins.differing / np.maximum(twins.shared, 1)
    surprise = twins.shared * _divergence(seen, expected)  # Chernoff's bound
    erring = np.maximum(p, q) <= FLAWLESS
    proven: Flags = erring & (seen <= FAR_LESS * expected) & (surprise >= SURPRISE)
    return proven


def _divergence(p: Floats, q: Floats) -> Floats:
    p, q = np.clip(p, 1e-12, 1 - 1e-12), np.clip(q, 1e-12, 1 - 1e-12)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


def _echoed(twins: Twins, proven: Flags, hearing: Hearing) -> Ints:
    """The likely source of a group is spared: the busiest, the most echoed, then the most accurate.

    Nothing tells a worker from an exact copy on the same tasks, so there both are named.
    """
    record, group = hearing.bench.record, hearing.bench.group
    echoed = np.full(len(group), NOBODY, np.int32)
    members = np.flatnonzero(group != NOBODY)
    if not len(members):
        return echoed
    links = np.unique(np.sort([twins.worker[proven], twins.twin[proven]], axis=0), axis=1)
    named = np.bincount(links.ravel(), minlength=len(group))
    keys = (record.accuracy, named, record.checked)
    ranked = members[np.lexsort([key[members] for key in keys])]
    source = np.full(len(group), NOBODY, np.int32)
    source[group[ranked]] = ranked  # the last of each group stands
    echoed[members] = np.where(source[group[members]] == members, NOBODY, source[group[members]])
    same = proven & (twins.differing == 0) & (twins.shared == record.checked[twins.worker])
    same &= (twins.shared == record.checked[twins.twin]) & (echoed[twins.worker] == NOBODY)
    echoed[twins.worker[same]] = twins.twin[same]
    return echoed
