"""The solver for a user who does not want to choose.

`candidates` offers a model for each kind of shift in `tlkit.adapt.evidence`. The boldest is
`self_training`, in the `alignments` of the domains. `shots` weighs
models by labelled rows as well, under the `shot_shares`. `sources` keeps
several sources apart, and `assembly` turns the choice into the model that the user asked for.
"""

from __future__ import annotations

from typing import Any

import attrs
from attrs.validators import ge

import tlkit

_FOR_VALUES = "auto-values"


@attrs.frozen(kw_only=True)
class Auto(tlkit.EstimatingSolver):
    """Decide from the data whether to adapt and how, and say why.

    Weighs the evidence for label shift, covariate shift and measurement shift, and mixes the
    models that suit each. Shots and pairs are used if there are any, and allow other features in
    the target. Values go to auto-values.
    """

    name = "auto"
    uses = "em-slgmm", "em-lvq", "target-only", _FOR_VALUES
    needs = tlkit.Needs(
        shots="optional",
        unlabelled="optional",
        pairs="optional",
        same_features=False,
        responses=("classes", "values"),
        sparse=True,
        float32=True,
        shares=True,
        new_classes=True,
        trained=True,
    )

    balanced: bool = tlkit.param(
        False, "Decide as if all classes were equally common. Probabilities stay as they are."
    )
    classifier: tlkit.Classifier | None = tlkit.param(  # type: ignore[assignment]
        None, "A classifier, as for source-only, to learn from the adapted rows and their labels."
    )
    regressor: tlkit.Regressor | None = tlkit.param(  # type: ignore[assignment]
        None, "For values: the regressor of auto-values."
    )
    ring: int | None = tlkit.param(
        None, "For classes: the number of channels, if they lie on a ring that may turn.", ge(3)
    )
    anchors: int = tlkit.param(
        2000, "Most rows of each domain to self-train on; time grows with its cube.", ge(20)
    )

    def unmet(self, task: tlkit.Task) -> str | None:
        if reason := super().unmet(task):
            return reason
        is_values = task.response.kind == "values"
        if (is_values or task.pairs) and _FOR_VALUES not in self.peers:
            return f"needs the solver {_FOR_VALUES} for values and for pairs"
        if (self.classifier if is_values else self.regressor) is not None:
            wanted = "regressor" if is_values else "classifier"
            return f"takes a {wanted}, and no other estimator, for {task.response.kind}"
        if is_values and self.ring:
            return "takes a ring only for classes"
        if is_values:
            return self._for_values().unmet(task)
        if task.pretrained and self.classifier is not None:
            return "takes either a trained model or a classifier to train, not both"
        if self.ring and not task.source:
            return "needs the source's rows or their summary to find the turn of a ring"
        if (mismatch := task.feature_mismatch()) and not (task.shots or task.pairs):
            return f"needs labelled target rows (shots) or pairs when {mismatch}"
        return None

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        if reason := self.unmet(task):
            raise tlkit.UnsuitableTask(f"auto {reason}.")
        if task.response.kind == "values":
            solver = self._for_values()
            return solver.fit(solver.needs.visible(task), rng)

        from tlkit_auto.assembly import Settings, fit_classes

        with tlkit.numerics.single_threaded():
            return fit_classes(Settings(self, self.anchors, self.balanced, self.ring), task, rng)

    def _for_values(self) -> tlkit.Solver:
        peer: Any = self.peer(_FOR_VALUES)
        solver: tlkit.Solver = attrs.evolve(peer, regressor=self.regressor)
        return solver


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Auto]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    roles = "adapted", "classes", "classes-with-shots", "values", "values-with-shots", "pairs"
    return {f"solver:{role}": [Auto] for role in roles}
