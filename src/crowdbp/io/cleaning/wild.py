"""Finds slips among answers that have no range to rule them out, such as 1700 for 170, or -999.

One such number would outweigh all the others in every mean and variance.
"""

import numpy as np

from crowdbp.io.cleaning.encode import Encoded
from crowdbp.io.peers import Peers
from crowdbp.runtime.arrays import Flags, Floats, Ints

WILD = "far from all other answers"
TAIL = 0.05  # the usual answers are those between the two tails of this size
FAR = 3.0  # lengths of that span by which a wild answer lies outside it
NEAR = 0.5  # and within which the other answers on its task lie
HABIT = 0.1  # a worker who gives this share of such answers has a scale of their own


def wild_answers(answers: Encoded, values: Floats, peers: Peers) -> Flags:
    """Those far from the usual answers, from their task's, and from their worker's."""
    label, task, worker = answers.label.codes, answers.task.codes, answers.worker.codes
    counts = peers.total(np.bincount(label, minlength=len(values)))
    low, high = values[
        np.searchsorted(np.cumsum(counts), np.array([TAIL, 1 - TAIL]) * counts.sum())
    ]
    outside = np.maximum(low - values, values - high) / (high - low or np.inf)
    if not counts[outside > FAR].any():
        return np.zeros(len(label), np.bool_)
    far, near = (outside > FAR)[label], (outside < NEAR)[label]

    def share(codes: Ints, flags: Flags, n: int) -> Ints:
        return np.array([np.bincount(codes[flags], minlength=n), np.bincount(codes, minlength=n)])

    usual, size = share(task, near, len(answers.task.values))
    strays, given = peers.total(share(worker, far, len(answers.worker.values)))
    alone = (size > 1) & (usual == size - 1)
    return np.asarray(far & alone[task] & (strays <= np.maximum(HABIT * given, 1))[worker])
