"""The models that auto weighs, and their vote when no target row has a label.

Unadapted: the source's model, with the target's class priors. Harmonised: the same on columns that
were given the source's mean and spread. Self-trained: see `self_training`.
"""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Self

import attrs
import numpy as np

from tlkit import Array, Rng, Task, dense, stacked
from tlkit.adapt.evidence import Evidence, Signs, factors_towards, weigh
from tlkit.adapt.scaling import Domains, harmoniser, too_few_rows
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import sample_by_class, share_change, stays_sparse
from tlkit.parts import Adapted, Scaler, Vote
from tlkit_auto.self_training import SelfTraining

LEAST_SOURCE_WEIGHT = 0.1  # For a user's classifier, even if the vote has no use for the source.
_LEAST_WEIGHT = 0.08  # A lighter model changes few answers, and can take most of the time.
WHOLE_EFFORT_FROM = 0.4  # Below this weight, a model gets rows or trees in proportion to it.
_FEWEST_ANCHORS = 600
_ROWS_FOR_SHARES = 1000
_NOTABLE_CHANGE = 0.05  # In the class shares.


@attrs.frozen(eq=False)
class Choice:
    """A vote of candidates, its explanation with one sentence a line, and the expected `shares`.

    A user's classifier learns from the vote's labels of target rows with the weight
    `pseudo_labels`, and from each source class with the weight `source_classes`.
    """

    vote: Vote
    explanation: str
    shares: Array
    pseudo_labels: float
    source_classes: Array | float


