"""Choosing without any target labels: each kind of shift gets the model that suits it.

Unadapted: a logistic regression and a forest, with the target's class priors. Harmonised: the same
on columns that were given the source's mean and spread. Self-trained: see `self_training`.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit import Array, Classes, Rng, Task, dense, stacked
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.scaling import Domains, harmoniser, too_few_rows
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import sample_by_class, stays_sparse
from tlkit.parts import Adapted, Scaler, Vote
from tlkit_auto.self_training import SelfTraining

LEAST_SOURCE_WEIGHT = 0.1  # For a user's classifier, even if the vote has no use for the source.
_ROWS_FOR_SHARES = 2000
_FULL_FOREST_FROM = 0.6  # The weight in the vote from which a model gets a whole forest.
LEAST_WEIGHT = 0.1  # A lighter model changes few answers, and can take most of the time.
_NOTABLE_CHANGE = 0.05  # In a class's share.


@attrs.frozen(eq=False)
class Choice:
    """A vote of candidates, and its explanation with one sentence a line.

    A user's classifier learns from the vote's labels of target rows with the weight
    `pseudo_labels`, and from each source class with the weight `source_classes`.
    """

    vote: Vote
    explanation: str
    pseudo_labels: float
    source_classes: Array | float


def notable(weights: Mapping[str, Any], least: float = 0.03) -> dict[str, float]:
    """Greatest first and summing to 1, without those too small to be worth their time."""
    ranked = sorted(weights, key=lambda name: -weights[name])
    kept = [name for name in ranked if weights[name] >= min(least, weights[ranked[0]])]
    return {name: float(weights[name] / sum(weights[n] for n in kept)) for name in kept}


def listed(values: Mapping[str, float], spec: str = ".0%") -> str:
    return ", ".join(f"{name} {value:{spec}}" for name, value in values.items())


def findings(evidence: Evidence) -> str:
    weights = notable(evidence.weights)
    return f"The evidence points to {', '.join(f'{n} ({w:.0%})' for n, w in weights.items())}."


def partly(scaler: Scaler, part: float) -> Scaler:
    """The map that moves rows this `part` of the way."""
    gain = 1 - part + part / scaler.scale
    return Scaler(part * scaler.centre / scaler.scale / gain, 1 / gain)


def forest_size(weight: float) -> float:
    """The part of a forest's usual time for a model of this weight.

    Trees in proportion to the weights give a vote the least variance for its time.
    """
    return min(weight / _FULL_FOREST_FROM, 1.0)


def target_probabilities(model: Any, target: Array, rng: Rng) -> Array:
    """Of enough rows to estimate the class shares from."""
    found: Array = model.predict_proba(target[rng.permutation(target.shape[0])[:_ROWS_FOR_SHARES]])
    return found


class Candidates:
    """The target's rows are its shots, if any, and then the unlabelled ones."""

    def __init__(self, task: Task, anchors: int, rng: Rng) -> None:
        self.source, self.n_classes, self.rng = task.source, task.n_classes, rng
        self._anchors, shots = anchors, task.shots
        self.target = stacked([shots.X, task.target.X]) if shots else task.target.X
        assert isinstance(task.response, Classes)
        self.labels = task.response.labels
        self.is_sparse = stays_sparse(self.source.X, self.target)
        self.trees = 1.0  # The `forest_size` of `plain`, to be set before that is first used.
        self.can_adapt = not too_few_rows(self.target, self.n_classes)
        self.fixed = min(len(shots), anchors // 2) if shots else 0  # Shots among the anchors.

    @cached_property
    def evidence(self) -> Evidence:
        domains, source = self.dense, self.source
        return weigh(domains.source, source.y, domains.target, self.rng, source.groups)

    @cached_property
    def plain(self) -> Any:
        """The source's own model."""
        X, y = self.source.X, self.source.y
        return fit_unadapted(
            X, y, self.n_classes, self.rng, trees=0 if self.is_sparse else self.trees
        )

    @cached_property
    def informed(self) -> Evidence:
        """The evidence, with the class shares that `plain` finds."""
        if not self.can_adapt:
            return self.evidence
        return self.evidence.informed(target_probabilities(self.plain, self.target, self.rng))

    def unadapted(self) -> Vote:
        """`plain` with the target's class priors."""
        return Vote({"source": self.plain}, {"source": 1.0}, self.informed.class_factors)

    @cached_property
    def harmoniser(self) -> Scaler:
        return harmoniser(self.dense.source, self.dense.target)

    @property
    def transform(self) -> Scaler:
        """The harmoniser, as far as the evidence is for measurement shift."""
        part = round(self.evidence.measurement_shift, 2)
        return partly(self.harmoniser, part) if part else Scaler.times(1.0)

    def harmonised(self) -> Any:
        """`plain`, on rows whose columns have the source's means and spreads."""
        if not self.is_sparse:
            return Adapted((self.harmoniser,), self.plain)
        # Moving sparse columns would fill them in. For linear scores, moving those is the same.
        ours, theirs = (self.plain.scores(X).mean(axis=0) for X in (self.source.X, self.target))
        return Vote({"source": self.plain}, {"source": 1.0}, scipy.special.softmax(ours - theirs))

    @cached_property
    def training(self) -> SelfTraining:
        """On a sample of each domain. The first target rows are shots, up to half of them."""
        domains, first = self.dense, self.fixed
        ours = sample_by_class(self.source.y, self._anchors, self.rng)
        others = first + self.rng.permutation(len(domains.target) - first)
        theirs = np.r_[np.arange(first), others][: self._anchors]
        source, target = dense(domains.source[ours]), dense(domains.target[theirs])
        sample = attrs.evolve(domains, source=source, target=target)
        return SelfTraining(sample, self.source.y[ours], self.rng)

    def self_trained(self) -> Any:
        return self.training.distilled(*self.training.consensus())

    @cached_property
    def dense(self) -> Domains:
        """Both domains as they are, or if they are sparse, on their leading axes."""
        source, target = self.source.X, self.target
        return (
            dense_domains(source, target, self.rng) if self.can_adapt else Domains(source, target)
        )


def choose(candidates: Candidates) -> Choice:
    evidence = candidates.evidence
    weights = notable(by_evidence(evidence), LEAST_WEIGHT)
    unadapted, trained = (weights.get(name, 0.0) for name in ("unadapted", "self-trained"))
    candidates.trees = forest_size(1 - trained)
    makers = {
        "unadapted": candidates.unadapted,
        "harmonised": candidates.harmonised,
        "self-trained": candidates.self_trained,
    }
    vote = Vote({name: makers[name]() for name in weights}, weights)
    if not candidates.can_adapt:
        rows = candidates.target.shape[0]
        return Choice(vote, f"No adaptation: {rows} target rows are too few to adapt to.", 0, 1.0)
    evidence = candidates.informed if unadapted else evidence
    used = f"Weights of the models: {listed(weights)}."
    lines = (
        findings(evidence),
        "No adaptation of the features." if unadapted == 1 else used,
        _new_prior(evidence, candidates.labels),
    )
    source_weight = 1 - (1 - LEAST_SOURCE_WEIGHT) * trained
    factors = evidence.shares / evidence.source_shares
    return Choice(vote, "\n".join(filter(None, lines)), 1 - unadapted, source_weight * factors)


def by_evidence(evidence: Evidence) -> dict[str, float]:
    measured, clustering = evidence.measurement_shift, evidence.clustering
    return {
        "unadapted": 1 - measured,
        "harmonised": measured * (1 - clustering),
        "self-trained": measured * clustering,
    }


def _new_prior(evidence: Evidence, labels: NDArray[Any]) -> str:
    before, after = evidence.source_shares, evidence.shares
    code = int(np.argmax(after - before))
    if after[code] - before[code] < _NOTABLE_CHANGE:
        return ""
    return f"The prior of class {labels[code]} went from {before[code]:.0%} to {after[code]:.0%}."
