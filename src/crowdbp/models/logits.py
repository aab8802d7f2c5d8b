"""Beliefs as logarithms, in which models are combined. REST's is that of any one of its classes."""

import math

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST, Beliefs
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel


def logits_of(beliefs: Beliefs, floor: float) -> Floats:
    """The logarithm of each option's probability plus `floor`."""
    p = beliefs.p
    if beliefs.n_classes > ALL_LISTED:
        p = p.copy()
        p[beliefs.start[1:] - 1] = beliefs.each_unlisted()
    logits: Floats = np.log(p + np.float32(floor))
    return logits


def believe(beliefs: Beliefs, logits: Floats) -> None:
    """Set each task's probabilities in proportion to the exponentials of its logits."""
    _softmax(beliefs.start, beliefs.option, beliefs.n_classes, logits.astype(np.float32), beliefs.p)


@kernel
def _softmax(first: Ints, option: Ints, k: int, logits: Floats, p: Floats) -> None:
    for i in range(len(first) - 1):
        options = range(index(first[i]), index(first[i + 1]))
        top, total = logits[first[i]], 0.0
        for j in options:
            top = logits[j] if logits[j] > top else top
        for j in options:
            classes = k + 1 - (first[i + 1] - first[i]) if option[j] == REST else 1
            p[j] = classes * math.exp(logits[j] - top)
            total += p[j]
        for j in options:
            p[j] /= total
