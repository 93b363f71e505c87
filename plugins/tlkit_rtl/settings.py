"""RTL's parameters."""

from __future__ import annotations

from typing import Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import param


@attrs.frozen(kw_only=True)
class Settings(tlkit.ClassifyingSolver):
    loss: Literal["squared", "l21"] = param(
        "squared", "Of the regression: the appendix's, or the abstract's, which resists bad labels."
    )
    low_rank: float = param(0.1, "λ1, the weight of the nuclear norm of Z.", gt(0))
    sparsity: float | None = param(
        None, "λ2, the weight of the L2,1 norm of W; auto is √(rows / 3000).", ge(0)
    )
    error_weight: float = param(1.0, "The weight of the L2,1 norm of E.", gt(0))
    width: int | None = param(
        None, "Columns of W; auto is the most that fit, one per class.", ge(1)
    )
    dimensions: int = param(128, "Principal components that W acts on.", ge(1))
    rounds: int = param(15, "Rounds over which pseudo-labelled rows are admitted.", ge(1))
    neighbours: int = param(10, "Target neighbours that smooth each pseudo-label.", ge(1))
    balance: float = param(
        0.7, "How firmly pseudo-labels are held to the expected class shares.", ge(0), le(1)
    )
    iterations: int = param(100, "Most ADMM iterations after the last round.", ge(1))
    tolerance: float = param(1e-3, "Relative size of the constraints' residuals at the end.", gt(0))
    use_shots: bool = param(False, "Let labelled target rows enter as known labels.")
    hedge: bool = param(True, "Mix in an unadapted model unless the measurements have changed.")
    balanced: bool = param(False, "Decide as if all classes were equally common.")
    classifier: tlkit.Classifier | None = param(  # type: ignore[assignment]
        None,
        "Learns from both domains in the subspace, and is the unadapted model too: logistic, lda, "
        "1nn, a registered estimator or any of scikit-learn's. Auto keeps RTL's own labeller.",
    )
    plain: bool = param(
        False, "The plainest reading: unit rows, and nearest-neighbour pseudo-labels all at once."
    )
