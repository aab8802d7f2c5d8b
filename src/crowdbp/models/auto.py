"""The default: an exact model where the answers bear it out, and a guarded pool where they do not.

docs/default-model.md explains the steps.
"""

import math
from dataclasses import replace

from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shards
from crowdbp.models import copies
from crowdbp.models.census import Census
from crowdbp.models.gold import Correction, correct
from crowdbp.models.ladder import climb
from crowdbp.models.majority import clamp_gold, fit_majority
from crowdbp.models.pool import forget_pool, pool_rules

# An exact model is calibrated already, and a few gold tasks would only add noise. So they correct
# it only with this much evidence, in nats.
GOLD_OVERRULES = 2.5

NOTES = {
    "majority": "Every answer names the same class, so there was nothing to weigh.",
    "rules": "The workers are rules that name one class or stay silent, so the labels are a vote "
    "in which a rule counts for more the more rarely it fires.",
    "noise": "The workers agree no more than guessers would, so the labels mean little.",
    "one-coin": "There is no sign of bias or of shared errors, so the labels come from belief "
    "propagation, which is optimal for such a crowd.",
    "confusion": "The answers show {found}, but workers err independently, so the labels come from "
    "each worker's confusion table.",
    "pool": "The answers show {found}, so the labels pool a model of the workers with a weighted "
    "vote, and the confidence is more guarded.",
}


def fit_auto(shards: Shards, prior: Prior | None, seed: int) -> Posterior:
    if shards.n_classes == 1:
        return _explained(
            replace(fit_majority(shards), findings={"chosen": "majority"}, calibrated=True),
            0,
            False,
        )
    census = Census.take(shards)
    rules = census.are_rules()
    find_copies = copies.find_copied_rules if rules else copies.find_copied_workers
    groups = find_copies(copies.Pairs.count(shards, census.answers), census)

    with copies.one_voice_each(shards, groups):
        if rules:
            pool_rules(shards, census)
            fit = Posterior(shards, "auto", findings={"chosen": "rules"})
        else:
            fit = climb(shards, Census.take(shards) if groups else census, prior, seed)
        correction = Correction.fit(shards)
        needed = -math.inf if fit.findings["chosen"] in ("pool", "rules") else GOLD_OVERRULES
        corrected = correction is not None and correction.evidence > needed
        if corrected:
            shards.each(correct, correction)
    shards.each(forget_pool)
    shards.each(clamp_gold)
    return _explained(fit, sum(len(group) - 1 for group in groups), corrected)


def _explained(fit: Posterior, n_copies: int, corrected: bool) -> Posterior:
    findings = {"found": [], **fit.findings, "copies": n_copies, "corrected_by_gold": corrected}
    found = " and ".join(", ".join(findings["found"]).rsplit(", ", 1))
    notes = [NOTES[findings["chosen"]].format(found=found)]
    if n_copies:
        notes.append(f"Near-copies of other workers were not counted again: {n_copies} in all.")
    if corrected:
        notes.append("The gold was used to weigh the workers and to calibrate the confidence.")
    return replace(fit, findings=findings, notes=tuple(notes))
