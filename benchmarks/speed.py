"""Time crowdbp beside crowd-kit, whole call and warm, on answers in a pandas frame.

Ours is the median of several calls after a first, and the peer's of as many as fit in two seconds.
"""

import logging
import time
import warnings
from functools import cache
from itertools import product
from statistics import median

import click
import numpy as np
from crowdkit import aggregation
from crowds import KINDS, crowd
from scoring import print_table

import crowdbp

SIZES = (10_000, 100_000, 1_000_000)
PEERS = {
    "auto": "DawidSkene",
    "confusion": "DawidSkene",
    "one-coin": "OneCoinDawidSkene",
    "kos": "KOS",
}


@cache
def frame_of(answers, kind, classes, text):
    frame, truth = crowd(answers, classes=classes, kind=kind, text=text)
    return frame.to_pandas(), truth


def timed(call, clock, least):
    """The median of at least so many calls, and the last one's result."""
    times = []
    while len(times) < least or (sum(times) < 2 and len(times) < 15):
        start = clock()
        result = call()
        times.append(clock() - start)
    return median(times), result


def accuracy(tasks, labels, truth):
    task, label = (np.array([int(str(x).lstrip("tl")) for x in ids]) for ids in (tasks, labels))
    return np.mean(truth[task] == label)


@cache
def peer_run(peer, job, clock):
    frame, truth = frame_of(*job)
    seconds, labels = timed(lambda: getattr(aggregation, peer)().fit_predict(frame), clock, 1)
    return seconds, accuracy(labels.index, labels, truth)


def race(model, job, clock):
    frame, truth = frame_of(*job)
    crowdbp.aggregate(frame, model)
    seconds, labels = timed(lambda: crowdbp.aggregate(frame, model).labels, clock, 3)
    peer_seconds, peer_accuracy = peer_run(PEERS[model], job, clock)
    return [
        f"`{model}`", PEERS[model], f"{job[0]:,}", job[1], str(job[2]), f"{seconds:.3g}",
        f"{peer_seconds:.3g}", f"**{peer_seconds / seconds:.3g}**",
        f"{accuracy(labels['task'], labels['label'], truth):.2%}", f"{peer_accuracy:.2%}",
    ]  # fmt: skip


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", multiple=True, type=click.Choice(list(PEERS)), default=list(PEERS)[:3])
@click.option("--answers", multiple=True, type=int, default=SIZES)
@click.option("--classes", multiple=True, type=int, default=(2, 10))
@click.option("--crowd", "kinds", multiple=True, type=click.Choice(list(KINDS)), default=["varied"])
@click.option("--text", is_flag=True, help="Ids and labels as text.")
@click.option("--cpu", is_flag=True, help="Count CPU seconds, as on a busy machine.")
def main(model, answers, classes, kinds, text, cpu):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    rows = [
        race(name, (n, kind, k, text), time.process_time if cpu else time.perf_counter)
        for name, n, kind, k in product(model, answers, kinds, classes)
        if name != "kos" or k == 2
    ]
    header = ["model", "peer", "answers", "crowd", "classes", "ours, s", "peer, s", "times faster"]
    print_table([*header, "our accuracy", "peer's"], rows)


if __name__ == "__main__":
    main()
