"""crowdbp plan"""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.lists import count_or_names, numbers
from crowdbp.cli.terminal import say
from crowdbp.options import ModelOptions, ReadOptions, RunOptions

CHARTS = ("png", "svg", "pdf")
JOB = "The job to plan"


def _accuracy(ctx: click.Context, param: click.Parameter, text: str) -> float:
    try:
        return float(text.rstrip(" %")) / (100 if "%" in text else 1)
    except ValueError:
        raise click.BadParameter("write an accuracy, as in 0.95 or 95%.") from None


@click.command("plan", options.Command)
@options.files(required=False)
@options.under(
    JOB,
    "--per-task",
    metavar="1,3,5",
    callback=numbers(int, "1,3,5"),
    help="The numbers of answers a task to list.  [default: a range from 1 to 21]",
)
@options.under(
    JOB,
    "--per-worker",
    type=int,
    metavar="R",
    help="Answers that each worker gives.  [default: as in the pilot, else 20]",
)
@options.under(
    JOB,
    "--target",
    default="0.95",
    metavar="ACCURACY",
    callback=_accuracy,
    show_default=True,
    help="The share of labels that must be right.",
)
@options.under(JOB, "--price", type=float, metavar="P", help="What an answer costs.")
@options.under(
    JOB, "--tasks", default=1, metavar="N", help="The size of the job to cost.  [default: 1]"
)
@options.output("the plan")
@options.written("--chart", help="A chart of it (png, svg or pdf).")
@options.written("--summary", help="Its conclusion, as JSON.")
@options.of(ModelOptions, "prior", "gold")
@options.of(ReadOptions)
@options.of(RunOptions, "seed")
def command(
    files: tuple[str, ...],
    output: Path | None,
    chart: Path | None,
    summary: Path | None,
    **settings: Any,
) -> None:
    """Find how many answers a task you need.

    Give a pilot's answers, best with --gold for 50 random tasks, or a --prior alone. With a prior
    alone, --classes takes their number.
    """
    from crowdbp.api.plan import plan
    from crowdbp.errors import InputError
    from crowdbp.io.writing.write import Outputs

    kind = chart.suffix.lower().lstrip(".") if chart else ""
    if chart and kind not in CHARTS:
        raise InputError(f"{chart}: a chart's name must end in .png, .svg or .pdf.")
    if isinstance(settings["classes"], tuple):
        settings["classes"] = count_or_names(settings["classes"])
    with Outputs(
        [output, chart, summary], [*files, *(settings["gold"] or ())], [output]
    ) as outputs:
        planned = plan(files or None, **settings)
        outputs.table(output, planned.table)
        if summary:
            outputs.json(summary, planned.summary)
        if chart:
            from crowdbp.theory.charts import render

            outputs.bytes(chart, render(planned.chart(), kind))
    say(str(planned))
