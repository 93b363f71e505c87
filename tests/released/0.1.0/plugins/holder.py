"""Solvers whose models hold every class of `tlkit.numerics`, and another solver's model."""

import attrs
import numpy as np
import tlkit
from tlkit import numerics


@attrs.frozen(eq=False)
class Holding(numerics.ScoringModel):
    scaler: object
    turn: object
    heads: list
    graph: object
    discrepancy: object
    odds: dict
    unsaved: object = attrs.field(default=None, metadata={"saved": False})

    def transform(self, X):
        near = self.graph.attach(X) @ self.graph.anchors
        return np.column_stack([self.turn(self.scaler(X)), near, self.graph.remoteness(X)])

    def scores(self, X):
        votes = sum(head.predict_proba(X) for head in self.heads)
        return votes * (1 + self.discrepancy.total) + self.discrepancy.shares * self.odds[1][0]


@attrs.frozen(kw_only=True)
class Holder(tlkit.ClassifyingSolver):
    """Hold one of everything."""

    name = "holder"

    def fit(self, task, rng):
        X, y, target = task.source.X, task.source.y, task.target.X
        scaler = numerics.Scaler.fit(X)
        ours, theirs = numerics.unit_rows(scaler(X)), numerics.unit_rows(scaler(target))
        heads = [
            self.fit_classifier(X, y, task.n_classes),
            numerics.fit_classifier("1nn", X, y, task.n_classes),
        ]
        return Holding(
            scaler,
            numerics.Affine(numerics.principal_axes(ours, 2)[0], np.ones(2)),
            heads,
            numerics.Graph.fit(target, 3, rng)[0],
            numerics.Discrepancy.measure(ours, y, theirs),
            {1: (0.5, float("inf"), None, "text")},
            unsaved=target,
        )


@attrs.frozen(eq=False)
class Vote:
    """Named as one of tlkit's own classes is."""

    members: list

    def predict_proba(self, X):
        return np.mean([member.predict_proba(X) for member in self.members], axis=0)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@attrs.frozen(kw_only=True)
class Delegator(tlkit.Solver):
    """Average the models of some installed solvers."""

    name = "delegator"

    @classmethod
    def delegates(cls):
        solvers = tlkit.Registry.discover().solvers
        return [solvers[name] for name in ("coral", "source-mixture", "source-only")]

    def fit(self, task, rng):
        return Vote([solver().fit(task, rng) for solver in self.delegates()])


@tlkit.hookimpl
def tlkit_solvers():
    return [Holder, Delegator]