class Candidates:
    """Each model is fitted when it is asked for. The `target` is the shots and then the rest."""

    def __init__(self, task: Task, anchors: int, rng: Rng) -> None:
        self.task, self.source, self.rng, self._anchors = task, task.source, rng, anchors
        shots, rest = task.shots, task.target.X
        self.target = stacked([shots.X, rest]) if shots else rest
        self.is_sparse = stays_sparse(self.source.X, self.target)
        self.can_adapt = bool(self.source) and not too_few_rows(self.target, task.n_classes)
        # Shots among the rows to self-train on, and the unlabelled rows in a random order.
        self.n_fixed = min(len(shots), anchors // 2) if shots else 0
        self.order = rng.permutation(len(task.target))
        self.sample = rest[self.order[:_ROWS_FOR_SHARES]]
        self.shares = task.shares

    def given(self, shares: Array) -> Self:
        """For a target with these class shares."""
        other = copy.copy(self)
        other.shares, other.evidence = shares, attrs.evolve(self.evidence, known=shares)
        vars(other).pop("harmoniser", None)
        return other

    @cached_property
    def plain(self) -> Any:
        """The source's own model."""
        if self.task.pretrained:
            return self.task.pretrained.model
        return fit_unadapted(self.source.X, self.source.y, self.task.n_classes, self.rng)

    @cached_property
    def evidence(self) -> Evidence:
        """From the unlabelled rows alone, since shots may have been picked."""
        source, rest = self.source, self.dense.target[len(self.task.shots or ()) :]
        is_seen = not too_few_rows(self.sample, count := self.task.n_classes)
        P = self.plain.predict_proba(self.sample) if is_seen else np.full((1, count), 1 / count)
        if not source:  # A bare model's own answers are all that tells of its shares.
            found = Evidence.of(Signs(probabilities=P), P.mean(axis=0) + 1e-6)
            return attrs.evolve(found, known=self.shares)
        found = weigh(self.dense.source, source.y, rest, self.rng, source.groups, known=self.shares)
        return found.informed(P) if is_seen else found

    def unadapted(self) -> Vote:
        return Vote({"source": self.plain}, {"source": 1.0}, self.evidence.class_factors)

    def harmonised(self) -> Any:
        if self.is_sparse:  # Moving those would fill them in. The shares are what would move.
            return self._held(self.plain, self.evidence.source_shares)
        step, trained = self.harmoniser, self.task.pretrained
        return self._held(trained.after(step) if trained else Adapted((step,), self.plain))

    def self_trained(self, weight: float = 1.0) -> Any:
        """Time grows with the cube of the rows, so a model of little weight learns from fewer."""
        fewer = max(int(self._anchors * weight / WHOLE_EFFORT_FROM), _FEWEST_ANCHORS)
        training = self.training(min(fewer, self._anchors))
        return self._held(training.distilled(*training.consensus()))

    @cached_property
    def harmoniser(self) -> Scaler:
        y, shares = self.source.y, self._mixed_shares
        weights = None if shares is None else ((shares + 1e-6) / np.bincount(y))[y]
        return harmoniser(self.dense.source, self.dense.target, weights)

    @property
    def harmonisation(self) -> Scaler:
        """The harmoniser, as far as the evidence is for measurement shift."""
        if not (part := round(self.evidence.measurement_shift, 2)):
            return Scaler.times(1.0)
        whole = self.harmoniser
        gain = 1 - part + part / whole.scale
        return Scaler(part * whole.centre / whole.scale / gain, 1 / gain)

    def training(self, most: int | None = None) -> SelfTraining:
        """On a sample of each domain, in which `n_fixed` shots come first."""
        domains, first, most = self.dense, len(self.task.shots or ()), most or self._anchors
        ours = sample_by_class(self.source.y, most, self.rng)
        theirs = np.r_[: self.n_fixed, first + self.order][:most]
        source, target = dense(domains.source[ours]), dense(domains.target[theirs])
        sample = attrs.evolve(domains, source=source, target=target)
        return SelfTraining(sample, self.source.y[ours], self._mixed_shares, self.rng)

    @cached_property
    def dense(self) -> Domains:
        """Both domains as they are, or if they are sparse, on their leading axes."""
        if not self.can_adapt:
            return Domains(self.source.X, self.target)
        return dense_domains(self.source.X, self.target, self.rng)

    @property
    def _mixed_shares(self) -> Array | None:
        """Those of the shots and the unlabelled rows together, if they are known."""
        if self.shares is None or not self.task.shots:
            return self.shares
        counts = np.bincount(self.task.shots.y, minlength=len(self.shares))
        return np.asarray((counts + len(self.order) * self.shares) / self.target.shape[0])

    def _held(self, model: Any, otherwise: Array | None = None) -> Any:
        shares = otherwise if self.shares is None else self.shares
        if shares is None or not len(self.order):
            return model
        factors = factors_towards(model.predict_proba(self.sample), shares)
        return Vote({"source": model}, {"source": 1.0}, factors)


def by_evidence(candidates: Candidates) -> Choice:
    evidence, task = candidates.evidence, candidates.task
    weights = notable(evidence.votes, _LEAST_WEIGHT)
    unadapted, trained = (weights.get(name, 0.0) for name in ("unadapted", "self-trained"))
    makers: dict[str, Callable[[], Any]] = {
        "unadapted": candidates.unadapted,
        "harmonised": candidates.harmonised,
        "self-trained": partial(candidates.self_trained, trained),
    }
    vote = Vote({name: makers[name]() for name in weights}, weights)
    if not candidates.source:
        lines = ["No adaptation of the features: the model has no summary. See `tlkit.adopt`."]
    elif not candidates.can_adapt:
        lines = [f"No adaptation: {len(task.target)} target rows are too few to adapt to."]
    else:
        used = f"Weights of the models: {listed(weights)}."
        lines = [findings(evidence), "No adaptation of the features." if unadapted == 1 else used]
    lines += on_shares(evidence, task)
    by_class = (1 - (1 - LEAST_SOURCE_WEIGHT) * trained) * evidence.class_factors
    return Choice(vote, "\n".join(lines), evidence.shares, 1 - unadapted, by_class)


def on_shares(evidence: Evidence, task: Task) -> list[str]:
    """What to tell the user of the class shares, if anything."""
    before, seen = evidence.source_shares, evidence.likeliest_shares
    code = int(np.argmax(seen - (before if task.shares is None else task.shares)))
    label = task.response.decode(np.array([code]))[0]
    if task.shares is not None:
        if not evidence.contradicts_known:
            return ["The class shares that were given are taken as approximate."]
        said = (
            f"The target's rows contradict the given shares: they look like {seen[code]:.0%} of "
            f"class {label}, not {task.shares[code]:.0%}. The given shares were used: check them."
        )
        return [said]
    if evidence.changed < 0.5 or (task.shots and len(task.shots) >= 10):
        return []
    doubt = "The class shares are in doubt"
    if share_change(seen, before) > _NOTABLE_CHANGE:
        doubt += f": class {label} may have gone from {before[code]:.0%} to {seen[code]:.0%}"
    return [f"{doubt}. Give `shares` if you know them, or labels for ten random rows."]


def findings(evidence: Evidence) -> str:
    weights = {kind: weight for kind, weight in ranked(evidence.weights).items() if weight > 0.05}
    return f"The evidence points to {', '.join(f'{n} ({w:.0%})' for n, w in weights.items())}."


def ranked(weights: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


def notable(weights: Mapping[str, float], least: float = 0.03) -> dict[str, float]:
    """Greatest first and summing to 1, without those too small to be worth their time."""
    least = min(least, max(weights.values()))
    kept = {name: weight for name, weight in ranked(weights).items() if weight >= least}
    return {name: float(weight / sum(kept.values())) for name, weight in kept.items()}


def listed(values: Mapping[str, float], spec: str = ".0%") -> str:
    return ", ".join(f"{name} {value:{spec}}" for name, value in values.items())
