"""The models that auto weighs, one for each account of the shift. Each is fitted when asked for."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
import scipy

from tlkit import Classes, Rng, Task, dense, stacked
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.scaling import Domains, too_few_rows
from tlkit.adapt.sparse import reduced
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import sample_by_class, stays_sparse
from tlkit.parts import Adapted, Scaler, Vote
from tlkit_auto.harmonising import harmoniser, identity, partly
from tlkit_auto.self_training import SelfTraining

_SPARSE_AXES = 128
_ROWS_FOR_SHARES = 2000


class Candidates:
    """The target's rows are its shots, if any, and then the unlabelled ones."""

    def __init__(self, task: Task, anchors: int, rng: Rng) -> None:
        self.source, self.n_classes, self.rng = task.source, task.n_classes, rng
        self._anchors, shots = anchors, task.shots
        self.target = stacked([shots.X, task.target.X]) if shots else task.target.X
        assert isinstance(task.response, Classes)
        self.labels = task.response.labels
        self.is_sparse = stays_sparse(self.source.X, self.target)
        self.trees = not self.is_sparse  # Whether `plain` is worth its forest.
        self.can_adapt = not too_few_rows(self.target, self.n_classes)
        self.fixed = min(len(shots), anchors // 2) if shots else 0  # Shots among the anchors.

    @cached_property
    def evidence(self) -> Evidence:
        return weigh(self.dense.source, self.source.y, self.dense.target, self.rng)

    @cached_property
    def plain(self) -> Any:
        """The source's own model."""
        X, y = self.source.X, self.source.y
        return fit_unadapted(X, y, self.n_classes, self.rng, trees=self.trees)

    @cached_property
    def informed(self) -> Evidence:
        """The evidence, with the class shares that `plain` finds."""
        if not self.can_adapt:
            return self.evidence
        rows = self.target[self.rng.permutation(self.target.shape[0])[:_ROWS_FOR_SHARES]]
        return self.evidence.informed(self.plain.predict_proba(rows))

    def unadapted(self) -> Vote:
        """`plain` with the target's class priors."""
        return Vote({"source": self.plain}, {"source": 1.0}, self.informed.class_factors)

    @cached_property
    def harmoniser(self) -> Scaler:
        return harmoniser(self.dense.source, self.dense.target)

    @property
    def transform(self) -> Scaler:
        """The harmoniser, as far as the evidence is for a change of measurement."""
        part = round(self.evidence.measurement, 2)
        return partly(self.harmoniser, part) if part else identity(self.target)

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
        return self.training.fit()[0]

    @cached_property
    def dense(self) -> Domains:
        """Both domains as they are, or if they are sparse, on their leading axes."""
        source, target = self.source.X, self.target
        if self.is_sparse and self.can_adapt:
            return reduced(source, target, _SPARSE_AXES, self.rng)
        return Domains(source, target)
