"""Combines the members, with weights that are smooth functions of the job's diagnostics.

Equations (12) and (13) of docs/method.md. benchmarks/constants.py fits the coefficients.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from crowdbp.engine.shards import Shard
from crowdbp.models.auto.diagnostics import Diagnosis
from crowdbp.models.auto.members import TERMS, Opinions, Overall, terms
from crowdbp.runtime.arrays import Floats

EXACT = "share of exact beliefs"


@dataclass(frozen=True)
class Weights:
    terms: Floats
    exact: float  # the share of the beliefs that is belief propagation's own, untempered

    @classmethod
    def of(cls, diagnosis: Diagnosis, constants: Any = None) -> "Weights":
        """A job beyond the range that the constants were fitted on is taken to be at its edge."""
        constants = constants or fitted_constants()
        low, high = np.array(list(constants["range"].values())).T
        job = np.append(1, np.clip([diagnosis.figures[x] for x in constants["range"]], low, high))
        sums = np.array([constants["coefficients"][name] for name in (*TERMS, EXACT)]) @ job
        shares = (1 + np.tanh(sums / 2)) / 2 * (1 - diagnosis.noise)
        return cls(shares[:-1] * list(TERMS.values()), float(shares[-1]))


@cache
def fitted_constants() -> Any:
    return json.loads(files("crowdbp.models.auto").joinpath("constants.json").read_text())


def combine(shard: Shard, opinions: Opinions, overall: Overall, weights: Weights) -> None:
    logits = np.zeros_like(shard.beliefs.p)
    for weight, term in zip(weights.terms, terms(shard, opinions, overall), strict=True):
        logits += np.float32(weight) * term
    shard.beliefs = shard.beliefs.softmax(logits)
    shard.beliefs.p[:] += np.float32(weights.exact) * (opinions.propagated.p - shard.beliefs.p)
