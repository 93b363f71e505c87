"""The parameters that the numerical modules read."""

from typing import TYPE_CHECKING, Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import param

Metric = Literal["euclidean", "diagonal", "matrix", "local"]


@attrs.frozen(kw_only=True, slots=False)
class Reduces(tlkit.Solver):
    """A solver that works in a bounded number of dimensions."""

    dimensions: int = param(128, "Wider data is reduced to this many principal components.", ge(1))


@attrs.frozen(kw_only=True, slots=False)
class TransferSettings(Reduces):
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
    ring: int | None = param(
        None, "The channels on a ring, such as an armband, that may have turned.", ge(3)
    )
    iterations: int = param(50, "Most EM steps.", ge(1))
    tolerance: float = param(1e-5, "For changes in responsibility, and for the M-step.", gt(0))


@attrs.frozen(kw_only=True, slots=False)
class MixtureSettings(Reduces):
    components: int = param(1, "Gaussian components, for each class or in all.", ge(1))
    per_class: bool = param(True, "Each class owns its components; otherwise P(y|k) is learned.")
    shrinkage: float | None = param(
        None,
        "How far covariances shrink: local to shared, shared to a sphere.",
        ge(0),
        le(1),
        search=(None, 0.3, 0.9),
    )

    if TYPE_CHECKING:  # Each solver fixes it, or makes it a parameter.

        @property
        def shared(self) -> bool: ...

    def __attrs_post_init__(self) -> None:
        if not self.per_class and self.components < 2:
            raise tlkit.InputError("With per_class=false, set components to 2 or more.")


@attrs.frozen(kw_only=True, slots=False)
class PrototypeSettings(Reduces):
    prototypes: int = param(1, "Prototypes for each class.", ge(1), search=(1, 2))
    rank: int | None = param(None, "Rows of each matrix Ω; auto is full rank.", ge(1))
    regularisation: float = param(0.05, "Weight of the term that keeps Ω from collapsing.", ge(0))
    training_steps: int = param(40, "Most L-BFGS steps for the LVQ model.", ge(1))

    if TYPE_CHECKING:  # Each solver fixes it, or makes it a parameter.

        @property
        def metric(self) -> Metric: ...

    def __attrs_post_init__(self) -> None:
        if self.rank is not None and self.metric in ("euclidean", "diagonal"):
            raise tlkit.InputError(f"rank needs a matrix to learn, but metric is {self.metric}.")
