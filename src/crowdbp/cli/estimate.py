"""`crowdbp estimate`: shares and means, overall and by group."""

from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import EstimateOutputs, FitOptions, GroupOptions


@click.command("estimate", options.Command)
@options.files()
@options.of(GroupOptions)
@options.of(EstimateOutputs)
@options.of(FitOptions)
def command(files: tuple[str, ...], estimates: str | None, **settings: Any) -> None:
    """Estimate class shares or mean scores, by group, with 90% intervals.

    FILE holds the answers. With --gold that is a random sample or a filled review, the intervals
    allow for the mistakes that workers share. Without it they describe the workers' opinion.
    """
    from crowdbp.api.estimate import estimate

    say("\n".join(estimate(files, estimates=estimates or "-", **settings).sentences()))
