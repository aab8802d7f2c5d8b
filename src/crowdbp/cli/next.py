"""`crowdbp next`: which answers to buy."""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import NextOptions


@click.command("next", options.Command)
@options.files()
@options.output("the pairs to ask")
@options.written("--summary", help="The summary, as JSON.")
@options.of(NextOptions)
def command(
    files: tuple[str, ...], output: Path | None, summary: Path | None, **settings: Any
) -> None:
    """Choose whom to ask about which tasks next, best first.

    FILE holds the answers so far. The gain of a pair is how much its answer should add to the
    chance that the task's label is right.
    """
    from crowdbp.api.next import next_answers
    from crowdbp.io.writing.write import Outputs

    inputs = [*files, *NextOptions(**settings).inputs()]
    with Outputs([output, summary], inputs, tables=[output]) as outputs:
        chosen = next_answers(files, **settings)
        outputs.table(output, chosen.pairs)
        if summary:
            outputs.json(summary, chosen.summary)
    say("\n".join(chosen.summary["advice"]))
