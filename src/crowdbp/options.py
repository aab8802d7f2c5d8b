"""Every option and output, once. The commands, their help and the Python calls are made from here.

An option is a field of the group that has its purpose. A group's docstring heads it in the help.
"""

import functools
import inspect
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, Protocol, TypeVar, cast

from crowdbp.errors import InputError, require_within

if TYPE_CHECKING:
    from crowdbp.data.prior import Prior

Target = str | os.PathLike[str]
G = TypeVar("G", bound="Group")
P = ParamSpec("P")
R = TypeVar("R", covariant=True)

MODELS = ("auto", "one-coin", "confusion", "majority", "kos", "em", "amf", "ebp")
FORMATS = (
    "long",
    "wide",
    "respondents",
    "nested",
    "slots",
    "counts",
    "tally",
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
_OUTPUT = ("-o", "--output")
REPEATS = ("last", "first", "all")


@dataclass(frozen=True)
class Option:
    """What users are told of an option, and what it may be. Without a `metavar` it is a flag."""

    help: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    least: float | None = None  # it is a number from this up, and a whole one if this is
    most: float = math.inf
    repeated: bool = False  # the command takes it several times
    commas: bool = False  # the command takes a list with commas
    by_question: bool = False  # it may be a mapping from questions, or QUESTION=VALUE
    flags: tuple[str, ...] = ()  # on the command line, where they differ from the keyword


@dataclass(frozen=True)
class Input(Option):
    """A file that is read, and that no output may replace. From Python it may be a table."""

    metavar: str | None = "FILE"


@dataclass(frozen=True)
class Columns(Option):
    """Names columns of the tasks, which are then read into each question's `TaskTable`."""

    metavar: str | None = "COL"


@dataclass(frozen=True)
class Output(Option):
    """A file that is written from the result's attribute of the same name."""

    metavar: str | None = "FILE"
    table: bool = True
    gathered: bool = False  # it needs every task on one machine


@dataclass(frozen=True)
class Group:
    """Options that are checked when they are given, before any time is spent."""

    def __post_init__(self) -> None:
        for name, option, default in self.described():
            if (value := getattr(self, name)) is None and default is None:
                continue
            if isinstance(option, Columns) and option.repeated:
                self._set(name, _names(value))
            if option.choices and value not in option.choices:
                raise InputError(
                    f"{name} must be one of {', '.join(option.choices)}, not {value!r}."
                )
            if option.least is not None:
                require_within(name, value, option.least, option.most)
            if isinstance(option, Output) and not isinstance(value, str | os.PathLike):
                raise InputError(f"{name} must be the path of a file to write, not {value!r}.")

    @classmethod
    def described(cls) -> Iterator[tuple[str, Option, Any]]:
        """Each option's name, description and default."""
        for field in fields(cls):
            yield field.name, cast(Any, field.type).__metadata__[0], field.default

    def only(self, group: type[G]) -> G:
        """The options of one group, with its defaults for any that these lack."""
        return group(**{f.name: getattr(self, f.name, f.default) for f in fields(group)})

    def given(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        values = ((name, getattr(self, name), default) for name, _, default in self.described())
        return [name for name, x, default in values if type(x) is not type(default) or x != default]

    def inputs(self) -> dict[Path, str]:
        """The files to be read, each with the name of its option."""
        values = ((name, getattr(self, name), option) for name, option, _ in self.described())
        return {
            Path(one).expanduser(): name
            for name, value, option in values
            if isinstance(option, Input)
            for one in _each_source(value)
            if isinstance(one, str | os.PathLike)
        }

    def task_columns(self) -> list[str]:
        """The columns of the tasks that any option names."""
        named = (getattr(self, name) for name, o, _ in self.described() if isinstance(o, Columns))
        lists = (value if isinstance(value, tuple) else [value] for value in named)
        return list(dict.fromkeys(name for names in lists for name in names if name is not None))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class ReadOptions(Group):
    """How to read the answers, where that is not recognised"""

    classes: Annotated[
        Sequence[Any] | Any,
        Option(
            "The possible answers. Any other is skipped and reported.",
            "A,B,C",
            commas=True,
            by_question=True,
        ),
    ] = None
    _: KW_ONLY
    task: Annotated[
        tuple[str, ...] | Any,
        Option("The column of task ids. Give several for a composite key.", "COL", repeated=True),
    ] = ()
    worker: Annotated[
        str | None, Option("The column of worker ids, or a wide sheet's columns (rater_*).", "COL")
    ] = None
    label: Annotated[
        str | Any,
        Option(
            "The column of answers, or a platform's question. Give several for several questions.",
            "COL",
            repeated=True,
        ),
    ] = None
    question: Annotated[
        str | None,
        Option(
            "The column that says which question a row answers. Each question has its own fit."
            " COL=A,B reads only those.",
            "COL",
        ),
    ] = None
    format: Annotated[str | None, Option("The file's layout.", "NAME", FORMATS)] = None
    sheet: Annotated[str | None, Option("The sheet of a workbook.", "NAME")] = None
    worker_from_file: Annotated[bool, Option("Each file holds one worker's answers.")] = False
    scale: Annotated[
        Any,
        Option(
            "Answers are ordered: 1..5 (any numbers in that range), low,medium,high, or numbers.",
            "SCALE",
            by_question=True,
        ),
    ] = None
    multi_select: Annotated[
        bool | Any, Option("An answer may tick several options.", by_question=True)
    ] = False
    repeats: Annotated[
        str | None,
        Option(
            "Which answers stand when a worker answers a task more than once. By default the last,"
            " unless another column tells them apart.",
            "RULE",
            REPEATS,
        ),
    ] = None
    gold_label: Annotated[
        str | None,
        Option(
            "The gold's column of labels, where there could be several.", "COL", by_question=True
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("task", _names(self.task))
        if self.worker is not None:  # pandas columns can be numbers
            self._set("worker", str(self.worker))
        if self.worker and self.worker_from_file:
            raise InputError("Give either --worker or --worker-from-file, not both.")
        labels = _names(self.label)
        self._set("label", labels if len(labels) > 1 else next(iter(labels), None))
        if len({label.casefold() for label in labels}) < len(labels):
            raise InputError("--label names a question twice. Name each once.")
        if len(labels) > 1 and self.question is not None:
            raise InputError("Give either --question or several of --label, not both.")
        if isinstance(self.multi_select, str | list | tuple | set):
            self._set("multi_select", dict.fromkeys(_names(self.multi_select), True))
        if not self.differ_by_question:
            self._parse_kind()

    @property
    def several_questions(self) -> bool:
        return self.question is not None or isinstance(self.label, tuple)

    @property
    def differ_by_question(self) -> bool:
        """If so, they are not for a reader until `forms.options_for` has given it its own."""
        values = (getattr(self, name) for name, o, _ in self.described() if o.by_question)
        return self.several_questions or any(isinstance(value, Mapping) for value in values)

    def _parse_kind(self) -> None:
        if self.classes is not None:
            classes = self.classes.split(",") if isinstance(self.classes, str) else self.classes
            self._set("classes", tuple(classes))
        if self.scale is not None:
            from crowdbp.data.scale import Scale  # late, so that help need not wait for NumPy

            self._set("scale", Scale.parse(self.scale))
            if self.classes is not None or self.multi_select:
                other = "--multi-select" if self.multi_select else "--classes"
                raise InputError(f"Give either --scale or {other} for a question, not both.")


def _each_source(given: Any) -> Iterable[Any]:
    """An input may be several. A mapping may give each question a file, or each task a label."""
    if isinstance(given, Mapping):
        named = (x for x in islice(given.values(), 1000) if isinstance(x, str | os.PathLike))
        return [x for x in named if os.path.isfile(os.path.expanduser(x))]  # noqa: PTH111, PTH113
    return given if isinstance(given, tuple) else [given]


def _names(given: object) -> tuple[str, ...]:
    """From nothing, one name or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, cast(Any, given) if several else [given] * (given is not None)))


@dataclass(frozen=True)
class ModelOptions(Group):
    """How to weigh the answers"""

    model: Annotated[str, Option("The model to fit.", "NAME", MODELS)] = "auto"
    gold: Annotated[
        Any,
        Input(
            "Labels known beforehand, as task,label rows or a filled review. Give it once a file.",
            repeated=True,
        ),
    ] = None
    prior: Annotated[
        "str | Prior | None",
        Option(
            "The spread of worker accuracy: 0.5:0.5,0.9:0.5 (accuracy:share) or beta:2,1.", "PRIOR"
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.gold, list | tuple) and len(self.gold) != 1:
            self._set("gold", tuple(self.gold) or None)
        elif isinstance(self.gold, list | tuple):
            self._set("gold", self.gold[0])
        if self.prior is not None:
            from crowdbp.data.prior import Prior  # late, so that help need not wait for NumPy

            self._set("prior", Prior.parse(self.prior))


@dataclass(frozen=True, kw_only=True)
class TaskOptions(Group):
    """What else is known of the tasks"""

    task_table: Annotated[
        Any, Input("A row a task, with its other columns. Given alone, all of them are kept.")
    ] = None
    keep: Annotated[
        Sequence[str],
        Columns(
            "Carry these columns, of the answers or of --task-table, into every table of tasks.",
            "COLS",
            repeated=True,
            commas=True,
        ),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class ContentOptions(Group):
    """What the tasks say, as evidence beside the answers"""

    predictions: Annotated[
        Any, Input("A classifier's probabilities: task, then p_<class> for each class.")
    ] = None
    text: Annotated[
        Sequence[str],
        Columns("Learn a classifier from this column of the tasks' text.", repeated=True),
    ] = ()
    features: Annotated[
        Any, Input("Learn a classifier from numbers, such as embeddings: task, then any columns.")
    ] = None

    @property
    def content(self) -> list[str]:
        """The names of those that are given."""
        return self.only(ContentOptions).given()


@dataclass(frozen=True, kw_only=True)
class WarmStartOptions(Group):
    """Earlier batches"""

    warm_start: Annotated[
        Any, Input("Build on what earlier batches, kept with --save, show about the workers.")
    ] = None
    reused_ids: Annotated[
        str,
        Option(
            "Whether ids that the warm start also has name the same tasks.",
            "RULE",
            ("auto", "same", "different"),
        ),
    ] = "auto"


@dataclass(frozen=True, kw_only=True)
class RunOptions(Group):
    """How to run"""

    threads: Annotated[
        int | None, Option("Threads to use, on each node if any. By default, all.", "N", least=1)
    ] = None
    seed: Annotated[int, Option("Seed for whatever is random.", "N", least=0)] = 0
    scheduler: Annotated[
        Any, Option("Run on the nodes of this Dask scheduler (HOST:PORT).", "ADDRESS")
    ] = None


@dataclass(frozen=True, kw_only=True)
class GroupOptions(Group):
    """Groups of tasks"""

    by: Annotated[
        Sequence[str],
        Columns("Give estimates for each value of this column of the tasks.", repeated=True),
    ] = ()
    paired_on: Annotated[
        Sequence[str],
        Columns("Compare two groups on the items that they share, named by this.", repeated=True),
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.paired_on and not self.by:
            raise InputError("--paired-on compares groups. Name the groups' column with --by.")
        if getattr(self, "differences", None) is not None and not self.by:
            raise InputError("Differences are between groups. Name the groups' column with --by.")
        if both := set(self.by) & set(self.paired_on):
            raise InputError(
                f"{both.pop()!r} cannot name both the groups and the items they share."
            )


@dataclass(frozen=True, kw_only=True)
class TableOptions(GroupOptions):
    """What the tables hold"""

    precision: Annotated[
        float | None,
        Option(
            "Mark as accepted the most labels of which the gold shows, with 90% confidence, that"
            " this share is right.",
            "P",
            least=0.0,
        ),
    ] = None
    probabilities: Annotated[
        bool | None, Option("Give each class's probability. By default, up to 50 classes.")
    ] = None
    wide: Annotated[
        bool,
        Option("With several questions, give the labels a row a task and a column a question."),
    ] = False
    doubts: Annotated[
        int, Option("The most doubtful answers or gold labels to list.", "N", least=1)
    ] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision is not None and not 0 < self.precision < 1:
            raise InputError(
                f"precision must be above 0 and below 1, such as 0.95, not {self.precision:g}."
            )


_ESTIMATES = "Each class's share or the mean score, by group"
_DIFFERENCES = Output("The difference between each two groups.", gathered=True)


@dataclass(frozen=True)
class OutputOptions(Group):
    """What to write"""

    labels: Annotated[
        Target | None,
        Output(
            "The labels (csv, tsv, parquet, jsonl or xlsx), which the command otherwise prints."
            " With --scheduler it may be a folder, which the nodes fill.",
            flags=_OUTPUT,
        ),
    ] = None
    _: KW_ONLY
    workers: Annotated[Target | None, Output("Each worker's accuracy and verdict.")] = None
    summary: Annotated[Target | None, Output("The summary, as JSON.", table=False)] = None
    report: Annotated[
        Target | None, Output("A report to share, as one HTML page.", table=False, gathered=True)
    ] = None
    confusion: Annotated[Target | None, Output("Each worker's confusion table.")] = None
    kappas: Annotated[Target | None, Output("Cohen's kappa for pairs of workers.")] = None
    doubtful_answers: Annotated[Target | None, Output("The answers likeliest to be wrong.")] = None
    doubtful_gold: Annotated[Target | None, Output("The gold that is probably wrong.")] = None
    estimates: Annotated[Target | None, Output(f"{_ESTIMATES}.", gathered=True)] = None
    differences: Annotated[Target | None, _DIFFERENCES] = None
    save: Annotated[
        Target | None, Output("The state that --warm-start reads.", table=False, gathered=True)
    ] = None

    def outputs(self) -> dict[str, tuple[Target, Output]]:
        """Those that are asked for."""
        named = ((name, getattr(self, name), option) for name, option, _ in self.described())
        return {name: (x, o) for name, x, o in named if isinstance(o, Output) and x is not None}


@dataclass(frozen=True)
class BudgetOptions(Group):
    """What can be bought"""

    budget: Annotated[int, Option("The most answers to buy.", "N", least=1)]
    _: KW_ONLY
    available: Annotated[
        Any, Input("The task,worker pairs that can be asked, new ones too. By default, any known.")
    ] = None
    max_per_worker: Annotated[
        int | None,
        Option(
            "The most to ask of one worker. By default, what the busiest has given so far, and"
            " with --available no limit.",
            "N",
            least=1,
        ),
    ] = None
    min_gain: Annotated[
        float,
        Option(
            "Buy no answer that adds less to the chance of a right label.", "G", least=0.0, most=1
        ),
    ] = 0.001  # below this, a thousand answers would not mend one label


@dataclass(frozen=True)
class SheetOptions(Group):
    """The sheet"""

    budget: Annotated[int, Option("How many tasks to draw.", "N", least=1)]
    _: KW_ONLY
    even: Annotated[
        float,
        Option(
            "The share of the budget that is spread evenly, and not by doubt. More measures the"
            " job better and finds fewer mistakes; 1 is a plain random sample.",
            "SHARE",
            least=0.05,
            most=1,
        ),
    ] = 0.3
    output: Annotated[
        Target | None,
        Output("The sheet (xlsx or csv), which the command otherwise prints.", flags=_OUTPUT),
    ] = None


@dataclass(frozen=True, kw_only=True)
class EstimateOutputs(Group):
    """What to write"""

    estimates: Annotated[
        Target | None, Output(f"{_ESTIMATES}, which the command otherwise prints.", flags=_OUTPUT)
    ] = None
    differences: Annotated[Target | None, _DIFFERENCES] = None
    summary: Annotated[Target | None, Output("The overall figures, as JSON.", table=False)] = None
    report: Annotated[
        Target | None, Output("The report, with a chart of the groups.", table=False)
    ] = None


@dataclass(frozen=True)
class _Folder(Group):
    folder: Annotated[
        Target,
        Option(
            "Where the labels go, in parts: CSV, unless its name has another format's extension."
            " It must be new, be empty, or hold only an earlier run's parts."
        ),
    ]


# The options of each call. The last group named has the first positional arguments.


@dataclass(frozen=True)
class FitOptions(
    RunOptions, WarmStartOptions, ContentOptions, TaskOptions, ReadOptions, ModelOptions
):
    """What every call that fits a model takes."""


@dataclass(frozen=True)
class AggregateOptions(OutputOptions, TableOptions, FitOptions):
    pass


@dataclass(frozen=True)
class FolderOptions(AggregateOptions, _Folder):
    pass


@dataclass(frozen=True)
class NextOptions(FitOptions, BudgetOptions):
    pass


@dataclass(frozen=True)
class ReviewOptions(FitOptions, SheetOptions):
    pass


@dataclass(frozen=True)
class EstimateOptions(EstimateOutputs, GroupOptions, FitOptions):
    pass


class Call(Protocol[P, R]):
    """A function of the answers, or a method, and then of some options."""

    def __call__(self, answers: Any, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __get__(self, instance: Any, owner: Any = None) -> Callable[P, R]: ...


def takes(group: Callable[P, G]) -> Callable[[Callable[[Any, G], R]], Call[P, R]]:
    """Turn `f(answers, options)` into a call whose keywords editors and `help` can see."""

    def decorate(function: Callable[[Any, G], R]) -> Call[P, R]:
        @functools.wraps(function)
        def call(answers: Any, *args: P.args, **kwargs: P.kwargs) -> R:
            return function(answers, group(*args, **kwargs))

        first = next(iter(inspect.signature(function).parameters.values()))
        keywords = inspect.signature(group).parameters.values()
        bare = [keyword.replace(annotation=keyword.empty) for keyword in keywords]
        cast(Any, call).__signature__ = inspect.Signature([first, *bare])
        lines = (f"    {name}: {o.help}" for name, o, _ in cast(Group, group).described())
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
        return cast(Call[P, R], call)

    return decorate
