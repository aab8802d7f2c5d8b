"""Who answered a task is evidence of its class, where workers see different mixes of classes."""

import numpy as np

from crowdbp.data.beliefs import REST
from crowdbp.engine.shards import Shard, Sharded, Shards, Tasks
from crowdbp.models.counts import Counts
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import larger

FEWEST_IMAGINED = 0.5  # tasks with the job's mix, so that no class is ever ruled out


def local_shares(shards: Shards, counts: Counts) -> tuple[Sharded[Floats], float]:
    """For each option, its class's share among its workers' other tasks over that in the job.

    Each worker's mix is shrunk to the job's by how much workers' mixes differ beyond luck. That is
    returned too, as the correlation between the classes of two tasks of one worker.
    """
    n, shares = np.maximum(counts.columns.answers, 1), counts.columns.fold(counts.shares)
    met, variety = counts.met[:, : len(shares)], max(1 - float(shares @ shares), 1e-9)
    apart = met - n[:, None] * shares
    excess = (np.einsum("uc,uc->u", apart, apart) / n - variety * (1 - n / shards.n_tasks)).sum()
    correlation = min(max(float(excess / (variety * (n - 1).sum() + 1e-9)), 0.0), 1.0)
    imagined = max(1 / (correlation + 1e-6) - 1, FEWEST_IMAGINED)
    tables = met + imagined * shares, 1 / (n - 1 + imagined), 1 / shares
    return shards.make(_ratios, counts.columns.of, *tables), correlation


def _ratios(shard: Shard, column: Ints, met: Floats, part: Floats, inverse: Floats) -> Floats:
    ratios = np.ones_like(shard.beliefs.p)
    _average(shard.tasks, shard.clamped(), column, (met, part, inverse), ratios)
    return ratios


@kernel
def _average(
    tasks: Tasks, p: Floats, column: Ints, mixes: tuple[Floats, Floats, Floats], ratios: Floats
) -> None:
    """Equation (11): the workers' mean of (N_u(s) - b_i(s) + m pi_s) / (r_u - 1 + m), over pi_s."""
    start, worker, _, _, _, first, option = tasks
    met, part, inverse = mixes
    for i in range(len(start) - 1):
        answers = range(index(start[i]), index(start[i + 1]))
        for j in range(index(first[i]), index(first[i + 1])):
            if len(answers) and option[j] != REST:
                c, total = index(column[index(option[j])]), 0.0
                for e in answers:
                    total += (met[index(worker[e]), c] - p[j]) * part[index(worker[e])]
                ratios[j] = larger(total * inverse[c] / len(answers), 1e-6)
