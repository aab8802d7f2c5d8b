"""crowdbp reproduce"""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import RunOptions

MOST_PROCESSES = 8  # each takes a second and 250 MB to start


@click.command("reproduce", options.Command)
@options.under(
    "The figures",
    "-o",
    "--output",
    type=options.PATH,
    metavar="FOLDER",
    required=True,
    help="Write them here.",
)
@options.under(
    "The figures",
    "--temp",
    type=options.PATH,
    metavar="FOLDER",
    help="The TEMP data set as answers.csv and truth.csv, which adds panel f.",
)
@options.under(
    "The figures",
    "--samples",
    default=100,
    metavar="N",
    show_default=True,
    help="Random jobs for each point.",
)
@options.under(
    "The figures",
    "--processes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Cores to use.  [default: up to 8]",
)
@options.of(RunOptions, "seed")
def command(output: Path, processes: int | None, **settings: Any) -> None:
    """Redo the paper's Figure 1, and chart its Lemma 3."""
    from crowdbp.engine.shards import usable_cores
    from crowdbp.theory.figure import FILES, reproduce

    reproduce(output, processes=processes or min(usable_cores(), MOST_PROCESSES), **settings)
    say(f"Wrote {', '.join(FILES)} in {output}.")
