"""Choosing without any target labels: each account of the shift gets the model that suits it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.evidence import Evidence
from tlkit.parts import Vote
from tlkit_auto.candidates import Candidates
from tlkit_auto.choice import Choice, accounts, listed, notable

LEAST_WEIGHT = 0.1  # A lighter model changes few answers, and can take most of the time.
_DOMINANT = 0.75  # Beside a self-trained model of this weight, a forest changes nothing.
_NOTABLE_CHANGE = 0.05  # In a class's share.


def choose(candidates: Candidates) -> Choice:
    evidence = candidates.evidence
    weights = notable(by_evidence(evidence), LEAST_WEIGHT)
    candidates.trees &= weights.get("self-trained", 0) < _DOMINANT
    makers = {
        "unadapted": candidates.unadapted,
        "harmonised": candidates.harmonised,
        "self-trained": candidates.self_trained,
    }
    vote = Vote({name: makers[name]() for name in weights}, weights)
    if not candidates.can_adapt:
        rows = candidates.target.shape[0]
        return Choice(vote, f"No adaptation: {rows} target rows are too few to adapt to.", 0, 1.0)
    unadapted, trained = (weights.get(name, 0.0) for name in ("unadapted", "self-trained"))
    evidence = candidates.informed if unadapted else evidence
    used = "No adaptation of the features." if unadapted == 1 else f"Models: {listed(weights)}."
    explanation = f"{accounts(evidence)} {used}{_shares(evidence, candidates.labels)}"
    factors = evidence.shares / evidence.source_shares
    return Choice(vote, explanation, 1 - unadapted, (1 - 0.9 * trained) * factors)


def by_evidence(evidence: Evidence) -> dict[str, float]:
    measured, clustering = evidence.measurement, evidence.clustering
    return {
        "unadapted": 1 - measured,
        "harmonised": measured * (1 - clustering),
        "self-trained": measured * clustering,
    }


def _shares(evidence: Evidence, labels: NDArray[Any]) -> str:
    before, after = evidence.source_shares, evidence.shares
    code = int(np.argmax(after - before))
    if after[code] - before[code] < _NOTABLE_CHANGE:
        return ""
    return f" The prior of class {labels[code]} went from {before[code]:.0%} to {after[code]:.0%}."
