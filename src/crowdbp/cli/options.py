"""Options that several commands share. Each arrives as the keyword of the Python call."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from crowdbp.io.options import FORMATS, REPEATS

F = TypeVar("F", bound=Callable[..., Any])

MODELS = ("auto", "one-coin", "confusion", "majority", "kos", "em", "amf", "ebp")
# Readers and writers check paths themselves, so that Python's callers get the same messages.
PATH = click.Path(path_type=Path, readable=False)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _names(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    """Split at commas as CSV does, so that a name that holds one can be quoted."""
    if text is None:
        return None
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return tuple(name.strip() for name in names if name.strip())


def files(*, required: bool = True) -> Callable[[F], F]:
    return click.argument(
        "files", nargs=-1, required=required, metavar="FILE..." if required else "[FILE...]"
    )


def output(what: str) -> Callable[[F], F]:
    return click.option(
        "-o",
        "--output",
        type=PATH,
        metavar="FILE",
        help=f"Write {what} here (csv, tsv, parquet, jsonl or xlsx), not to standard output.",
    )


gold = click.option(
    "--gold", type=PATH, metavar="FILE", help="Labels known beforehand, as task,label rows."
)
prior = click.option(
    "--prior",
    metavar="PRIOR",
    help="The spread of worker accuracy: 0.5:0.5,0.9:0.5 (accuracy:share) or beta:2,1.",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Threads to use.  [default: all]"
)
seed = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    show_default=True,
    help="Seed for whatever is random.",
)
model = together(
    click.option(
        "--model",
        type=click.Choice(MODELS, case_sensitive=False),
        default="auto",
        show_default=True,
        help="How to weigh the answers.",
    ),
    prior,
    threads,
    seed,
)
warm_start = together(
    click.option(
        "--warm-start",
        type=PATH,
        metavar="FILE",
        help="Build on what earlier batches, kept with aggregate --save, show about the workers.",
    ),
    click.option(
        "--reused-ids",
        type=click.Choice(["auto", "same", "different"], case_sensitive=False),
        default="auto",
        show_default=True,
        help="Whether ids that the warm start also has name the same tasks.",
    ),
)
reading = together(
    click.option(
        "--classes",
        metavar="A,B,C",
        callback=_names,
        help="The possible answers. Any other is skipped and reported.",
    ),
    click.option(
        "--task",
        metavar="COL",
        multiple=True,
        help="The column of task ids. Repeat it for a key of several columns.",
    ),
    click.option(
        "--worker",
        metavar="COL",
        help="The column of worker ids, or a wide sheet's columns (rater_*).",
    ),
    click.option("--label", metavar="COL", help="The column of answers, or a platform's question."),
    click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        metavar="NAME",
        help=f"The file's layout, if it is not recognised: {', '.join(FORMATS)}.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--worker-from-file", is_flag=True, help="Each file holds one worker's answers."),
    click.option("--multi-select", is_flag=True, help="An answer may tick several options."),
    click.option(
        "--repeats",
        type=click.Choice(REPEATS, case_sensitive=False),
        default="last",
        show_default=True,
        help="Which answers stand when a worker answers a task more than once.",
    ),
)
