"""Reading a folder of data sets with known truth, and scoring probabilities against it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from jobs import Job

MOST_LEVELS = 7  # ratings on a longer scale are not taken as classes


@dataclass(frozen=True)
class DataSet:
    name: str
    group: str
    family: str  # sets of one family share workers or tasks
    answers: pd.DataFrame  # each worker's last answer to a task
    truth: pd.Series  # by task

    def job(self):
        """A true class that no answer names gets the code after the last."""
        (task, tasks), (worker, _), (label, classes) = (
            pd.factorize(self.answers[name], sort=True) for name in ("task", "worker", "label")
        )
        known = self.truth.reindex(tasks)
        truth = np.where(known.isna(), -1, classes.get_indexer(known) % (len(classes) + 1))
        return Job(task, worker, label, truth, len(classes), self.name)


def read_sets(folder: Path) -> list[DataSet]:
    """Each subfolder holds answers.csv and truth.csv.

    A sets.csv may give each `set` a `group`, a `family` and a `scale`. Without a family,
    the first three letters of the name serve.
    Ratings on a short scale are rounded to its levels, and other ratings are left out.
    """
    index = folder / "sets.csv"
    about = pd.read_csv(index, index_col="set").to_dict("index") if index.exists() else {}
    sets = []
    for path in sorted(folder.glob("*/answers.csv")):
        name, facts = path.parent.name, about.get(path.parent.name, {})
        answers, truth = (
            pd.read_csv(file, dtype=str, keep_default_na=False)
            for file in (path, path.with_name("truth.csv"))
        )
        if "scale" in facts:
            for table in (answers, truth):
                table["label"] = table["label"].astype(float).round().astype(int).astype(str)
            if facts["scale"] == "numbers" or answers["label"].nunique() > MOST_LEVELS:
                continue
        answers = answers.drop_duplicates(["task", "worker"], keep="last")
        truth = truth[truth["task"].isin(answers["task"])].set_index("task")["label"]
        family = facts.get("family", name[:3].rstrip("-"))
        sets.append(DataSet(name, facts.get("group", "all"), family, answers, truth))
    return sorted(sets, key=lambda data: data.group)


def score(probabilities: pd.DataFrame, truth: pd.Series) -> np.ndarray:
    """Accuracy, log loss and calibration error of a tasks-by-classes table."""
    classes = probabilities.columns.union(truth.unique())
    p = probabilities.reindex(index=truth.index, columns=classes).fillna(0).to_numpy(float)
    return score_codes(p, classes.get_indexer(truth))


def score_codes(p: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Ties are split evenly, probabilities floored at 1e-6, and confidence put in ten bins."""
    rows, top = np.arange(len(p)), p.max(axis=1)
    best = p >= top[:, None] - 1e-7
    right = best[rows, truth] / best.sum(axis=1)
    gaps = np.bincount(np.minimum(top * 10, 9).astype(int), right - top)
    loss = -np.log(p[rows, truth].clip(1e-6)).mean()
    return np.array([right.mean(), loss, np.abs(gaps).sum() / len(p)])


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)
