"""A fitted RTL model."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

import tlkit
from tlkit import Array, Codes
from tlkit.numerics import Graph, unit_rows
from tlkit.parts import Chain

_UNSAVED = {"saved": False}


@tlkit.stored("rtl-neighbourhood")
@attrs.frozen(eq=False)
class Neighbourhood:
    """The `beliefs` of the graph's anchors, which a row follows as far as `trust`.

    Its own votes are first raised by `floor` and multiplied by `factors`.
    """

    beliefs: Array
    trust: float
    factors: Array
    floor: float

    def mix(self, votes: Array, attached: Any) -> Array:
        own = unit_rows((votes + self.floor) * self.factors, order=1)
        mixed: Array = (1 - self.trust) * own + self.trust * (attached @ self.beliefs)
        return mixed


@tlkit.stored("rtl")
@attrs.frozen(eq=False, kw_only=True)
class RtlModel:
    """Target rows pass through `reduction`, `features` and W, and `head` labels them there.

    That answer has the weight `trust`, and the `unadapted` model's has the rest. `preferences`
    weigh the classes in `predict` alone. `relevance` is each of the user's columns' share of the
    summed row lengths of W. E, T and Z, whose factors give Z = left @ right.T, hold numbers for
    every training row, and are not saved.
    """

    reduction: Chain
    features: Chain
    source_features: Chain | None
    W: Array
    head: Any
    graph: Graph
    neighbourhood: Neighbourhood | None
    relevance: Array
    trace: Mapping[str, Array]
    unadapted: Any = None
    trust: float = 1.0
    preferences: Array | float = 1.0
    explanation: str = ""
    P: Array | None = None
    E: Array | None = attrs.field(default=None, metadata=_UNSAVED)
    T: Array | None = attrs.field(default=None, metadata=_UNSAVED)
    Z: tuple[Array, Array] | None = attrs.field(default=None, metadata=_UNSAVED)
    adapted_source: Array | None = attrs.field(default=None, metadata=_UNSAVED)

    def outlier_scores(self, X: Array) -> Array:
        """Higher for rows that are unlike the target rows that the model adapted to."""
        return Chain((*self.reduction.steps, self.graph.remoteness))(X)

    def transform(self, X: Array) -> Array:
        return self._embedding(self.features)(X)

    @property
    def transform_source(self) -> Chain:
        if self.source_features is None:
            raise AttributeError("transform_source")
        return self._embedding(self.source_features)

    @property
    def predict_proba(self) -> Callable[[Array], Array]:
        """Missing if the user's classifier has no probabilities."""
        if not hasattr(self.head, "predict_proba"):
            raise AttributeError("predict_proba")
        return self._probabilities

    def predict(self, X: Array) -> Codes:
        if hasattr(self.head, "predict_proba"):
            return np.asarray((self._probabilities(X) * self.preferences).argmax(axis=1))
        if self.trust:
            return np.asarray(self.head.predict(self.transform(X)))
        return np.asarray(self.unadapted.predict(X))

    def _embedding(self, features: Chain) -> Chain:
        return Chain((*self.reduction.steps, *features.steps, lambda rows: rows @ self.W))

    def _probabilities(self, X: Array) -> Array:
        own = self.trust and Chain((*self.reduction.steps, self._own))(X)
        other = self.trust < 1 and self.unadapted.predict_proba(X)
        return np.asarray(self.trust * own + (1 - self.trust) * other)

    def _own(self, rows: Array) -> Array:
        votes: Array = self.head.predict_proba(self.features(rows) @ self.W)
        if self.neighbourhood is None:
            return votes
        return self.neighbourhood.mix(votes, self.graph.attach(rows))


def shares_of_lengths(slopes: Array) -> Array:
    lengths: Array = np.linalg.norm(slopes, axis=1)
    return lengths / (lengths.sum() or 1.0)
