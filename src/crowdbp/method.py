"""How a crowd is to be fitted, and what users are told on the way, wherever the shards are."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shards
from crowdbp.errors import InputError
from crowdbp.models import registry
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import log

USE_PRIOR = ("auto", "one-coin")


@dataclass(frozen=True)
class Method:
    model: str
    prior: Prior | None
    threads: int | None
    seed: int

    @classmethod
    def of(cls, model: str, prior: str | Prior | None, threads: int | None, seed: int) -> "Method":
        """From what a user gave, which is checked before any time is spent."""
        if threads is not None:
            require_whole("threads", threads, least=1)
        require_whole("seed", seed, least=0)
        return cls(model, None if prior is None else Prior.parse(prior), threads, seed)

    def announce(self, notices: Sequence[str]) -> list[str]:
        """Log and return the notices of reading, with any about the method."""
        notices = list(notices)
        if self.prior and self.model not in USE_PRIOR:
            notices.append(f"The {self.model} model does not use the prior.")
        for notice in notices:
            log.warning("%s", notice)
        return notices

    def require_room(self, graph: Graph, remedy: str) -> None:
        sizes = graph.n_tasks, graph.n_workers, graph.n_classes, graph.n_answers
        work = f"Fitting the {self.model} model to {graph.n_answers:,} answers"
        require_memory(registry.memory_needed(self.model, *sizes), work, remedy)

    def fit(self, shards: Shards) -> Posterior:
        return registry.fit(shards, self.model, self.prior, self.seed)

    def warn_of(self, fit: Posterior) -> list[str]:
        """Log and return the notices of fitting."""
        if fit.converged:
            return []
        notice = (
            f"The {self.model} model had not converged after {fit.sweeps} sweeps, so the labels of "
            "doubtful tasks may be unsteady."
        )
        log.warning("%s", notice)
        return [notice]


def require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")
