"""Combines the members, with weights that are smooth functions of the job's diagnostics.

Equations (12) and (13) of docs/method.md. benchmarks/constants.py fits the coefficients.
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from crowdbp.engine.shards import Shard
from crowdbp.models.auto.diagnostics import Diagnosis
from crowdbp.models.auto.members import TERMS, Opinions, Overall, terms
from crowdbp.runtime.arrays import Floats

# The members that can stand alone, untempered, where the answers bear them out. The second has its
# share of what the first leaves.
ALONE = ("belief propagation alone", "tables alone")
# Workers who never differ may be flawless, or one source read twice, and the answers cannot tell.
# So this share of the beliefs is then spread evenly.
UNTESTED = 0.04


@dataclass(frozen=True)
class Weights:
    terms: Floats
    propagation: float  # the share of the beliefs that is belief propagation's own
    tables: float  # the share that is the last tables' own
    even: float  # the share that is spread over all classes

    @classmethod
    def of(cls, diagnosis: Diagnosis, constants: Any = None) -> "Weights":
        """A job beyond the range that the constants were fitted on is taken to be at its edge."""
        constants = constants or fitted_constants()
        low, high = np.array(list(constants["range"].values())).T
        job = np.append(1, np.clip([diagnosis.figures[x] for x in constants["range"]], low, high))
        sums = np.array([constants["coefficients"][name] for name in (*TERMS, *ALONE)]) @ job
        shares = (1 + np.tanh(sums / 2)) / 2 * (1 - diagnosis.noise)
        even = UNTESTED * math.exp(-diagnosis.dissents)
        terms, (first, second) = shares[:-2] * list(TERMS.values()), shares[-2:].tolist()
        return cls(terms, first, (1 - first) * second, even)

    @property
    def exact(self) -> float:
        return self.propagation + self.tables


@cache
def fitted_constants() -> Any:
    return json.loads(files("crowdbp.models.auto").joinpath("constants.json").read_text())


def combine(shard: Shard, opinions: Opinions, overall: Overall, weights: Weights) -> None:
    logits = np.zeros_like(shard.beliefs.p)
    for weight, term in zip(weights.terms, terms(shard, opinions, overall), strict=True):
        logits += np.float32(weight) * term
    shard.beliefs = b = shard.beliefs.softmax(logits)
    b.p[:] *= np.float32(1 - weights.exact)
    b.p[:] += np.float32(weights.propagation) * opinions.propagated.p
    b.p[:] += np.float32(weights.tables) * opinions.last.p
    b.p[:] += np.float32(weights.even) * (b.sizes / b.n_classes - b.p)
