"""Simulate the example job: product reviews sorted by sentiment. Run it from the checkout's root.

The crowd has the kinds of worker that real ones have: good, middling, guessing, leaning to one
class, and with two buttons swapped. One review in ten is ambiguous.
"""

import csv
from pathlib import Path

import numpy as np

CLASSES = ["negative", "neutral", "positive"]
SHARES = [0.35, 0.2, 0.45]
AMBIGUOUS = 0.1


def table(accuracy):
    """The chance of each answer (columns) given what the worker perceives (rows)."""
    return np.eye(3) * accuracy + (1 - np.eye(3)) * (1 - accuracy) / 2


CROWD = [
    *(table(accuracy) for accuracy in np.linspace(0.95, 0.8, 10)),
    *(table(accuracy) for accuracy in np.linspace(0.75, 0.6, 5)),
    *[table(1 / 3)] * 3,
    0.3 * table(0.85) + 0.7 * np.eye(3)[[2, 2, 2]],
    table(0.9)[::-1],
]


class Job:
    """The same reviews, workers and answers every time."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.names = [f"w{number + 1:02}" for number in self.rng.permutation(len(CROWD))]
        self.tasks = {}  # each one's true class, and the class that it can be mistaken for
        self.batches = {
            "pilot.csv": self.batch(150, per_task=3),
            "answers.csv": self.batch(400, per_task=5),
            "new-batch.csv": self.batch(100, per_task=2),
        }

    def batch(self, count, per_task):
        rng, rows = self.rng, []
        for _ in range(count):
            task, true = f"review-{len(self.tasks) + 1:04}", rng.choice(3, p=SHARES)
            decoy = (true + rng.integers(1, 3)) % 3 if rng.random() < AMBIGUOUS else true
            self.tasks[task] = true, decoy
            workers = rng.choice(len(CROWD), per_task, replace=False)
            rows += [self.answer(task, self.names[worker]) for worker in workers]
        return rows

    def answer(self, task, worker):
        true, decoy = self.tasks[task]
        perceived = decoy if self.rng.random() < 0.4 else true
        chances = CROWD[self.names.index(worker)][perceived]
        return task, worker, CLASSES[self.rng.choice(3, p=chances)]


def write(path, header, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_ratings():
    """Essays rated from 1 to 5 by three of eight raters, of whom the last one only guesses."""
    rng, rows = np.random.default_rng(0), []
    leniency = np.array([-0.9, 0.8, 0.1, 0, -0.1, 0.2, 0, 0])
    truth = {f"essay-{n:03}": round(rng.uniform(1.3, 4.7), 1) for n in range(1, 201)}
    for task, true in truth.items():
        for rater in rng.choice(8, 3, replace=False):
            seen = rng.uniform(0.5, 5.5) if rater == 7 else rng.normal(true + leniency[rater], 0.5)
            rows.append((task, f"rater-{rater + 1}", min(max(round(seen), 1), 5)))
    write("examples/ratings.csv", ("task", "worker", "label"), rows)
    write("examples/ratings-truth.csv", ("task", "label"), truth.items())
    write("examples/ratings-gold.csv", ("task", "label"), list(truth.items())[:40])


def write_judges():
    """Six systems' replies to 120 prompts, graded from 1 to 5 by four language-model judges.

    The judges are lenient, share their mistakes, and all overrate the wordy system, cedar.
    """
    rng, rows, truth = np.random.default_rng(0), [], []
    quality = {"alder": 3.7, "birch": 3.4, "cedar": 2.9, "elm": 3.0, "fir": 2.6, "hazel": 2.2}
    leniency = {"judge-a": 0.6, "judge-b": 0.3, "judge-c": 0.7, "judge-d": 0.0}
    for prompt, ease in enumerate(rng.normal(0, 0.7, 120), 1):
        for system, level in quality.items():
            true = level + ease + rng.normal(0, 0.5)
            seen = true + rng.normal(0, 0.3) + 0.8 * (system == "cedar")
            key = f"p{prompt:03}", system
            truth.append((*key, np.clip(round(true), 1, 5)))
            for judge, lenient in leniency.items():
                rows.append((*key, judge, np.clip(round(rng.normal(seen + lenient, 0.4)), 1, 5)))
    write("examples/judges.csv", ("prompt", "system", "judge", "grade"), rows)
    write("examples/judges-truth.csv", ("prompt", "system", "grade"), truth)


def write_form():
    """Support tickets, each given a topic, an urgency of 1 to 5 and flags by three people."""
    rng, rows, truth, tickets = np.random.default_rng(0), [], [], []
    topics = {"billing": "invoice", "delivery": "parcel", "login": "password"}
    flags = {"angry": "This is the third time I ask!", "refund": "I want my money back."}
    slips = {"ana": 0.05, "ben": 0.1, "chi": 0.1, "dev": 0.15, "eli": 0.2, "fay": 0.45}

    def ticks(ticked):
        return "|".join(flag for flag, on in zip(flags, ticked, strict=True) if on) or "[]"

    for number in range(1, 151):
        task, topic, urgency = f"ticket-{number:03}", rng.choice(list(topics)), rng.integers(1, 6)
        ticked = rng.random(len(flags)) < 0.3
        said = [text for text, on in zip(flags.values(), ticked, strict=True) if on]
        text = " ".join([f"Something is wrong with my {topics[topic]}.", *said])
        tickets.append((task, rng.choice(["chat", "email"]), text))
        truth.append((task, topic, urgency, ticks(ticked)))
        for worker in rng.choice(list(slips), 3, replace=False):
            slip = slips[worker]
            seen = rng.choice(list(topics)) if rng.random() < 1.5 * slip else topic
            felt = np.clip(round(rng.normal(urgency, 0.4 + 2 * slip)), 1, 5)
            rows.append((task, worker, seen, felt, ticks(ticked ^ (rng.random(2) < slip / 2))))
    write("examples/form.csv", ("task", "worker", "topic", "urgency", "flags"), rows)
    write("examples/form-truth.csv", ("task", "topic", "urgency", "flags"), truth)
    write("examples/form-gold.csv", ("task", "topic", "urgency", "flags"), truth[:30])
    write("examples/form-tasks.csv", ("task", "channel", "text"), tickets)


def main():
    write_form()
    write_judges()
    write_ratings()
    job = Job()
    for name, rows in job.batches.items():
        write(f"examples/{name}", ("task", "worker", "label"), rows)
    truth = [(task, CLASSES[true]) for task, (true, _) in job.tasks.items()]
    for name, rows in [("truth", truth), ("gold", truth[150:180]), ("pilot-gold", truth[:50])]:
        write(f"examples/{name}.csv", ("task", "label"), rows)


if __name__ == "__main__":
    main()
