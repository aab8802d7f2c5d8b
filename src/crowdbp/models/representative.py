"""Whether gold looks like a random sample of the tasks."""

import math

import numpy as np

from crowdbp.runtime.arrays import Floats

DOUBTS = np.array([0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5])  # cuts that group tasks by confidence
LIKE_JOB = 4.0  # a picked sample's mix is a Dirichlet about the job's, worth this many tasks


def unlike(sample: Floats, job: Floats) -> float:
    """The log Bayes factor for the sample's mix being its own, and not the job's."""
    seen, shares = sample[sample > 0], job[sample > 0] / job.sum()
    own = sum(map(math.lgamma, seen + LIKE_JOB * shares)) - sum(map(math.lgamma, LIKE_JOB * shares))
    own += math.lgamma(LIKE_JOB) - math.lgamma(LIKE_JOB + seen.sum())
    return float(own - seen @ np.log(shares))
