"""True labels, with a confidence that can be trusted, from noisy answers."""

import importlib
from typing import TYPE_CHECKING, Any

from crowdbp.runtime import forks as _forks  # noqa: F401 (it notes the process, before any fork)

if TYPE_CHECKING:
    from crowdbp.api.aggregate import aggregate as aggregate
    from crowdbp.api.aggregate import aggregate_to_folder as aggregate_to_folder
    from crowdbp.api.estimate import Estimates as Estimates
    from crowdbp.api.estimate import estimate as estimate
    from crowdbp.api.estimator import BeliefPropagation as BeliefPropagation
    from crowdbp.api.evaluate import Evaluation as Evaluation
    from crowdbp.api.evaluate import evaluate as evaluate
    from crowdbp.api.evaluate_scores import ScoreEvaluation as ScoreEvaluation
    from crowdbp.api.next import NextAnswers as NextAnswers
    from crowdbp.api.next import next_answers as next_answers
    from crowdbp.api.plan import Plan as Plan
    from crowdbp.api.plan import plan as plan
    from crowdbp.api.review import Review as Review
    from crowdbp.api.review import review as review
    from crowdbp.data.prior import Prior as Prior
    from crowdbp.errors import InputError as InputError
    from crowdbp.result import Result as Result
    from crowdbp.theory.calls import oracle_errors as oracle_errors
    from crowdbp.theory.calls import simulate as simulate
    from crowdbp.theory.calls import tree_recursion as tree_recursion
    from crowdbp.theory.figure import reproduce as reproduce

__version__ = "0.2.0"

# Each name is imported on first use, so that the command's help need not wait for NumPy and Numba.
_HOMES = {
    "aggregate": "api.aggregate",
    "aggregate_to_folder": "api.aggregate",
    "BeliefPropagation": "api.estimator",
    "evaluate": "api.evaluate",
    "Evaluation": "api.evaluate",
    "ScoreEvaluation": "api.evaluate_scores",
    "Result": "result",
    "next_answers": "api.next",
    "NextAnswers": "api.next",
    "review": "api.review",
    "Review": "api.review",
    "estimate": "api.estimate",
    "Estimates": "api.estimate",
    "InputError": "errors",
    "Prior": "data.prior",
    "Plan": "api.plan",
    "plan": "api.plan",
    "oracle_errors": "theory.calls",
    "simulate": "theory.calls",
    "tree_recursion": "theory.calls",
    "reproduce": "theory.figure",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crowdbp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"crowdbp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
