"""What a user can say about how to read the answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crowdbp.errors import InputError

FORMATS = (
    "long",
    "wide",
    "matrix",
    "snorkel",
    "mturk",
    "toloka",
    "label-studio",
    "prodigy",
    "sagemaker",
    "zooniverse",
    "appen",
)
REPEATS = ("last", "first", "all")


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left out is recognised from the content."""

    task: tuple[str, ...] = ()  # the columns that together name a task
    worker: str | None = None  # a column, or a wide sheet's columns as "ann,bo" or "rater_*"
    label: str | None = None  # a column, or a platform's question
    format: str | None = None
    classes: Sequence[Any] | None = None
    repeats: str = "last"
    worker_from_file: bool = False
    multi_select: bool = False
    sheet: str | None = None

    def __post_init__(self) -> None:
        task: Any = () if self.task is None else self.task
        task = (task,) if isinstance(task, str | int) else task
        object.__setattr__(self, "task", tuple(map(str, task)))
        for role in ("worker", "label"):  # pandas columns can be numbers
            if getattr(self, role) is not None:
                object.__setattr__(self, role, str(getattr(self, role)))
        if self.classes is not None:
            classes = self.classes.split(",") if isinstance(self.classes, str) else self.classes
            object.__setattr__(self, "classes", tuple(classes))
        if self.format is not None and self.format not in FORMATS:
            raise InputError(f"Unknown format {self.format!r}. Use one of {', '.join(FORMATS)}.")
        if self.repeats not in REPEATS:
            raise InputError(f"Unknown repeats {self.repeats!r}. Use one of {', '.join(REPEATS)}.")
        if self.worker and self.worker_from_file:
            raise InputError("Give either --worker or --worker-from-file, not both.")
