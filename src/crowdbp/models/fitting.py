"""From a question and the user's options to a posterior, wherever the shards are."""

from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.data.question import Question
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shards
from crowdbp.models import registry
from crowdbp.models.anonymous import fit_anonymous
from crowdbp.options import FitOptions
from crowdbp.runtime.memory import require_memory

USE_PRIOR = ("auto", "one-coin")


def fit_question(shards: Shards, question: Question, options: FitOptions) -> Posterior:
    """Only the shards hold all the answers: on a cluster the question has no tasks."""
    if question.scale and question.values is not None:
        from crowdbp.models.scale.fit import fit_scale  # late, since most runs have classes

        return fit_scale(shards, question.scale, question.values)
    if options.model == "auto" and not question.has_workers:
        return fit_anonymous(shards)
    prior = None if options.prior is None else Prior.parse(options.prior)
    return registry.fit(shards, options.model, prior)


def fit_notices(posterior: Posterior, options: FitOptions) -> list[str]:
    notices = []
    if options.prior and posterior.model not in USE_PRIOR:
        notices.append(f"The {posterior.model} model does not use the prior.")
    if options.model not in ("auto", posterior.model):
        notices.append(f"A scale has a model of its own, so --model {options.model} was not used.")
    if not posterior.converged:
        notices.append(
            f"The {posterior.model} model had not converged after {posterior.sweeps} sweeps, so"
            " the labels of doubtful tasks may be unsteady."
        )
    return notices


def require_room(graph: Graph, model: str, remedy: str) -> None:
    sizes = graph.n_tasks, graph.n_workers, graph.n_classes, graph.n_answers
    work = f"Fitting the {model} model to {graph.n_answers:,} answers"
    require_memory(registry.memory_needed(model, *sizes), work, remedy)
