"""What features and beliefs say about the classes as wholes."""

import numpy as np

from tlkit.core.arrays import Array, Codes
from tlkit.numerics.probabilities import class_means, one_hot

_BALANCING_STEPS = 10


def informativeness(source: Array, y: Codes) -> Array:
    """For each feature, the share of the spread among its class means that is more than chance."""
    labels, centred = one_hot(y, y.max() + 1), source - source.mean(axis=0)
    between = labels.sum(axis=0) @ class_means(centred, labels) ** 2
    within = np.maximum(np.einsum("ij,ij->j", centred, centred) - between, 0)
    chance = within * (labels.shape[1] - 1) / max(len(source) - labels.shape[1], 1)
    share: Array = np.maximum(between - chance, 0) / np.where(between > 0, between, 1)
    return share


def balancing_bias(beliefs: Array, shares: Array, firmness: float) -> Array:
    """A factor for each class that draws its total belief towards its share (soft Sinkhorn)."""
    bias = np.ones(len(shares))
    for _ in range(_BALANCING_STEPS):
        totals = (1 / (beliefs @ bias)) @ beliefs / len(beliefs)
        bias = (shares / np.maximum(totals, 1e-12)) ** firmness
    return bias
