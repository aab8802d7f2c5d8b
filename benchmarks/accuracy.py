"""Score crowdbp and the peers that are installed on a folder of data sets, with and without gold.

    python benchmarks/accuracy.py DATA... [--gold 50] [--draws 10] [--leave-out GROUP]

Each DATA holds a folder for each data set, with answers.csv (task, worker, label) and truth.csv
(task, label). Every method runs with its default settings.
"""

import importlib.util
import logging
import warnings
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scoring import print_table, read_sets, score

import crowdbp

OURS, VOTE, BAD_LOSS = "crowdbp", "voting", 0.02


def ours(answers, model="auto", gold=None):
    labels = crowdbp.aggregate(answers, model, gold, probabilities=True).labels.set_index("task")
    return labels.filter(regex="^p_").rename(columns=lambda name: name[2:])


def voting(answers):
    return pd.crosstab(answers["task"], answers["label"], normalize="index")


def crowd_kit(answers, model):
    from crowdkit import aggregation

    return getattr(aggregation, model)().fit_predict_proba(answers)


def sheet_of(answers):
    codes, classes = pd.factorize(answers["label"], sort=True)
    return answers.assign(label=codes).pivot(index="task", columns="worker")["label"], classes


def cleanlab(answers):
    """With no classifier, every class is equally likely. Its score is taken as the confidence."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    sheet, classes = sheet_of(answers)
    k = len(classes)
    found = get_label_quality_multiannotator(
        sheet.reset_index(drop=True), np.full((len(sheet), k), 1 / k), verbose=False,
        return_annotator_stats=False, return_detailed_quality=False,
    )["label_quality"]  # fmt: skip
    sure = found["consensus_quality_score"].to_numpy().clip(1 / k + 1e-6, 1)[:, None]
    chosen = np.eye(k, dtype=bool)[found["consensus_label"].to_numpy(int)]
    return pd.DataFrame(np.where(chosen, sure, (1 - sure) / (k - 1)), sheet.index, classes)


def snorkel(answers):
    from snorkel.labeling.model import LabelModel

    sheet, classes = sheet_of(answers)
    matrix = sheet.fillna(-1).to_numpy(int)
    model = LabelModel(len(classes), verbose=False)
    model.fit(matrix, seed=0, progress_bar=False)
    return pd.DataFrame(model.predict_proba(matrix), sheet.index, classes)


# Each method, the package that it needs, and the groups of sets that it is meant for.
METHODS = {
    OURS: (ours, "crowdbp", None),
    "`one-coin`": (partial(ours, model="one-coin"), "crowdbp", None),
    "`confusion`": (partial(ours, model="confusion"), "crowdbp", None),
    VOTE: (voting, "pandas", None),
    "DawidSkene": (partial(crowd_kit, model="DawidSkene"), "crowdkit", None),
    "OneCoinDawidSkene": (partial(crowd_kit, model="OneCoinDawidSkene"), "crowdkit", None),
    "cleanlab": (cleanlab, "cleanlab", None),
    "Snorkel": (snorkel, "snorkel", ("rules", "llm")),
}


def compare(sets, headlines):
    board = {}
    for name, (method, package, groups) in METHODS.items():
        if importlib.util.find_spec(package):
            chosen = [data for data in sets if groups is None or data.group in groups]
            board[name] = {data.name: score(method(data.answers), data.truth) for data in chosen}

    for title, headline in headlines.items():
        rows = []
        for name, scores in board.items():
            if all(data.name in scores for data in headline):
                accuracy, loss, gap = np.mean([scores[data.name] for data in headline], axis=0)
                lost = sum(scores[d.name][0] < board[VOTE][d.name][0] - BAD_LOSS for d in headline)
                rows.append([name, f"{accuracy:.2%}", f"{loss:.3f}", f"{gap:.3f}", str(lost)])
        header = ["accuracy", "log loss", "calibration error", "sets over 2 points below voting"]
        print_table([f"{title}: {len(headline)} sets", *header], rows)

    def line(title, members):
        names = [data.name for data in members]
        found = [
            100 * np.mean([scores[n][0] for n in names]) if scores.keys() >= set(names) else 0
            for scores in board.values()
        ]
        cells = [f"{value:.1f}" if value else "" for value in found]
        return [title, *(f"**{c}**" if c == f"{max(found):.1f}" else c for c in cells)]

    rows = []
    for group in dict.fromkeys(data.group for data in sets):
        members = [data for data in sets if data.group == group]
        rows += [line(data.name, [data]) for data in members] + [line(f"*{group}: mean*", members)]
    print_table(["accuracy, %", *board], rows)


def try_gold(sets, count, draws):
    """Both sides are scored on the same tasks: those that were not drawn as gold."""
    found = {}
    for data in sets:
        if len(data.truth) >= 2 * count:
            without, scores = ours(data.answers), []
            for seed in range(draws):
                gold = data.truth.sample(count, random_state=seed)
                rest = data.truth.drop(gold.index)
                scores.append([score(without, rest), score(ours(data.answers, gold=gold), rest)])
            found[data.name] = np.mean(scores, axis=0)
    order = sorted(found, key=lambda name: found[name][0, 0] - found[name][1, 0])
    rows = {f"mean of {len(found)} sets": np.mean(list(found.values()), axis=0)}
    rows |= {name: found[name] for name in dict.fromkeys(order[:3] + order[-3:])}
    formats = ("{:.1%} → {:.1%}", "{:.3f} → {:.3f}", "{:.3f} → {:.3f}")
    print_table(
        [f"without → with {count} gold", "accuracy", "log loss", "calibration error"],
        [[name, *map(str.format, formats, *scores)] for name, scores in rows.items()],
    )


@click.command(help=__doc__)
@click.argument(
    "data", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--gold", default=0, help="Measure what this many gold tasks add, not the peers.")
@click.option("--draws", default=10, help="How many times the gold is drawn.")
@click.option("--leave-out", default="quiz", help="A group too small to count in the means.")
def main(data, gold, draws, leave_out):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    folders = {folder.name: read_sets(folder) for folder in data}
    sets = [one for found in folders.values() for one in found]
    headline = [one for one in sets if one.group != leave_out]
    if gold:
        try_gold(headline, gold, draws)
    else:
        kept = {
            name: [one for one in found if one.group != leave_out]
            for name, found in folders.items()
        }
        compare(sets, {"all": headline} | (kept if len(kept) > 1 else {}))


if __name__ == "__main__":
    main()
