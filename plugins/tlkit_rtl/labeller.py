"""Pseudo-labels: votes in the learned space, smoothed over the target's graph.

A row votes for the nearest source class mean, times the class priors and as softly as the classes
overlap. Raw votes would confirm their own mistakes, so they are mixed with the neighbours' and held
softly to the expected class shares. The last round's labeller is the model's classifier.
"""

from typing import Any

import attrs
import numpy as np

from tlkit import Array, Codes, Rng
from tlkit.adapt.pseudo_labels import Smoother
from tlkit.adapt.scaling import Domains
from tlkit.numerics import Graph, Sparse, fit_classifier, one_hot, typical_length, walk_agreement
from tlkit.parts import Affine, Chain, Map, Scaler, Softmax, Sphere
from tlkit_rtl.model import Neighbourhood
from tlkit_rtl.settings import Settings

# The least temperature is 0.1 for up to ten classes. Beyond, it falls as 1 / log(classes), so that
# the many rivals together cannot drown a clear vote.
_LEAST_TEMPERATURE, _FEW_CLASSES = 0.1, 10
_SOURCE_SHOTS = 4  # Beside labelled target rows, a source class mean counts as this many.
_LEAST_VOTE = 1e-9
_EASY_ROWS = 0.9  # Weights favour rows that are easy, not only those whose labels are right.


def nearest_mean(
    centre: Array, length: float | None, means: Array, temperature: float, priors: Any = 1.0
) -> Softmax:
    """Votes for the nearest of some means, by direction from `centre` or in units of `length`."""
    offsets = np.log(priors) - np.sum(means**2, axis=1) / (2 * temperature)
    return Softmax(Chain((*_placing(centre, length), Affine(means.T / temperature, offsets))))


def _placing(centre: Array, length: float | None) -> tuple[Map, ...]:
    scaler = Scaler(centre, np.array([length or 1.0]))
    return (scaler, Sphere()) if length is None else (scaler,)


class GraphLabeller:
    """Labels the target's rows again in each round, remembering the round before.

    `y` labels the source, and then any first rows of the target. `signal` weighs the columns in the
    graphs.
    """

    def __init__(
        self, raw: Domains, y: Codes, shares: Array, signal: Array, settings: Settings, rng: Rng
    ) -> None:
        y, known = np.split(y, [len(raw.source)])
        self._y, self._known = y, one_hot(known, len(shares))
        self._members: Any = Sparse((np.ones(len(y)), (y, np.arange(len(y)))))
        self.graph, self._anchors = Graph.fit(
            raw.target, settings.neighbours, rng, len(known), signal
        )
        self._others = np.setdiff1d(np.arange(len(raw.target)), self._anchors)
        self._attached = self.graph.attach(raw.target[self._others])
        self._smoother = Smoother(self.graph.walk(), 0.0, shares, settings.balance)
        ours, self._source_anchors = Graph.fit(raw.source, settings.neighbours, rng, weights=signal)
        self._source_walk = ours.walk()
        self._agreement = walk_agreement(self._source_walk, y[self._source_anchors])
        self.head: Any = None
        self.neighbourhood: Neighbourhood | None = None

    def __call__(self, source: Array, target: Array, weights: Array) -> Array:
        """The target's probabilities, from both domains in the learned space.

        `weights` say how far each source row's label is to be believed.
        """
        self.head = self._voter(source, target[: len(self._known)], weights)
        votes: Array = self.head.predict_proba(target)
        seeds = votes[self._anchors] + _LEAST_VOTE
        if self.neighbourhood is not None:
            seeds = (seeds + self.neighbourhood.beliefs) / 2
        smoother = attrs.evolve(self._smoother, trust=self._trust(weights))
        beliefs, factors = smoother(seeds, self._known[: len(seeds)])
        self.neighbourhood = Neighbourhood(beliefs, smoother.trust, factors, _LEAST_VOTE)
        votes[self._others] = self.neighbourhood.mix(votes[self._others], self._attached)
        votes[self._anchors] = beliefs
        return votes

    def _trust(self, weights: Array) -> float:
        """Neighbours are trusted in the target as far as they share labels in the source."""
        if not np.ptp(weights):
            return self._agreement
        rows = self._source_anchors
        weighted = walk_agreement(self._source_walk, self._y[rows], weights=weights[rows])
        return max(self._agreement, _EASY_ROWS * weighted)

    def _voter(self, source: Array, shots: Array, weights: Array) -> Softmax:
        """Target rows come out nearer the centre than source rows, so their length says little.

        With two classes it is all there is.
        """
        centre, n_classes = source.mean(axis=0), self._known.shape[1]
        by_length = n_classes == 2 or source.shape[1] == 1
        length = typical_length(source - centre) if by_length else None
        place = Chain(_placing(centre, length))
        rows = place(source)
        means = self._members @ (weights[:, None] * rows) / (self._members @ weights)[:, None]
        # Where classes overlap, votes are as soft as a Gaussian's, so that the priors count.
        scatter = np.average(np.sum((rows - means[self._y]) ** 2, axis=1), weights=weights)
        least = _LEAST_TEMPERATURE * min(np.log(_FEW_CLASSES) / np.log(n_classes), 1)
        temperature = max(scatter / min(n_classes - 1, rows.shape[1]), least)
        totals = _SOURCE_SHOTS * means + self._known.T @ place(shots)
        means = totals / (_SOURCE_SHOTS + self._known.sum(axis=0)[:, None])
        return nearest_mean(centre, length, means, temperature, self._smoother.shares)


@attrs.define
class PlainLabeller:
    """The label of the nearest source row."""

    y: Codes
    graph: Graph
    head: Any = None
    neighbourhood: None = None

    def __call__(self, source: Array, target: Array, weights: Array) -> Array:
        self.head = fit_classifier("1nn", source, self.y, int(self.y.max()) + 1)
        probabilities: Array = self.head.predict_proba(target)
        return probabilities
