"""The result of `aggregate`, and the ways to write and show it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import narwhals as nw
import polars as pl

from crowdbp.io.columns import to_polars
from crowdbp.io.saved.state import pack
from crowdbp.io.write import Outputs, Target
from crowdbp.outcome import Outcome
from crowdbp.runtime.progress import log, step
from crowdbp.summary import sentences

TABLES = ("labels", "workers", "confusion", "kappas", "doubtful_answers", "doubtful_gold")


class Result(Outcome):
    """Labels, workers and a summary: start with `.labels`, `.workers` and `.summary`."""

    def write(
        self,
        labels: Target | None = None,
        *,
        workers: Target | None = None,
        summary: Target | None = None,
        report: Target | None = None,
        confusion: Target | None = None,
        kappas: Target | None = None,
        doubtful_answers: Target | None = None,
        doubtful_gold: Target | None = None,
        save: Target | None = None,
    ) -> None:
        """Write what is named, all or nothing, as the command's options of the same names do."""
        paths = {
            "labels": labels,
            "workers": workers,
            "summary": summary,
            "report": report,
            "confusion": confusion,
            "kappas": kappas,
            "doubtful_answers": doubtful_answers,
            "doubtful_gold": doubtful_gold,
            "save": save,
        }
        with delivering(paths, self.crowd.inputs, self.fitted.state_file) as deliver:
            deliver(self)

    def report(self, path: Target | None = None) -> str | None:
        """Write the report, one HTML page that needs no network. Without a path, return it."""
        if path is not None:
            self.write(report=path)
            return None
        from crowdbp.report.page import report_page

        return report_page(self)

    def save(self, path: Target) -> None:
        """Keep every answer so far, for the `warm_start` of a later batch."""
        self.write(save=path)

    def __repr__(self) -> str:
        return "\n  ".join(["crowdbp.Result", *sentences(self.summary)])

    def _repr_html_(self) -> str:
        from crowdbp.report.page import notebook_card

        return notebook_card(self)


@contextmanager
def delivering(
    paths: Mapping[str, Target | None], inputs: Iterable[object], state_file: Target | None
) -> Iterator[Callable[[Result], None]]:
    """Check the outputs' paths now, and yield the function that fills them from a result.

    The files appear when the block ends. Only a new state may replace the one that was read.
    """
    wanted = {name: path for name, path in paths.items() if path is not None}
    if state_file is not None and _real(state_file) != _real(wanted.get("save", "")):
        inputs = [*inputs, state_file]
    tables = [path for name, path in wanted.items() if name in TABLES]

    def deliver(result: Result) -> None:
        for name, path in wanted.items():
            step(f"Writing the {name.replace('_', ' ')}".replace("save", "state"))
            if name in TABLES:
                outputs.table(path, getattr(result, name))
            elif name == "summary":
                outputs.json(path, result.summary)
            elif name == "report":
                outputs.text(path, result.report() or "")
            else:
                ratings = nw.from_native(result.workers, eager_only=True).iter_columns()
                readable = pl.DataFrame({column.name: to_polars(column) for column in ratings})
                outputs.bytes(path, pack(result.fitted.state(), readable))

    with Outputs(wanted.values(), inputs, tables) as outputs:
        yield deliver
    for notice in outputs.notices:
        log.warning("%s", notice)


def _real(path: Target) -> str:
    return os.path.realpath(Path(path).expanduser())
