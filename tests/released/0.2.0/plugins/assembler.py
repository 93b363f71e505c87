"""Solvers that use each way of saving, and the parts that small built-in models lack."""

import attrs
import numpy as np
import tlkit
from tlkit import parts


@tlkit.stored("assembler-gain", version=2)
class Gain:
    def __init__(self, factors):
        self.factors = factors

    def __call__(self, X):
        return X * self.factors

    def to_stored(self):
        return {"factors": self.factors}

    @classmethod
    def from_stored(cls, state):
        return cls(state["factors"])


@attrs.frozen(kw_only=True)
class Assembler(tlkit.ClassifyingSolver):
    """Classify rows after a chain of parts."""

    name = "assembler"

    def fit(self, task, rng):
        X, width = task.source.X, task.source.X.shape[1]
        distance = parts.LeastDistance(np.zeros((2, width)) + [[0], [1]])
        bonus = parts.Chain((distance, parts.Affine.linear(np.full((1, width), 0.01))))
        sparse = parts.SparseScaler(np.arange(width), parts.Scaler.fit(X), 3.0)
        steps = [
            parts.Chain((sparse, parts.Affine.linear(np.eye(width)))),
            parts.Sum((Gain(rng.uniform(1, 2, width)), bonus)),
        ]
        head = self.fit_classifier(parts.Chain(steps)(X), task.source.y, task.n_classes)
        return parts.Adapted(steps, head, source_steps=tuple(steps))


@attrs.frozen(kw_only=True)
class Committee(tlkit.ComposedSolver):
    """Let some installed solvers vote."""

    name = "committee"
    uses = ("coral", "source-mixture", "rtl")

    def fit(self, task, rng):
        members = {name: self.peer(name).fit(task, rng) for name in self.uses}
        return parts.Vote(members, dict.fromkeys(members, 1.0))


@tlkit.hookimpl
def tlkit_solvers():
    return [Assembler, Committee]
