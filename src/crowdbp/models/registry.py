"""Every model, by the name that users know it by."""

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import FEWEST_ANSWERS, Shards, usable_cores
from crowdbp.engine.sweeps import Fit
from crowdbp.errors import InputError
from crowdbp.models.auto import fit_auto
from crowdbp.models.compared import fit_compared
from crowdbp.models.confusion import fit_confusion
from crowdbp.models.ladder import kinds_fit
from crowdbp.models.majority import fit_majority
from crowdbp.models.one_coin import fit_one_coin
from crowdbp.models.skills import LEARNED_ATOMS
from crowdbp.runtime.simd import WIDTH

MODELS = ("auto", "one-coin", "confusion", "majority", "kos", "em", "amf", "ebp")


def fit(shards: Shards, model: str = "auto", prior: Prior | None = None, seed: int = 0) -> Fit:
    """Fit the named model, leaving its beliefs in the shards."""
    if model not in MODELS:
        raise InputError(f"There is no model called {model!r}. Choose one of {', '.join(MODELS)}.")
    if model == "auto":
        return fit_auto(shards, prior, seed)
    if model == "one-coin":
        return fit_one_coin(shards, prior)
    if model == "confusion":
        return fit_confusion(shards)
    return fit_majority(shards) if model == "majority" else fit_compared(shards, model, seed)


def memory_needed(model: str, n_tasks: int, n_workers: int, n_classes: int, n_answers: int) -> int:
    """Roughly the most bytes that a fit adds to the graph, from the sizes of its arrays."""
    lanes = min(usable_cores(), n_answers // FEWEST_ANSWERS + 1)
    # With many classes a task lists only those named, which are seldom more than ALL_LISTED.
    options = min(n_classes, ALL_LISTED)
    if n_classes > ALL_LISTED:
        options = min(options, n_answers // n_tasks + 1)
    slots, pairs = n_tasks * options, n_answers * options
    beliefs = 16 * n_tasks + 12 * slots
    coin = 8 * n_answers + n_workers * LEARNED_ATOMS * (8 + 8 * lanes)
    if model not in ("auto", "confusion"):
        return beliefs + coin
    cells = min(n_workers * n_classes**2, pairs)
    kinds = WIDTH if model == "auto" and kinds_fit(cells, n_answers) else 1
    tables = 4 * pairs + 4 * slots * (kinds + 2) + cells * (52 + kinds * (8 + 8 * lanes))
    return beliefs + max(coin, tables)
