"""Redirected transfer learning (RTL).

`admm` is the paper's solver. The rest is what the paper leaves open: `features` come before it,
`labeller` gives it pseudo-labels, and `training` runs it and decides how far to believe the result.
"""

from __future__ import annotations

from typing import Literal

import tlkit
from tlkit_rtl.settings import Settings


class Rtl(Settings):
    """Redirected transfer learning: a shared subspace with relaxed labels, without target labels.

    Learns a row-sparse projection in which the source rebuilds the target at low rank and the
    classes keep a margin, while pseudo-labels for the target improve round by round. This is a
    reconstruction from the paper's appendix. Its answers give way to an unadapted model's as far as
    the shift looks like covariate or label shift rather than measurement shift.
    """

    name = "rtl"
    papers = (
        tlkit.Paper(
            authors="Jiaqi Bao and Mineichi Kudo and Keigo Kimura and Lu Sun",
            title="Redirected transfer learning for robust multi-layer subspace learning",
            venue="Pattern Analysis and Applications",
            year=2024,
            doi="10.1007/s10044-024-01233-8",
        ),
    )

    @property
    def needs(self) -> tlkit.Needs:
        shots: Literal["required", "unused"] = "required" if self.use_shots else "unused"
        return tlkit.Needs(
            shots=shots, sparse=not self.plain, float32=not self.plain, shares=not self.plain
        )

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


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"solver:classes": [Rtl], "solver:classes-with-shots": [Rtl], "solver:classifier": [Rtl]}
