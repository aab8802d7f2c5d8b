"""`crowdbp evaluate`: how right the labels are."""

from pathlib import Path
from typing import Any

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say
from crowdbp.options import ReadOptions

NOT_ROWS = ("unlabelled", "by_class", "calibration")


@click.command("evaluate", options.Command)
@click.argument("labels", type=options.PATH)
@click.argument("truth", type=options.PATH)
@options.output("the scores")
@options.written("--summary", help="The scores, with the bins of the calibration, as JSON.")
@click.option(
    "--gold",
    type=options.PATH,
    metavar="FILE",
    help="The gold that the labels were made with. Its tasks are left out.",
)
@click.option("--multi-select", is_flag=True, help="Labels are sets, such as a|b.")
@click.option("--scale", metavar="SCALE", help="Labels are scores on this scale, such as 1..5.")
@options.of(ReadOptions, "task", "label", "gold_label")
def command(
    labels: Path,
    truth: Path,
    output: Path | None,
    summary: Path | None,
    gold: Path | None,
    multi_select: bool,
    scale: str | None,
    **reading: Any,
) -> None:
    """Score labels against the truth.

    Gives accuracy, F1 by class, log loss and calibration error, over the tasks that both files
    have. Each file has the columns task and label. For scores on a scale it gives their error
    and correlation, and how many of their intervals hold the truth.
    """
    import polars as pl

    from crowdbp.api.evaluate import Evaluation, evaluate
    from crowdbp.io.account import counted
    from crowdbp.io.write import Outputs

    with Outputs([output, summary], [labels, truth, gold], [output]) as outputs:
        found = evaluate(
            labels, truth, gold=gold, multi_select=multi_select, scale=scale, **reading
        )
        scores = found.summary
        rows = [(k, None, v) for k, v in scores.items() if k not in NOT_ROWS and v is not None]
        for row in scores.get("by_class", ()):
            rows += [(name, row["class"], value) for name, value in row.items() if name != "class"]
        # Text, since one column holds both counts and shares.
        cells = [(*row[:2], str(round(row[2], 6))) for row in rows]
        schema = dict.fromkeys(["metric", "class", "value"], pl.String)
        outputs.table(output, pl.DataFrame(cells, schema, orient="row"))
        if summary:
            outputs.json(summary, scores)
    for notice in outputs.notices:
        say(notice)
    if isinstance(found, Evaluation):
        say(f"Accuracy {found.accuracy:.2%} on {counted(found.tasks, 'task')}.")
    else:
        related = "" if found.correlation is None else f" and correlation {found.correlation:.3f}"
        say(f"Root mean square error {found.rmse:.3g}{related} on {counted(found.tasks, 'task')}.")
    if found.unlabelled:
        say(f"Not scored, for want of a label: {counted(found.unlabelled, 'task')} of the truth.")
