"""Measure what content adds and what it costs. docs/content.md quotes the results.

python benchmarks/content.py accuracy [FOLDER]
python benchmarks/content.py size [--tasks N] [--classes K]
python benchmarks/content.py speed [--tasks N]      (needs cleanlab)
"""

import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import polars as pl
from scoring import print_table

import crowdbp

SETS = Path(__file__).resolve().parents[2] / "shared" / "content"


@click.group()
def main():
    logging.disable(logging.WARNING)


def scored(answers, truth, **options):
    """The accuracy and the log loss."""
    labels = crowdbp.aggregate(answers, **options).labels.join(truth, on="task", suffix="_true")
    chance = [row[f"p_{row['label_true']}"] for row in labels.iter_rows(named=True)]
    return (labels["label"] == labels["label_true"]).mean(), -np.log(chance).mean()


def shuffled(table):
    return table.with_columns(pl.col("task").shuffle(0))


@main.command()
@click.argument("folder", default=SETS, type=click.Path(exists=True, path_type=Path))
def accuracy(folder):
    """On public sets, cut to each task's first answers."""
    found = defaultdict(list)
    for name, kind in pl.read_csv(folder / "sets.csv")["set", "content"].iter_rows():
        files = ["answers", "truth", "predictions", "tasks" if kind == "text" else "features"]
        answers, truth, predictions, content = (
            pl.read_csv(folder / name / f"{file}.csv", infer_schema=False) for file in files
        )
        for each in (1, 2, 3):
            first = answers.filter(pl.int_range(pl.len()).over("task") < each)
            ways = {"answers alone": {}}
            for way, table in (("content", content), ("shuffled content", shuffled(content))):
                text = {"task_table": table, "text": "text"}
                ways[way] = text if kind == "text" else {"features": table}
            if each == 2:  # the answers that the set's classifier was trained on, out of fold
                ways["predictions"] = {"predictions": predictions}
                ways["shuffled predictions"] = {"predictions": shuffled(predictions)}
            for way, options in ways.items():
                found[str(each), way].append(scored(first, truth, **options))
    means = {key: np.mean(scores, axis=0) for key, scores in found.items()}
    rows = [[*key, f"{right:.1%}", f"{loss:.3f}"] for key, (right, loss) in means.items()]
    print_table(["answers a task", "evidence", "accuracy", "log loss"], rows)


def job(tasks, classes, rng, workers=1000):
    """The truth, and two answers a task that are each right three times in four."""
    truth, task = rng.integers(classes, size=tasks), np.repeat(np.arange(tasks), 2)
    worker = rng.integers(workers // 2, size=2 * tasks) * 2 + np.tile([0, 1], tasks)
    slip = (rng.random(2 * tasks) < 0.25) * rng.integers(1, classes, 2 * tasks)
    label = (truth[task] + slip) % classes
    return truth, pl.DataFrame({"task": task, "worker": worker, "label": label})


@main.command()
@click.option("--tasks", default=200_000)
@click.option("--classes", default=3)
def size(tasks, classes, words=25, vocabulary=100_000):
    """Time and peak memory of the command, on made-up texts whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    truth, answers = job(tasks, classes, rng)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    spelled = pl.Series(["".join(rng.choice(letters, n)) for n in rng.integers(3, 11, vocabulary)])
    word = (vocabulary ** rng.random((tasks, words))).astype(np.int64) - 1
    word += (rng.random(word.shape) < 0.15) * (truth[:, None] - word % classes)  # of the class
    text = spelled.gather(word.ravel() % vocabulary).reshape((tasks, words)).arr.join(" ")
    with tempfile.TemporaryDirectory() as folder:
        answers.write_csv(f"{folder}/answers.csv")
        pl.DataFrame({"task": np.arange(tasks), "text": text}).write_csv(f"{folder}/tasks.csv")
        command = [
            "aggregate",
            "answers.csv",
            "--task-table",
            "tasks.csv",
            "--text",
            "text",
            "-o",
            "labels.csv",
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "crowdbp", *command], cwd=folder, check=True)
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        right = np.mean(pl.read_csv(f"{folder}/labels.csv")["label"].to_numpy() == truth)
    cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6
    print(f"{seconds:.0f} s, {cpu:.0f} s of CPU, {peak:.2f} GB, accuracy {right:.1%}")


@main.command()
@click.option("--tasks", default=20_000)
def speed(tasks, classes=3, workers=50):
    """--predictions beside CROWDLAB, each from its own form of the same input."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    rng = np.random.default_rng(0)
    truth, answers = job(tasks, classes, rng, workers)
    p = np.exp(1.5 * (1.5 * np.eye(classes)[truth] + rng.normal(size=(tasks, classes))))
    p /= p.sum(1, keepdims=True)
    table = pl.DataFrame({"task": np.arange(tasks)} | {f"p_{c}": p[:, c] for c in range(classes)})
    wide = answers.to_pandas().pivot(index="task", columns="worker", values="label")
    less = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}

    def ours():
        return crowdbp.aggregate(answers, predictions=table).labels["label"]

    def theirs():
        return get_label_quality_multiannotator(wide, p, **less)["label_quality"]["consensus_label"]

    rows = []
    for name, call in (("crowdbp", ours), ("CROWDLAB", theirs)):
        times = []
        for _ in range(4):
            start = time.process_time()
            right = np.mean(call().to_numpy() == truth)
            times.append(time.process_time() - start)
        rows.append([name, f"{np.median(times[1:]):.2f}", f"{right:.1%}"])
    print_table(["method", "seconds of CPU", "accuracy"], rows)


if __name__ == "__main__":
    main()
