"""The call for crowds so large that no one machine should hold even their tasks."""

from pathlib import Path
from typing import Any

from crowdbp.data.prior import Prior
from crowdbp.engine.shards import Shard
from crowdbp.errors import InputError
from crowdbp.io.inputs import paths_of
from crowdbp.io.load import read_gold
from crowdbp.io.options import ReadOptions
from crowdbp.io.write import Outputs, Target
from crowdbp.method import Method, require_whole
from crowdbp.runtime.progress import log, step
from crowdbp.summary import describe_fit, describe_input


def aggregate_to_folder(
    answers: Any,
    folder: Target,
    *,
    scheduler: Any,
    model: str = "auto",
    gold: Any = None,
    prior: str | Prior | None = None,
    workers: Target | None = None,
    summary: Target | None = None,
    confusion: Target | None = None,
    kappas: Target | None = None,
    doubtful_answers: Target | None = None,
    doubtful_gold: Target | None = None,
    probabilities: bool | None = None,
    doubts: int = 100,
    threads: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> dict[str, Any]:
    """Have a cluster's nodes read the answers and write the labels, and return the summary.

    Args:
        answers: Files, or folders of them, that this machine and every node see at the same path.
        folder: Where the labels go, in parts. They are CSV, unless the folder's name has another
            format's extension. It must be new, be empty, or hold only an earlier run's parts.
        scheduler: A Dask client, or the address of a scheduler.
        workers, summary, confusion, kappas, doubtful_answers, doubtful_gold: Files to write too.
        reading: `classes`, `task`, `repeats` and so on. These and the rest are as in `aggregate`.

    Raises:
        InputError: The input or the cluster cannot be used. Nothing has been written.
    """
    from crowdbp.cluster.folder import ClusterFindings, require_shared, write_parts
    from crowdbp.cluster.loading import Files, driver_only, load
    from crowdbp.cluster.team import Team, with_team

    require_whole("doubts", doubts, least=1)
    method, options = Method.of(model, prior, threads, seed), ReadOptions(**reading)
    if obstacle := driver_only(answers, options):
        raise needs_one_machine(obstacle)
    named = {
        "workers": workers,
        "confusion": confusion,
        "kappas": kappas,
        "doubtful_answers": doubtful_answers,
        "doubtful_gold": doubtful_gold,
    }
    tables = {name: path for name, path in named.items() if path is not None}
    inputs = [*(paths_of(answers) or ()), gold]

    def work(team: Team) -> tuple[dict[str, Any], dict[str, Any], int]:
        require_shared(team, staged := outputs.folder(folder), Path(folder))
        crowd, shares, shards = load(team, files, method)
        fit = method.fit(shards)
        described = {
            **describe_input(
                crowd,
                crowd.classes,
                shards.n_tasks,
                shards.n_answers,
                sum(shards.each(_count_gold)),
            ),
            **describe_fit(fit),
            "warm_start": None,
            "notices": crowd.notices + method.warn_of(fit),
        }
        findings, found = ClusterFindings(crowd, fit, team, shares, doubts), {}
        for name in tables:
            step(f"Finding the {name.replace('_', ' ')}")
            found[name] = getattr(findings, name)
        return described, found, write_parts(team, shares, fit, staged, Path(folder), probabilities)

    with Outputs([*tables.values(), summary], inputs, tables.values(), folder) as outputs:
        files = Files.find(answers, options, read_gold(gold, options))
        described, found, guarded = with_team(scheduler, work)
        outputs.note_guard(guarded, str(folder))
        for name, path in tables.items():
            outputs.table(path, found[name])
        if summary is not None:
            outputs.json(summary, described)
    for notice in outputs.notices:
        log.warning("%s", notice)
    return described


def _count_gold(shard: Shard) -> int:
    return int((shard.graph.gold >= 0).sum())


def needs_one_machine(what: str) -> InputError:
    return InputError(
        f"A folder of labels cannot be combined with {what}, which needs every task on this"
        " machine. Write the labels to one file instead."
    )
