"""The user's ids as short text. Only those that the page shows are ever converted."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.question import Question
from crowdbp.io.columns import Series, as_text

LONGEST = 80  # characters; with the limits on rows, this bounds the size of the page
SHOWN, LONGEST_CELL = 3, 160  # of a task's kept columns
SHORT_ID = 24


@dataclass(frozen=True)
class Names:
    question: Question

    def task(self, code: int) -> str:
        """A task's kept columns say more than its id, which is added only if it is short."""
        question, known, options = self.question, self.question.task_table, self.question.options
        name, row = _name(question.tasks, code), int(code) // question.width
        cells = (as_text(known.columns[column][row : row + 1])[0] for column in known.keep[:SHOWN])
        if shown := [shortened(" ".join(cell.split()), LONGEST_CELL) for cell in cells if cell]:
            name = " · ".join([name] * (len(name) <= SHORT_ID and name not in shown) + shown)
        return name if options is None else f"{name}: {_name(options, code % len(options))}"

    def worker(self, code: int) -> str:
        return _name(self.question.workers, code)

    def label(self, code: int) -> str:
        return _name(self.question.classes, code)


def shortened(text: str, longest: int = LONGEST) -> str:
    """Cut from the middle, since paths and addresses differ at their ends."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def _name(ids: Series, code: int) -> str:
    return shortened(as_text(ids[np.array([code])])[0] or "")
