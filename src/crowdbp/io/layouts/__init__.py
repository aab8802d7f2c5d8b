"""From a table of cells to answers. Each layout has `recognises` and `read`."""

from crowdbp.io.account import Account
from crowdbp.io.answers import Answers
from crowdbp.io.layouts import (
    appen,
    label_studio,
    long,
    matrix,
    mturk,
    prodigy,
    sagemaker,
    toloka,
    wide,
    zooniverse,
)
from crowdbp.io.options import ReadOptions
from crowdbp.io.table import Table

# Tried in this order. A table that none recognises is long, whose reader says what is missing.
LAYOUTS = {
    "mturk": mturk,
    "toloka": toloka,
    "appen": appen,
    "prodigy": prodigy,
    "zooniverse": zooniverse,
    "sagemaker": sagemaker,
    "label-studio": label_studio,
    "matrix": matrix,
    "wide": wide,
}


def read_layout(table: Table, options: ReadOptions, account: Account) -> Answers:
    if not table.columns:
        raise table.error("it has no columns, so it holds no answers.")
    if options.format:
        layout = (LAYOUTS | {"long": long, "snorkel": matrix})[options.format]
    elif table.has("task", "worker", "label"):
        layout = long
    else:
        layout = next((one for one in LAYOUTS.values() if one.recognises(table, options)), long)
    answers: Answers = layout.read(table, options, account)
    return answers
