"""A filled review sheet, as a spreadsheet hands it back."""

import polars as pl

from crowdbp.data.draws import Draws
from crowdbp.io.account import listed
from crowdbp.io.cleaning.classes import class_keys
from crowdbp.io.columns import as_text
from crowdbp.io.table import Table, decimals, trimmed
from crowdbp.runtime.arrays import Ints

COLUMNS = ("chance", "round", "changed")
# What people write of a label, where the right answer is wanted.
_VERDICTS = """
    ok okay y yes correct right agree agreed same keep confirm confirmed accept accepted approve
    approved fine n no wrong incorrect disagree reject rejected x \u2713 \u2714 \u2717
"""


def is_sheet(table: Table) -> bool:
    return table.has("chance", "decision")


def rows_of(table: Table) -> pl.DataFrame:
    """Without the header of a second sheet that was pasted under the first."""
    rows, chance = table.read(), table.need("chance", "")
    return rows.filter(trimmed(rows[chance]).str.to_lowercase().ne_missing("chance"))


def recorded(rows: pl.DataFrame, decisions: pl.Series, table: Table) -> dict[str, pl.Series]:
    """The COLUMNS. A row that someone added has no chance, and is ordinary gold."""
    _require_answers(rows, decisions, table)
    cells = trimmed(rows[table.need("chance", "")])
    chance = decimals(cells.str.strip_chars_end("% \u00a0\u202f"))
    chance /= 1 + 99 * cells.str.ends_with("%").cast(pl.Int64)
    fits = ((chance > 0) & (chance <= 1)).fill_null(False)
    if len(odd := cells.filter(decisions.is_not_null() & ~fits).drop_nulls()):
        raise table.error(
            f"a chance must be above 0 and at most 1, not {listed(odd, 1)}. A spreadsheet may have"
            " rounded or misread it. Copy the column back from the sheet as it was written, or"
            " empty it. A sheet that is written and kept as .xlsx is safe from this."
        )
    rounds = decimals(trimmed(rows[named])) if (named := table.get("round")) else chance * 0
    shown = trimmed(rows[named]) if (named := table.get("label")) else decisions
    return {
        "chance": chance,
        "round": rounds.cast(pl.Int32, strict=False).fill_null(1).clip(1),
        "changed": class_keys(shown).ne_missing(class_keys(decisions)),
    }


def draws_of(gold: pl.DataFrame) -> Draws | None:
    if "chance" not in gold or (rows := gold.drop_nulls("chance")).is_empty():
        return None
    return Draws(rows["task"], *(rows[name].to_numpy() for name in COLUMNS))


def by_number(ids: pl.Series, known: pl.Series, place: Ints) -> Ints:
    """`place`, with each -1 replaced where the id is the same number as just one known id."""

    def numbers(text: pl.Series) -> pl.DataFrame:
        rows = pl.DataFrame({"number": decimals(as_text(text))}).with_row_index()
        return rows.filter(pl.col("number").is_unique(), pl.col("number").abs() < 1e15)

    found, place = numbers(ids).join(numbers(known), "number"), place.copy()
    lost = found.filter(place[found["index"].to_numpy()] < 0)
    place[lost["index"].to_numpy()] = lost["index_right"].to_numpy()
    return place


def _require_answers(rows: pl.DataFrame, decisions: pl.Series, table: Table) -> None:
    """A verdict such as `ok` would become a class, unless the classes are such words themselves."""
    words = _VERDICTS.split()
    if not len(said := decisions.filter(decisions.str.to_lowercase().is_in(words))):
        return
    shown = [as_text(rows[name]) for name in map(table.get, ("label", "votes")) if name]
    if (
        shown
        and not pl.concat(shown).str.contains(rf"(?i)(?:^|\W)(?:{'|'.join(words)})(?:\W|$)").any()
    ):
        raise table.error(
            f"the decision {listed(said, 1)} is not one of the answers. Write the right answer"
            " itself, and copy the label where it is right."
        )
