"""`crowdbp evaluate`: how right the labels are."""

from collections.abc import Iterator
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
@options.under(
    "What to leave out",
    "--gold",
    type=options.PATH,
    metavar="FILE",
    multiple=True,
    help="The gold that the labels were made with. Its tasks are left out.",
)
@options.of(ReadOptions, "task", "label", "question", "gold_label", "scale", "multi_select")
def command(
    labels: Path,
    truth: Path,
    output: Path | None,
    summary: Path | None,
    gold: tuple[Path, ...],
    **reading: Any,
) -> None:
    """Score labels against the truth.

    Gives accuracy, F1 by class, log loss and calibration error, over the tasks that both files
    have. Each file has the columns task and label. For scores on a scale it gives their error
    and correlation, and how many of their intervals hold the truth.
    """
    import polars as pl

    from crowdbp.api.evaluate import evaluate
    from crowdbp.io.writing.write import Outputs

    with Outputs([output, summary], [labels, truth, *gold], [output]) as outputs:
        scores = evaluate(
            labels, truth, gold=gold[0] if len(gold) == 1 else gold or None, **reading
        ).summary
        each = scores.get("questions", {None: scores})
        rows = [(name, *row) for name, own in each.items() for row in _rows(own)]
        schema = dict.fromkeys(["question", "metric", "class", "value"], pl.String)
        table = pl.DataFrame(rows, schema, orient="row")
        outputs.table(output, table.drop("question") if None in each else table)
        if summary:
            outputs.json(summary, scores)
    for name, own in each.items():
        for sentence in _sentences(own):
            say(sentence if name is None else f"{name}: {sentence}")


def _rows(scores: dict[str, Any]) -> list[tuple[str, str | None, str]]:
    """Values are text, since one column holds both counts and shares."""
    rows = [(k, None, v) for k, v in scores.items() if k not in NOT_ROWS and v is not None]
    for row in scores.get("by_class", ()):
        rows += [(name, row["class"], value) for name, value in row.items() if name != "class"]
    return [(metric, of, str(round(value, 6))) for metric, of, value in rows]


def _sentences(scores: dict[str, Any]) -> Iterator[str]:
    from crowdbp.io.account import counted

    tasks = counted(scores["tasks"], "task")
    if "rmse" in scores:
        correlation = scores["correlation"]
        related = "" if correlation is None else f" and correlation {correlation:.3f}"
        yield f"Root mean square error {scores['rmse']:.3g}{related} on {tasks}."
    else:
        yield f"Accuracy {scores['accuracy']:.2%} on {tasks}."
    if scores["unlabelled"]:
        left_out = counted(scores["unlabelled"], "task")
        yield f"Not scored, for want of a label: {left_out} of the truth."
