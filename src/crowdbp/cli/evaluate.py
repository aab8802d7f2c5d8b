"""`crowdbp evaluate`: how right the labels are."""

from pathlib import Path

import click

from crowdbp.cli import options
from crowdbp.cli.terminal import say

OVERALL = ("tasks", "accuracy", "macro_f1", "log_loss", "calibration_error")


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
def command(
    labels: Path,
    truth: Path,
    output: Path | None,
    summary: Path | None,
    gold: Path | None,
    multi_select: bool,
) -> None:
    """Score labels against the truth.

    Gives accuracy, F1 by class, log loss and calibration error, over the tasks that both files
    have. Each file has the columns task and label.
    """
    import polars as pl

    from crowdbp.api.evaluate import evaluate
    from crowdbp.io.account import counted
    from crowdbp.io.write import Outputs

    with Outputs([output, summary], [labels, truth, gold], [output]) as outputs:
        found = evaluate(labels, truth, gold=gold, multi_select=multi_select)
        scores = found.summary
        rows = [(name, None, scores[name]) for name in OVERALL if scores[name] is not None]
        for row in scores["by_class"]:
            rows += [(name, row["class"], value) for name, value in row.items() if name != "class"]
        # Text, since one column holds both counts and shares.
        cells = [(*row[:2], str(round(row[2], 6))) for row in rows]
        schema = dict.fromkeys(["metric", "class", "value"], pl.String)
        outputs.table(output, pl.DataFrame(cells, schema, orient="row"))
        if summary:
            outputs.json(summary, scores)
    for notice in outputs.notices:
        say(notice)
    say(f"Accuracy {found.accuracy:.2%} on {counted(found.tasks, 'task')}.")
    if found.unlabelled:
        say(f"Not scored, for want of a label: {counted(found.unlabelled, 'task')} of the truth.")
