"""How well the confidence holds on public sets whose workers are removed.

python benchmarks/anonymous.py FOLDER...

Each folder holds sets, each with answers.csv and truth.csv. Sets of rules are left out, since a
rule's silence is no vote.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl

import crowdbp

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    scores = []
    for path in sorted(path for top in sys.argv[1:] for path in Path(top).glob("*/answers.csv")):
        if not path.parent.name.startswith("rules"):
            answers = pl.read_csv(path, infer_schema=False).unique(["task", "worker"], keep="last")
            result = crowdbp.aggregate(answers.select("task", "label"), format="counts")
            found = crowdbp.evaluate(result, path.with_name("truth.csv"))
            expected = result.summary["expected_accuracy"]
            scores.append((expected, found.accuracy, found.calibration_error))
    confidence, accuracy, error = np.mean(scores, axis=0)
    print(f"{len(scores)} sets: confidence {confidence:.1%}, accuracy {accuracy:.1%},", end=" ")
    print(f"calibration error {error:.2f}")
