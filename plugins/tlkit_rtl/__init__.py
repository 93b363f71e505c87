"""Redirected transfer learning (RTL).

`admm`, `reconstruction` and `steps` are the paper's solver. The rest is what the paper leaves open:
`features` come before it, `labeller` gives it pseudo-labels, `rounds` runs it, `hedging` decides
how far to believe it, and `training` joins these.
"""

from __future__ import annotations

from typing import Literal

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import param


@attrs.frozen(kw_only=True)
class Rtl(tlkit.ClassifyingSolver):
    """Redirected transfer learning: a shared subspace with relaxed labels, without target labels.

    Learns a row-sparse projection in which the source rebuilds the target at low rank and the
    classes keep a margin, while pseudo-labels for the target improve round by round. This is a
    reconstruction from the paper's appendix. Its answers give way to an unadapted model's as far as
    the shift looks like another population rather than a change of measurement.
    """

    name = "rtl"
    papers = (
        tlkit.Paper(
            "Bao, Kudo, Kimura and Sun, Redirected transfer learning for robust multi-layer "
            "subspace learning, Pattern Analysis and Applications, 2024.",
            "doi:10.1007/s10044-024-01233-8",
        ),
    )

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
    rounds: int = param(10, "Rounds over which pseudo-labelled rows are admitted.", ge(1))
    neighbours: int = param(10, "Target neighbours that smooth each pseudo-label.", ge(1))
    balance: float = param(
        0.7, "How firmly pseudo-labels are held to the expected class shares.", ge(0), le(1)
    )
    iterations: int = param(100, "Most ADMM iterations after the last round.", ge(1))
    tolerance: float = param(1e-3, "Relative size of the constraints' residuals at the end.", gt(0))
    use_shots: bool = param(False, "Let labelled target rows enter as known labels.")
    hedge: bool = param(True, "Mix in an unadapted model unless the measurements have changed.")
    balanced: bool = param(False, "Decide as if all classes were equally common.")
    classifier: tlkit.Classifier | None = param(
        None,
        "Learns from both domains in the subspace, and is the unadapted model too: logistic, lda, "
        "1nn, a registered estimator or any of scikit-learn's. Auto keeps RTL's own labeller.",
    )
    plain: bool = param(
        False, "The plainest reading: unit rows, and nearest-neighbour pseudo-labels all at once."
    )

    @property
    def needs(self) -> tlkit.Needs:
        shots: Literal["required", "unused"] = "required" if self.use_shots else "unused"
        return tlkit.Needs(shots=shots, sparse=not self.plain, float32=not self.plain)

    @property
    def form(self) -> str:
        """Which RTL this is, for the notes under tables."""
        loss = "squared loss" if self.loss == "squared" else "L2,1 loss"
        if self.plain:
            return f"reconstructed from the paper's appendix; {loss}, plain reading"
        parts = [loss, "tlkit's features and pseudo-labels"]
        parts += ["hedged with an unadapted model"] * self.hedge
        parts += ["with target labels"] * self.use_shots
        return f"reconstructed from the paper's appendix; {', '.join(parts)}"

    def unmet(self, task: tlkit.Task) -> str | None:
        reason = super().unmet(task)
        if reason is None and (self.width or 0) > task.n_classes:
            return f"takes a width of at most {task.n_classes}, one per class, not {self.width}"
        return reason

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit_rtl.training import train

        return train(task, self, rng)


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Rtl]
