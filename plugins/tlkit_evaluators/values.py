"""Scores for values. With several outputs, each is the mean of the outputs' own scores."""

from __future__ import annotations

import math

import attrs

import tlkit


@attrs.frozen(kw_only=True)
class _Error(tlkit.Evaluator):
    responses = frozenset({"values"})
    higher_is_better = False
    has_units = True


@attrs.frozen(kw_only=True)
class Rmse(_Error):
    """Root mean squared error; lower is better."""

    name = "rmse"

    def score(self, truth: tlkit.Array, prediction: tlkit.Array) -> float:
        return float((((prediction - truth) ** 2).mean(axis=0) ** 0.5).mean())


@attrs.frozen(kw_only=True)
class Mae(_Error):
    """Mean absolute error; lower is better."""

    name = "mae"

    def score(self, truth: tlkit.Array, prediction: tlkit.Array) -> float:
        return float(self.row_scores(truth, prediction).mean())

    def row_scores(self, truth: tlkit.Array, prediction: tlkit.Array) -> tlkit.Array:
        errors: tlkit.Array = abs(prediction - truth).mean(axis=1)
        return errors


@attrs.frozen(kw_only=True)
class Bias(_Error):
    """The size of the mean error, in either direction; lower is better."""

    name = "bias"

    def score(self, truth: tlkit.Array, prediction: tlkit.Array) -> float:
        return float(abs((prediction - truth).mean(axis=0)).mean())


@attrs.frozen(kw_only=True)
class R2(tlkit.Evaluator):
    """The share of the variance that is explained: 1 at best, and 0 for the scored rows' mean.

    It is undefined where the scored values are all equal.
    """

    name = "r2"
    responses = frozenset({"values"})

    def score(self, truth: tlkit.Array, prediction: tlkit.Array) -> float:
        if (truth == truth[0]).all(axis=0).any():
            return math.nan
        return float(1 - (((prediction - truth) ** 2).mean(axis=0) / truth.var(axis=0)).mean())
