"""`crowdbp aggregate`: from answers to labels."""

from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import FitOptions, OutputOptions, TableOptions


@click.command("aggregate", options.Command)
@options.files()
@options.of(OutputOptions)
@options.of(TableOptions)
@options.of(FitOptions)
def command(files: tuple[str, ...], labels: str | None, **settings: Any) -> None:
    """Turn answers into labels, each with a confidence.

    FILE holds a row an answer, with columns for the task, the worker and the label, or is a
    labelling platform's export. Give - to read standard input.
    """
    from crowdbp.api.aggregate import aggregate, aggregate_to_folder
    from crowdbp.io.writing.parts import names_folder
    from crowdbp.outputs.summary import sentences

    if labels and settings["scheduler"] is not None and names_folder(labels):
        summary = aggregate_to_folder(files, labels, **settings)
    else:
        summary = aggregate(files, labels=labels or "-", **settings).summary
    say("\n".join(sentences(summary)))
    paths = [settings.get(name, labels) for name, _, _ in OutputOptions.described()]
    if written := [path for path in paths if path and path != "-"]:
        say(f"Wrote {', '.join(written)}.")
