"""crowdbp simulate"""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.lists import count_or_names, numbers
from crowdbp.cli.terminal import say
from crowdbp.options import RunOptions

CROWD = "The crowd to make up"


@click.command("simulate", options.Command, context_settings={"show_default": True})
@options.under(CROWD, "--tasks", default=1000, metavar="N", help="The number of tasks.")
@options.under(CROWD, "--per-task", default=5, metavar="L", help="Answers that each task gets.")
@options.under(
    CROWD, "--per-worker", default=20, metavar="R", help="Answers that each worker gives."
)
@options.under(
    CROWD,
    "--prior",
    default="0.5:0.5,0.9:0.5",
    metavar="PRIOR",
    help="The spread of worker accuracy, as accuracy:share pairs or as in beta:2,1.",
)
@options.under(
    CROWD, "--classes", default="2", metavar="K|A,B,C", help="The classes' number or names."
)
@options.under(
    CROWD,
    "--shares",
    metavar="X,Y,Z",
    callback=numbers(float, "9,1"),
    help="The classes' relative sizes.  [default: even]",
)
@options.under(
    CROWD, "--biased", default=0.0, metavar="SHARE", help="Workers with a favourite class."
)
@options.under(
    CROWD, "--hard", default=0.0, metavar="SHARE", help="Tasks on which workers err together."
)
@options.under(
    CROWD,
    "--heavy-tail",
    default=0.0,
    metavar="SD",
    help="Uneven workloads: the standard deviation of their logarithm.",
)
@options.of(RunOptions, "seed")
@options.output("the answers")
@options.written("--truth", help="The true labels.")
@options.written("--workers", help="The workers' true accuracies.")
def command(
    output: Path | None, truth: Path | None, workers: Path | None, classes: str, **settings: Any
) -> None:
    """Make up answers whose truth is known.

    They follow the paper's model unless --shares, --biased, --hard or --heavy-tail is given.
    """
    from crowdbp.io.account import counted
    from crowdbp.io.writing.write import Outputs
    from crowdbp.theory.calls import simulate

    names = tuple(name.strip() for name in classes.split(",") if name.strip())
    paths = [output, truth, workers]
    with Outputs(paths, tables=paths) as outputs:
        job = simulate(classes=count_or_names(names), **settings)
        outputs.table(output, job.answers)
        for path, table in ((truth, job.truth), (workers, job.workers)):
            if path:
                outputs.table(path, table)
    say(
        f"Simulated {counted(len(job.answers), 'answer')} by {counted(len(job.workers), 'worker')}"
        f" on {counted(len(job.truth), 'task')}."
    )
