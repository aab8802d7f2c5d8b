"""The main call, and its form for crowds so large that no one machine should hold their tasks."""

from pathlib import Path
from typing import Any

from crowdbp.api.fitting import fit_answers, inputs_of
from crowdbp.errors import InputError
from crowdbp.io.inputs import Source
from crowdbp.options import AggregateOptions, FolderOptions, takes
from crowdbp.result import Result, deliver, delivering
from crowdbp.runtime.progress import step


@takes(AggregateOptions)
def aggregate(answers: Any, options: AggregateOptions) -> Result:
    """Turn answers into labels, each with a confidence, and rate the workers who gave them.

    `answers` is a pandas, Polars or Arrow table with `task`, `worker` and `label` columns; one or
    more paths; or a NumPy label matrix. `gold` may also be a table, a mapping or a pandas Series,
    `warm_start` an earlier result, and `scheduler` a Dask client. A cluster's result comes back
    whole; if it would not fit here, use `aggregate_to_folder`.

    Raises `InputError` if the input cannot be used. The message says why, and what to do.
    """
    source = Source.of(answers)
    with delivering(options, inputs_of(source, options)) as outputs:
        result = fit_answers(source, options)
        deliver(result, options, outputs)
    return result


@takes(FolderOptions)
def aggregate_to_folder(answers: Any, options: FolderOptions) -> dict[str, Any]:
    """Have the nodes of `scheduler` read the answers and write the labels. Return the summary.

    `answers` are files, or folders of them, that this machine and every node see at the same path.
    Whatever needs every task on this machine, such as `report`, is refused.

    Raises `InputError` if the input or the cluster cannot be used. Nothing has then been written.
    """
    from crowdbp.cluster.folder import fit_to_folder
    from crowdbp.cluster.loading import Files, driver_only
    from crowdbp.cluster.team import Team, with_team

    source, wanted, folder = Source.of(answers), options.outputs(), Path(options.folder)
    gathered = (f"--{name}" for name, (_, output) in wanted.items() if output.gathered)
    if obstacle := next(gathered, None) or driver_only(source, options):
        raise InputError(
            f"A folder of labels cannot be combined with {obstacle}, which needs every task on this"
            " machine. Write the labels to one file instead."
        )
    if options.labels is not None:
        raise InputError("The labels go to the folder. Leave out labels.")

    def work(team: Team) -> tuple[Result, int]:
        fitted, guarded = fit_to_folder(team, files, options, outputs.folder(folder))
        result = Result([fitted], inputs)
        for name in ["summary", *wanted]:  # each is kept once made, and making it needs the nodes
            step(f"Finding the {name.replace('_', ' ')}")
            getattr(result, name)
        return result, guarded

    with delivering(options, inputs := inputs_of(source, options), folder) as outputs:
        files = Files.find(source, options)
        result, guarded = with_team(options.scheduler, work)
        outputs.note_guard(guarded, str(folder))
        deliver(result, options, outputs)
    return result.summary
