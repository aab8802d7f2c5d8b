"""Reads a crowd and fits a model to it, which is where every call on answers begins."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError
from crowdbp.io.crowd import Crowd
from crowdbp.io.load import load_crowd, read_gold
from crowdbp.io.options import ReadOptions
from crowdbp.io.saved.join import REUSED_IDS, Joined, join, state_of
from crowdbp.io.saved.state import State, read_state
from crowdbp.method import Method
from crowdbp.runtime.progress import log


@dataclass(frozen=True)
class Fitted:
    """A fitted model. After a warm start the shards hold the crowd's tasks, then earlier ones."""

    crowd: Crowd  # as read
    posterior: Posterior
    notices: list[str]
    joined: Joined | None = None
    state_file: Path | None = None  # where the warm start was read from

    def state(self) -> State:
        return self.joined.state if self.joined else state_of(self.crowd)


def fit_crowd(
    answers: Any,
    *,
    model: str = "auto",
    gold: Any = None,
    prior: str | Prior | None = None,
    threads: int | None = None,
    seed: int = 0,
    warm_start: str | os.PathLike[str] | State | None = None,
    reused_ids: str = "auto",
    scheduler: Any = None,
    **reading: Any,
) -> Fitted:
    """Read, fit, and log what users should know. `reading` holds the fields of ReadOptions."""
    method, options = Method.of(model, prior, threads, seed), ReadOptions(**reading)
    if reused_ids not in REUSED_IDS:
        raise InputError(f"reused_ids must be one of {', '.join(REUSED_IDS)}, not {reused_ids!r}.")
    if not isinstance(warm_start, str | os.PathLike | State | None):
        raise InputError(
            f"warm_start must be a saved state's path or a result, not {warm_start!r}."
        )
    if scheduler is not None:
        from crowdbp.cluster.gathered import fit_files, fit_graph
        from crowdbp.cluster.loading import Files, driver_only

        if not (obstacle := "a warm start" if warm_start else driver_only(answers, options)):
            files = Files.find(answers, options, read_gold(gold, options))
            crowd, fit = fit_files(scheduler, files, method)
            return Fitted(crowd, fit, crowd.notices + method.warn_of(fit))
        log.info("With %s, this machine reads the answers and sends them to the nodes.", obstacle)

    state_file = None
    if isinstance(warm_start, str | os.PathLike):
        state_file = Path(warm_start).expanduser()
        warm_start = read_state(state_file)

    for_all = None  # gold for the saved tasks as well as the batch's
    if warm_start and gold is not None and not options.multi_select:
        for_all = read_gold(gold, options)
    crowd = load_crowd(answers, gold=None if for_all else gold, options=options)
    if for_all:
        crowd = replace(crowd, inputs=[*crowd.inputs, *for_all.paths])
    log.info("%s", crowd.description)
    joined = join(crowd, warm_start, options, reused_ids, for_all) if warm_start else None
    notices = method.announce([*crowd.notices, *(joined.notices if joined else ())])

    graph = joined.state.graph if joined else crowd.graph
    if scheduler is None:
        remedy = "Split the job, choose a lighter --model, or use more memory or a cluster."
        method.require_room(graph, remedy)
        fit = method.fit(LocalShards.of(graph, threads))
    else:
        fit = fit_graph(scheduler, graph, method)
    return Fitted(crowd, fit, notices + method.warn_of(fit), joined, state_file)
