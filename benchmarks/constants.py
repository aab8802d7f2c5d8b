"""Choose the pool's constants on all families of data sets but one, and score on that one.

    python benchmarks/constants.py DATA

DATA is as for accuracy.py. A set's family is the letters that its name starts with.
"""

import itertools
import logging
import re
from pathlib import Path
from unittest import mock

import click
import numpy as np
from scoring import print_table, read_sets, score_codes

from crowdbp.engine.shards import LocalShards
from crowdbp.io.load import load_crowd
from crowdbp.models import ladder, pool, registry

GRID = {
    "POWER": (0.4, 0.5, 0.6),
    "ANSWERS_POWER": (0.0, 0.1, 0.2, 0.3),
    "CORRELATION_COST": (0.0, 10.0, 20.0),
    "MISFIT_COST": (0.0, 2.0, 4.0),
    "PANEL_COST": (0.0, 4.0, 8.0),
}
SETTINGS = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]


def scores_by_setting(data):
    """The models are fitted once; only the pooling is repeated."""
    crowd = load_crowd(data.answers)
    shards, scores = LocalShards.of(crowd.graph, threads=1), []
    tasks, classes = (
        {name: code for code, name in enumerate(ids.to_list())}
        for ids in (crowd.tasks, crowd.classes)
    )
    rows, truth = data.truth.index.map(tasks), data.truth.map(classes).to_numpy()

    def try_all(shards, *args):
        kept = shards.pieces[0].kept
        model = kept["model"]
        for setting in SETTINGS:
            kept["model"] = model.copy()
            with mock.patch.multiple(pool, **setting):
                pool.pool(shards, *args)
            scores.append(score_codes(shards.pieces[0].beliefs.dense()[rows], truth))

    with mock.patch.object(ladder, "pool", try_all):
        posterior = registry.fit(shards)
    return np.array(
        scores or [score_codes(posterior.beliefs().dense()[rows], truth)] * len(SETTINGS)
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--leave-out", default="quiz", help="A group too small to count in the means.")
def main(data, leave_out):
    logging.disable(logging.WARNING)
    sets = [one for one in read_sets(data) if one.group != leave_out]
    family = np.array([re.match("llm|[a-z]*", one.name)[0] for one in sets])
    scores = np.array([scores_by_setting(one) for one in sets])  # sets, settings, figures
    loss = scores[:, :, 1]
    held_out = [loss[family != name].mean(axis=0).argmin() for name in family]
    best = loss.mean(axis=0).argmin()
    rows = {
        "chosen on all sets": scores[:, best].mean(axis=0),
        "chosen without the set's family": scores[np.arange(len(sets)), held_out].mean(axis=0),
    }
    print_table(
        [f"{len(set(family))} families", "accuracy", "log loss", "calibration error"],
        [[name, f"{a:.2%}", f"{b:.3f}", f"{c:.3f}"] for name, (a, b, c) in rows.items()],
    )
    for setting in dict.fromkeys([best, *held_out]):
        print(f"{len(set(family[np.equal(held_out, setting)]))} families: {SETTINGS[setting]}")


if __name__ == "__main__":
    main()
