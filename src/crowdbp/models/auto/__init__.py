"""The default model: belief propagation, pooled with tables and votes as far as the job needs.

Every job takes the same steps. docs/default-model.md explains them.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Crowd, Posterior
from crowdbp.engine.shards import Shard, Shards
from crowdbp.models.auto.corrections import account_of_gold, mostly_outvoted, turn_over
from crowdbp.models.auto.diagnostics import MISFITS, Diagnosis, diagnose
from crowdbp.models.auto.gold import Correction, correct, weigh_gold
from crowdbp.models.auto.members import fit_members
from crowdbp.models.auto.pool import Weights, combine
from crowdbp.models.auto.screening import Screening
from crowdbp.models.majority import fit_majority

# These only choose the words of the summary. No result depends on them.
WORTH_NAMING, FEW_CHECKS, SLIGHT_SHARE = 1.0, 20, 0.1
NOTES = {
    "majority": "Every answer names the same class, so there was nothing to weigh.",
    "rules": "The workers are rules that name one class or stay silent, so the labels rest on "
    "which rules fire.",
    "noise": "The workers agree no more than guessers would, so the labels mean little.",
    "one-coin": "The workers seem to err independently, so the labels come mostly from belief "
    "propagation, which is optimal for such a crowd.",
    "confusion": "The answers show {found}, but the workers seem to err independently, so the "
    "labels come mostly from each worker's confusion table.",
    "pool": "The answers show {found}, so the labels pool belief propagation with confusion "
    "tables and the vote, and the confidence is more guarded.",
    "corrections": "All the gold contradicts the answers' labels, so it was taken as corrections "
    "to those tasks alone. Gold drawn by `crowdbp review` would improve the other labels too.",
    "mirror": "The gold contradicts even the surest answers, so every label was turned over. "
    "Check that the gold and the answers name the classes alike.",
}


def fit_auto(shards: Shards, prior: Prior | None) -> Posterior:
    if shards.n_classes == 1 or not shards.n_answers:
        return _nothing_to_weigh(shards)
    if mostly_outvoted(shards):
        done = _fit_pool(shards.derive(Shard.without_gold).blank(), prior)
        shards.each(_adopt, done.shards)
        if done.crowd and (account := account_of_gold(shards)):
            if account == "mirror":
                shards.each(turn_over)
            crowd = replace(done.crowd, gold_is_random=float(account == "mirror"))
            return replace(done, shards=shards, crowd=crowd, notes=(*done.notes, NOTES[account]))
    return _fit_pool(shards, prior)


def _adopt(shard: Shard, fitted: Shard) -> None:
    shard.beliefs = fitted.beliefs


def _fit_pool(shards: Shards, prior: Prior | None) -> Posterior:
    screening = Screening.of(shards)
    members = fit_members(shards, screening, prior)
    diagnosis = diagnose(screening, members)
    weights = Weights.of(diagnosis)
    shards.each(combine, members.opinions, members.overall, weights)
    if correction := weigh_gold(shards, weights.exact):
        shards.each(correct, correction)

    crowd = Crowd(
        screening.duplicates.group,
        screening.duplicates.discount,
        screening.one_sided & screening.are_rules,
        diagnosis.error_correlation,
        weights.exact,
        correction.random if correction else 1.0,
    )
    findings = _findings(diagnosis, weights, crowd, correction)
    notes = _notes(findings, diagnosis)
    # Propagation may never settle on a crowd that it does not describe, and then hardly counts.
    converged = members.converged or weights.propagation < SLIGHT_SHARE
    return Posterior(
        shards, "auto", members.sweeps, converged, members.prior, findings, notes, crowd=crowd
    )


def _nothing_to_weigh(shards: Shards) -> Posterior:
    n = shards.n_workers
    crowd = Crowd(np.arange(n), np.ones(n), np.zeros(n, np.bool_), 0.0, 0.0, 1.0)
    findings = {"chosen": "majority", "found": [], "copies": 0, "corrected_by_gold": False}
    return replace(
        fit_majority(shards),
        calibrated=True,
        findings=findings,
        notes=(NOTES["majority"],),
        crowd=crowd,
    )


def _findings(
    diagnosis: Diagnosis, weights: Weights, crowd: Crowd, gold: Correction | None
) -> dict[str, Any]:
    found = [name for name in MISFITS if diagnosis.figures[name] > WORTH_NAMING]
    fitting = {
        "rules": crowd.rules.any(),
        "noise": diagnosis.noise > 0.5,
        "one-coin": weights.propagation > 0.5,
        "confusion": weights.exact > 0.5,
    }
    return {
        "chosen": next((name for name, fits in fitting.items() if fits), "pool"),
        "found": found,
        "one_coin_share": round(weights.propagation, 4),
        "confusion_share": round(weights.tables, 4),
        "error_correlation": round(crowd.error_correlation, 4),
        "copies": round(float(np.sum(1 - crowd.discount))),
        "corrected_by_gold": bool(gold and gold.trust.max() > 0.5),
    }


def _notes(findings: dict[str, Any], diagnosis: Diagnosis) -> tuple[str, ...]:
    found = " and ".join(", ".join(findings["found"]).rsplit(", ", 1))
    notes = [NOTES[findings["chosen"]].format(found=found or "too little of how workers err")]
    if diagnosis.figures["checked answers"] < math.log(FEW_CHECKS):
        notes.append(
            "Hardly any answer can be checked against another, so the confidence is that of a "
            "typical worker, not a measurement."
        )
    elif diagnosis.dissents < 0.5:
        notes.append(
            "No worker ever differs from another, so the answers cannot show whether they are "
            "flawless or one source. Check that no consensus or copied column was read as a worker."
        )
    if copies := findings["copies"]:
        notes.append(f"Some workers repeat others, so {copies} of them were not counted again.")
    if findings["corrected_by_gold"]:
        notes.append("The gold was used to weigh the workers and to calibrate the confidence.")
    return tuple(notes)
