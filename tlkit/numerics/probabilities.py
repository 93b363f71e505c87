"""Labels as indicators, scores as probabilities, and the shares of the classes."""

import abc

import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes


def one_hot(codes: Codes, n_classes: int) -> Array:
    indicators = np.zeros((len(codes), n_classes))
    indicators[np.arange(len(codes)), codes] = 1
    return indicators


def class_means(X: Array, memberships: Array) -> Array:
    """The weighted mean of the rows for each column of `memberships`. An empty class gets zero."""
    sizes = memberships.sum(axis=0)[:, None]
    return memberships.T @ X / np.where(sizes > 0, sizes, 1)


def normalise_logs(logs: Array) -> tuple[Array, Array]:
    """Each row's softmax, and its log-sum-exp. Entries of −∞ get probability zero.

    SciPy's two functions take twice as long, and predicting would import them.
    """
    top = logs.max(axis=1, keepdims=True)
    shares = np.subtract(logs, top, dtype=np.result_type(logs, 1.0))
    np.exp(shares, out=shares)
    totals = shares.sum(axis=1, keepdims=True)
    shares /= totals
    return shares, (top + np.log(totals))[:, 0]


def fit_temperature(scores: Array, codes: Codes) -> float:
    """The divisor of `scores` under which their softmax best predicts the labels.

    One imagined error per class, as in Platt scaling, keeps separable data from giving certainty.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    n_rows, n_classes = scores.shape
    doubt = n_classes / (n_rows + n_classes)
    wanted = (1 - doubt) * centred[np.arange(n_rows), codes].mean()
    low, high = np.log(centred.std() or 1.0) + np.array([-7.0, 4.0])
    for _ in range(12):  # The expected score falls as the temperature rises.
        middle = (low + high) / 2
        expected = (normalise_logs(centred / np.exp(middle))[0] * centred).sum(axis=1).mean()
        low, high = (middle, high) if expected > wanted else (low, middle)
    return float(np.exp(high))


class ScoringModel(abc.ABC):
    """A base for models whose labels and probabilities both follow from one score per class."""

    __slots__ = ()

    @abc.abstractmethod
    def scores(self, X: Array) -> Array:
        """Rows × classes: log probabilities, up to a constant in each row."""

    def predict(self, X: Array) -> Codes:
        codes: Codes = self.scores(X).argmax(axis=1)
        return codes

    def predict_proba(self, X: Array) -> Array:
        return normalise_logs(self.scores(X))[0]


def informativeness(source: Array, y: Codes) -> Array:
    """For each feature, the share of the spread among its class means that is more than chance."""
    labels, centred = one_hot(y, y.max() + 1), source - source.mean(axis=0)
    between = labels.sum(axis=0) @ class_means(centred, labels) ** 2
    within = np.maximum(np.einsum("ij,ij->j", centred, centred) - between, 0)
    chance = within * (labels.shape[1] - 1) / max(len(source) - labels.shape[1], 1)
    share: Array = np.maximum(between - chance, 0) / np.where(between > 0, between, 1)
    return share


def balancing_bias(beliefs: Array, shares: Array, firmness: float, steps: int = 10) -> Array:
    """A factor for each class that draws its total belief towards its share (soft Sinkhorn)."""
    bias = np.ones(len(shares))
    for _ in range(steps):
        totals = (1 / (beliefs @ bias)) @ beliefs / len(beliefs)
        bias = (shares / np.maximum(totals, 1e-12)) ** firmness
    return bias


def nearest_mixture(means: Array, point: Array, prior: Array, stiffness: float) -> Array:
    """The shares π that minimise ‖π·means − point‖² + stiffness·‖π − prior‖²."""
    root = np.sqrt(stiffness + 1e-6)
    total = 1e3 * max(np.abs(means).max(), np.abs(point).max(), root)  # Makes π sum to 1.
    system = np.vstack([means.T, root * np.eye(len(means)), np.full(len(means), total)])
    shares: Array = scipy.optimize.nnls(system, np.r_[point, root * prior, total])[0]
    return shares / float(shares.sum())


def share_change(shares: Array, before: Array) -> float:
    """The part of the rows that would have to change class."""
    return float(np.abs(shares - before).sum() / 2)


def hedged(shares: Array, before: Array) -> Array:
    """Estimated shares, moved a little towards the earlier ones so that no class vanishes."""
    return 0.9 * shares + 0.1 * before
