"""Every call and output of crowdbp as a job to time, on one simulated crowd."""

from functools import cached_property

import numpy as np
import polars as pl
from crowds import crowd

import crowdbp


class Job:
    """Each of CALLS prepares its input from this, and returns the work to time."""

    def __init__(self, answers, shape, folder):
        self.frame, truth = crowd(answers, **shape)
        self.truth = pl.DataFrame({"task": np.arange(len(truth)), "label": truth}).cast(pl.Int64)
        self.gold = self.truth.sample(min(200, len(truth) // 2), seed=0)
        self.answers, self.folder = answers, folder

    @cached_property
    def groups(self):
        return self.truth.select("task", group=pl.col("task") % 4)

    def labels(self, frame=None, **options):
        frame = self.frame if frame is None else frame
        return lambda: crowdbp.aggregate(frame, **options).labels

    def output(self, name, kind="csv", **options):
        """Only what the output adds to a fit."""
        result = crowdbp.aggregate(self.frame, **options)
        return lambda: result.write(**{name: self.folder / f"{name}.{kind}"})

    def from_file(self):
        self.frame.write_csv(path := self.folder / "answers.csv")
        return lambda: crowdbp.aggregate(path).write(labels=self.folder / "labels.csv")

    def evaluate(self):
        labels = self.labels()()
        return lambda: crowdbp.evaluate(labels, self.truth).summary

    def estimate(self):
        options = {"gold": self.gold, "task_table": self.groups, "by": "group"}
        return lambda: crowdbp.estimate(self.frame, **options).differences

    def ratings(self):
        grade = 1 + pl.col("label") % 2 * 2 + (pl.col("task") + pl.col("worker") // 3) % 3
        return self.labels(self.frame.with_columns(label=grade), scale="1..5")

    def ticks(self):
        sets = pl.Series(["a", "a|b", "b|c", "c"]).gather(
            self.frame["label"] % 2 * 2 + self.frame["task"] % 2
        )
        return self.labels(self.frame.with_columns(label=sets), multi_select=True)

    def questions(self):
        frame = self.frame.with_columns(task=pl.col("task") // 3, question=pl.col("task") % 3)
        return self.labels(frame, question="question")

    def warm_start(self):
        new = pl.col("task") % 10 == 0
        crowdbp.aggregate(self.frame.filter(~new)).save(path := self.folder / "state.npz")
        return self.labels(self.frame.filter(new), warm_start=path)


CALLS = {
    "aggregate": lambda job: job.labels(),
    "with gold": lambda job: job.labels(gold=job.gold),
    "CSV to CSV": Job.from_file,
    "one-coin": lambda job: job.labels(model="one-coin"),
    "confusion": lambda job: job.labels(model="confusion"),
    "majority": lambda job: job.labels(model="majority"),
    "majority's summary": lambda job: job.output("summary", "json", model="majority"),
    "--summary": lambda job: job.output("summary", "json"),
    "--workers": lambda job: job.output("workers"),
    "--confusion": lambda job: job.output("confusion"),
    "--kappas": lambda job: job.output("kappas"),
    "--doubtful-answers": lambda job: job.output("doubtful_answers"),
    "--doubtful-gold": lambda job: job.output("doubtful_gold", gold=job.gold),
    "--report": lambda job: job.output("report", "html"),
    "--save": lambda job: job.output("save", "npz"),
    "--warm-start": Job.warm_start,
    "--scale": Job.ratings,
    "--multi-select": Job.ticks,
    "--question": Job.questions,
    "next": lambda job: lambda: crowdbp.next_answers(job.frame, job.answers // 100).pairs,
    "review": lambda job: lambda: crowdbp.review(job.frame, 50).sheet,
    "estimate": Job.estimate,
    "evaluate": Job.evaluate,
    "plan": lambda job: lambda: crowdbp.plan(job.frame, gold=job.gold),
    "simulate": lambda job: lambda: crowdbp.simulate(job.answers // 5),
}
