"""The parameters that the numerical modules read."""

from typing import Literal

import attrs
from attrs.validators import ge, gt

import tlkit
from tlkit import param

Metric = Literal["euclidean", "diagonal", "matrix", "local"]


@attrs.frozen(kw_only=True, slots=False)
class Reduces(tlkit.Solver):
    """A solver that works in a bounded number of dimensions."""

    dimensions: int = param(128, "Wider data is reduced to this many principal components.", ge(1))


@attrs.frozen(kw_only=True, slots=False)
class Settings(Reduces):
    """The parameters of the transfer, as opposed to those of training the source model."""

    paper: bool = param(
        False, "The paper's algorithm: no scaling, and auto is H0 = 0, λ = 1e-5, the map alone."
    )
    penalty: float | None = param(None, "λ, the pull of H towards H0; auto asks the shots.", gt(0))
    prior: Literal["zero", "identity", "rescaled"] | None = param(
        None, "H0. Rescaled is the identity after matching each feature's spread."
    )
    intercept: bool | None = param(None, "Whether the map has a constant term.")
    unlabelled_weight: float | None = param(
        None,
        "All unlabelled rows together count as this many shots; auto is 100.",
        ge(0),
        search=(None, 400.0),
    )
    correct: bool | None = param(None, "Correct each class after the map; auto is yes.")
    moved: bool | None = param(
        None, "Whether to drop an earlier calibration, as the sensor moved; auto asks the shots."
    )
    iterations: int = param(50, "Most EM steps.", ge(1))
    tolerance: float = param(1e-5, "For changes in responsibility, and for the M-step.", gt(0))
