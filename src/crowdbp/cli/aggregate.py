"""`crowdbp aggregate`: from answers to labels."""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say

Named = dict[str, Any]

# Beside the labels: what else can be written, by its keyword in `Result.write`.
EXTRAS = {
    "workers": "each worker's accuracy and verdict",
    "summary": "the summary, as JSON,",
    "report": "a report to share, as one HTML page,",
    "confusion": "each worker's confusion table",
    "kappas": "Cohen's kappa for pairs of workers",
    "doubtful_answers": "the answers most likely to be wrong",
    "doubtful_gold": "the gold labels that are probably wrong",
    "save": "the state that --warm-start reads",
}


@click.command("aggregate")
@options.files()
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),  # as text, since a slash at the end asks for a folder
    metavar="FILE",
    help="Write the labels here (csv, tsv, parquet, jsonl or xlsx), not to standard output. With"
    " --scheduler it may be a folder, which the nodes fill.",
)
@options.together(
    *(
        click.option(
            f"--{name.replace('_', '-')}",
            type=options.PATH,
            metavar="FILE",
            help=f"Write {what} here.",
        )
        for name, what in EXTRAS.items()
    )
)
@options.warm_start
@options.gold
@options.model
@options.reading
@click.option(
    "--probabilities/--no-probabilities",
    default=None,
    help="Give each class's probability.  [default: up to 50 classes]",
)
@click.option(
    "--doubts",
    type=click.IntRange(min=1),
    default=100,
    metavar="N",
    show_default=True,
    help="The most doubtful answers or gold labels to list.",
)
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the nodes of this Dask scheduler (HOST:PORT)."
)
def command(files: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Turn answers into labels, each with a confidence.

    FILE holds a row an answer, with columns for the task, the worker and the label, or is a
    labelling platform's export. Give - to read standard input.
    """
    from crowdbp.io.parts import names_folder
    from crowdbp.summary import sentences

    paths = {"labels": Path(output or "-")} | {name: settings.pop(name) for name in EXTRAS}
    in_parts = settings["scheduler"] is not None and names_folder(output or "-")
    summary = (_to_folder if in_parts else _to_files)(files, paths, settings)
    say("\n".join(sentences(summary)))
    if written := [str(path) for path in paths.values() if path and path != Path("-")]:
        say(f"Wrote {', '.join(written)}.")


def _to_files(files: tuple[str, ...], paths: Named, settings: Named) -> Named:
    from crowdbp.api import aggregate
    from crowdbp.result import delivering

    with delivering(paths, [*files, settings["gold"]], settings["warm_start"]) as deliver:
        result = aggregate(files, **settings)
        deliver(result)
    return result.summary


def _to_folder(files: tuple[str, ...], paths: Named, settings: Named) -> Named:
    from crowdbp.in_parts import aggregate_to_folder, needs_one_machine

    named = paths | settings
    for name in ("report", "save", "warm_start"):
        if named.pop(name) is not None:
            raise needs_one_machine(f"--{name.replace('_', '-')}")
    del named["reused_ids"]  # which says only how to take a warm start
    return aggregate_to_folder(files, named.pop("labels"), **named)
