"""`crowdbp review`: which tasks to decide by hand."""

from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import FitOptions, SheetOptions


@click.command("review", options.Command)
@options.files()
@options.of(SheetOptions)
@options.of(FitOptions)
def command(files: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Draw the tasks most worth checking by hand, as a sheet to fill in.

    FILE holds the answers. Give the filled sheet to --gold: it mends those labels, and measures
    how good the others are.
    """
    from crowdbp.api.review import review

    say("\n".join(review(files, output=output or "-", **settings).advice))
