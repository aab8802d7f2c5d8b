"""The rules that hold for every input: what is skipped, what is one class, which answer stands."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES, Graph
from crowdbp.data.question import UNKNOWN_WORKER
from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.cleaning import gold as known
from crowdbp.io.cleaning import multi_select
from crowdbp.io.cleaning.classes import NO_LABEL, NOT_A_CLASS, Classes, settle_classes
from crowdbp.io.cleaning.encode import Encoded
from crowdbp.io.cleaning.numbering import BLANK, count_codes, recode
from crowdbp.io.cleaning.ratings import OFF_SCALE, Ratings, settle_ratings
from crowdbp.io.cleaning.repeats import REASON, drop_repeats, graph_of
from crowdbp.io.cleaning.scale_hint import hint_at_scale, refuse_probabilities
from crowdbp.io.cleaning.ticks import single_labels
from crowdbp.io.cleaning.wild import WILD, wild_answers
from crowdbp.io.columns import as_text
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Ints


@dataclass(frozen=True)
class Gold:
    name: str  # for messages
    labels: pl.DataFrame  # text `task` and `label`


@dataclass(frozen=True)
class Rules:
    options: ReadOptions
    name: str  # of the answers, for messages
    account: Account
    keep_tasks: bool = False  # even those without an answer
    and_others: Callable[[pl.Series], pl.Series] | None = None  # adds tasks that have no answers

    def apply(self, answers: Encoded, gold: Gold | None) -> tuple[Graph, Classes]:
        """The graph and its classes, or options. Ids left without an answer go from `answers`."""
        options, account, peers = self.options, self.account, self.account.peers
        skipped = self._skip(answers, answers.task.codes, BLANK, "blank task")
        skipped |= self._skip(answers, answers.worker.codes, BLANK, "blank worker")
        skipped |= self._skip(answers, answers.label.codes, BLANK, "blank label")
        counts = peers.total(count_codes(answers.label.codes, len(answers.label.values)))
        spellings: list[str | None] = []
        classes: Classes
        if options.scale:
            classes, found = settle_ratings(
                answers.label.values, counts, options.scale, self.name, account
            )
        else:
            texts = as_text(answers.label.values)
            spellings = [text if n else None for text, n in zip(texts, counts, strict=True)]
            if options.multi_select:
                classes, found, ticks = multi_select.settle(
                    spellings, counts, options, self.name, account
                )
            else:
                if options.classes is None:
                    refuse_probabilities(texts, counts, self.name)
                spellings = single_labels(spellings, options.classes, self.name)
                classes, found = settle_classes(
                    spellings, counts, options.classes, self.name, account
                )
        recode(answers.label.codes, found)
        skipped |= self._skip(answers, answers.label.codes, NO_LABEL, "blank label")
        outside = OFF_SCALE if options.scale else "not one of --classes"
        skipped |= self._skip(answers, answers.label.codes, NOT_A_CLASS, outside)
        if not peers.total(len(answers.label.codes)):
            raise self._nothing_left([text for text in spellings if text], classes)
        if isinstance(classes, Ratings) and not classes.scale.bounded:
            answers.label.codes[wild_answers(answers, classes.values, peers)] = NOT_A_CLASS
            if self._skip(answers, answers.label.codes, NOT_A_CLASS, WILD):
                skipped = True
                account.note(
                    f"Skipped {counted(account.skipped[WILD], 'answer')} {WILD}. To keep such"
                    " answers, give --scale their range."
                )
        labels = self._drop_unused(answers) if skipped else answers.gold
        if self.and_others:
            answers.task.values = self.and_others(answers.task.values)
        labels = self._gold(labels, gold, answers.task.values)
        source = gold.name if gold else self.name
        if options.repeats is None:
            answers.watched.require_same_tasks(self.name, options.multi_select, peers)
        repeats = "all" if self._names_nobody(answers) else options.repeats or "last"
        if options.multi_select:
            if not self._names_nobody(answers):
                ticks = multi_select.join_rows(answers, ticks, account)
            drop_repeats(answers, repeats, self.name, account)
            return multi_select.graph_of_options(answers, ticks, classes, labels), classes
        graph = graph_of(answers, len(classes.names), repeats, self.name, account)
        settled = classes
        inferred = options.classes is None and not options.scale
        if inferred:
            hint_at_scale(graph, classes.names, account)
        if inferred and account.skipped[REASON]:
            used = peers.either(count_codes(graph.label, graph.n_classes) > 0)
            settled = Classes(
                [name for name, kept in zip(classes.names, used, strict=True) if kept]
            )
        if peers.total(len(labels)):
            fixed = options.classes is not None
            labels, settled = known.match_classes(labels, settled, fixed, source, account)
            if len(settled.names) > MAX_CLASSES:
                raise InputError(f"{source} brings the classes over the limit of {MAX_CLASSES:,}.")
            graph.gold[labels["task"].to_numpy()] = labels["label"].to_numpy()
        if settled != classes:
            recode(graph.label, settled.find(classes.names))
        return replace(graph, n_classes=len(settled.names)), settled

    def _names_nobody(self, answers: Encoded) -> bool:
        workers = answers.worker.values
        if workers.dtype != pl.String or UNKNOWN_WORKER not in workers:
            return False
        if len(workers) > 1:
            raise InputError(
                f"{self.name}: some files name their workers and some do not. Read them one by one."
            )
        self.account.note(
            "The answers name no workers, so all count alike, and there are no tables of workers."
        )
        return True

    def _skip(self, answers: Encoded, codes: Ints, code: int, reason: str) -> bool:
        count = 0
        if codes.min(initial=0) <= code and not (kept := codes != code).all():
            count = len(codes) - int(np.count_nonzero(kept))
            if codes is answers.label.codes:  # lazily, since only `next` wants the ids
                ids = {"task": answers.task, "worker": answers.worker}
                rows = pl.LazyFrame({role: ids[role].codes[~kept] for role in ids})
                named = {role: pl.lit(ids[role].values).gather(pl.col(role)) for role in ids}
                self.account.passed.append(rows.select(**named))
            answers.keep(kept)
        count = self.account.peers.total(count)
        self.account.skip(reason, count)
        return count > 0

    def _drop_unused(self, answers: Encoded) -> pl.DataFrame:
        """Forget the ids that only skipped rows had, and return the export's gold for the rest."""
        answers.worker.drop_unused(self.account.peers)
        if self.keep_tasks:
            return answers.gold
        moved = answers.task.drop_unused()
        gold = answers.gold.with_columns(task=moved[answers.gold["task"].to_numpy()])
        return gold.filter(pl.col("task") != BLANK)

    def _gold(self, marked: pl.DataFrame, given: Gold | None, tasks: pl.Series) -> pl.DataFrame:
        """Task numbers and label texts. The user's gold overrules the export's."""
        marked = known.agreed(marked, self.options.multi_select, self.account)
        if count := self.account.peers.total(len(marked)):
            self.account.note(f"The export marks {counted(count, 'task')} as gold.")
        if given is None:
            return marked
        matched = known.match_tasks(given.labels, tasks, given.name, self.account)
        both = pl.concat([matched, marked], how="vertical_relaxed")
        return both.filter(pl.col("task").is_first_distinct())

    def _nothing_left(self, labels: list[str], classes: Classes) -> InputError:
        if not self.account.skipped:
            return InputError(f"{self.name} holds no answers. Check that it is the right file.")
        reasons = ", ".join(f"{reason}: {n:,}" for reason, n in self.account.skipped.items())
        remedy = "Check the columns that --task, --worker and --label name."
        if labels and self.options.classes:
            remedy = (
                f"The labels are {listed(labels)}, but --classes names {listed(classes.names)}."
            )
        return InputError(f"{self.name}: no answers are left after skipping ({reasons}). {remedy}")
