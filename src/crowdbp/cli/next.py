"""`crowdbp next`: which answers to buy."""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say


@click.command("next")
@options.files()
@click.option(
    "--budget", type=click.IntRange(min=1), required=True, metavar="N", help="Answers to buy."
)
@options.output("the pairs to ask")
@click.option(
    "--available",
    type=options.PATH,
    metavar="FILE",
    help="The task,worker pairs that can be asked.  [default: any]",
)
@click.option(
    "--max-per-worker",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most to ask of one worker.  [default: what the busiest has given so far; "
    "with --available, no limit]",
)
@click.option(
    "--min-gain",
    type=float,
    metavar="G",
    help="Buy no answer that adds less to the chance of a right label.  [default: 0.001]",
)
@click.option(
    "--summary", type=options.PATH, metavar="FILE", help="Write the summary, as JSON, here."
)
@options.warm_start
@options.gold
@options.model
@options.reading
def command(
    files: tuple[str, ...], output: Path | None, summary: Path | None, **settings: Any
) -> None:
    """Choose whom to ask about which tasks next, best first.

    FILE holds the answers so far. The gain of a pair is how much its answer should add to the
    chance that the task's label is right.
    """
    from crowdbp.asking import next_answers
    from crowdbp.io.write import Outputs

    if settings["min_gain"] is None:
        del settings["min_gain"]
    inputs = [*files, *(settings[name] for name in ("gold", "available", "warm_start"))]
    with Outputs([output, summary], inputs, tables=[output]) as outputs:
        chosen = next_answers(files, **settings)
        outputs.table(output, chosen.pairs)
        if summary:
            outputs.json(summary, chosen.summary)
    say("\n".join([*outputs.notices, *chosen.summary["advice"]]))
