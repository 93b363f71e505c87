"""RTL's classes in format-1 model files, as today's. Their constants were not stored."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tlkit import Array
from tlkit.numerics import Graph
from tlkit.parts import Affine, Chain, Clip, Scaler, Softmax, Sphere
from tlkit_rtl.labeller import nearest_mean
from tlkit_rtl.model import Neighbourhood, RtlModel, shares_of_lengths

Features = tuple[Chain, Callable[[Array], Array]]  # The map, and W in the user's columns.


def _feature_map(
    scaler: Scaler, weights: Array, centre: Array, lift: float, projection: Affine
) -> Features:
    weighed = Scaler.times(weights), Scaler(centre, np.ones(1))
    steps = scaler, Clip(2.5), *weighed, Sphere(lift), projection
    return Chain(steps), lambda W: weights[:, None] * (projection.matrix[:-1] @ W)


def _graph_classifier(
    voter: Softmax, bias: Array, smoothing: float, graph: Graph, beliefs: Array
) -> tuple[Softmax, Neighbourhood]:
    return voter, Neighbourhood(beliefs, smoothing, bias, 1e-9)


def _model(
    features: Features, W: Array, classifier: Any, graph: Graph, trace: Mapping[str, Array]
) -> RtlModel:
    head, neighbourhood = classifier if isinstance(classifier, tuple) else (classifier, None)
    return RtlModel(
        reduction=Chain(()),
        features=features[0],
        source_features=None,
        W=W,
        head=head,
        graph=graph,
        neighbourhood=neighbourhood,
        relevance=shares_of_lengths(features[1](W)),
        trace=trace,
    )


UPGRADES = {
    "FeatureMap": _feature_map,
    "GraphClassifier": _graph_classifier,
    "RtlModel": _model,
    "UnitRows": lambda: (Chain((Sphere(),)), lambda W: W),
    "Voter": lambda centre, length, means: nearest_mean(centre, length, means, 0.1),
}
