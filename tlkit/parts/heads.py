"""The last parts of a model, which turn rows into class probabilities."""

from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes
from tlkit.core.stored import stored
from tlkit.numerics.neighbours import nearest
from tlkit.numerics.probabilities import ScoringModel, one_hot
from tlkit.numerics.scaling import unit_rows
from tlkit.parts.maps import Map


@stored("softmax")
@attrs.frozen(eq=False)
class Softmax(ScoringModel):
    """A classifier that is any map from rows to scores. A class without rows scores −∞."""

    function: Map

    def scores(self, X: Array) -> Array:
        return self.function(X)


@stored("nearest-neighbour")
@attrs.frozen(eq=False)
class NearestNeighbour:
    """The label of the nearest training row, by Euclidean distance on the data as given."""

    X: Array
    y: Codes
    n_classes: int

    def predict(self, X: Array) -> Codes:
        return self.y[nearest(X, self.X)[:, 0]]

    def predict_proba(self, X: Array) -> Array:
        return one_hot(self.predict(X), self.n_classes)


@stored("vote")
@attrs.frozen(eq=False)
class Vote:
    """The weighted mean of its members' probabilities, times a factor for each class.

    `preferences` weigh the classes once more in `predict` alone, so that decisions can favour a
    class while the probabilities stay as they are.
    """

    members: dict[str, Any] = attrs.field(repr=False)
    weights: dict[str, float]
    factors: Array | float = 1.0
    explanation: str = ""
    preferences: Array | float = 1.0

    def predict_proba(self, X: Array) -> Array:
        mean = sum(self.weights[n] * model.predict_proba(X) for n, model in self.members.items())
        return unit_rows(np.asarray(mean * self.factors), order=1)

    def predict(self, X: Array) -> Codes:
        codes: Codes = (self.predict_proba(X) * self.preferences).argmax(axis=1)
        return codes
