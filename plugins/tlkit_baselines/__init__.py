"""What a sensible user would try before any transfer method."""

from __future__ import annotations

import attrs

import tlkit

_ANY_ROWS = tlkit.Needs(
    unlabelled="unused", responses=("classes", "values"), sparse=True, float32=True, weights=True
)


@attrs.frozen(kw_only=True)
class _Baseline(tlkit.EstimatingSolver):
    is_baseline = True

    def _fit_on(
        self, rows: tlkit.Labelled, task: tlkit.Task, rng: tlkit.Rng, unadapted: bool = False
    ) -> tlkit.Predictor:
        head: tlkit.Predictor = self.fit_head(
            rows.X,
            rows.y,
            task.response,
            rng,
            weights=rows.weights,
            groups=rows.groups,
            unadapted=unadapted,
        )
        return head


@attrs.frozen(kw_only=True)
class SourceOnly(_Baseline):
    """No adaptation: a classifier or regressor trained on the source."""

    name = "source-only"
    needs = _ANY_ROWS

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        return self._fit_on(task.source, task, rng, unadapted=True)


@attrs.frozen(kw_only=True)
class TargetOnly(_Baseline):
    """No transfer: a classifier or regressor trained on the shots alone."""

    name = "target-only"
    needs = attrs.evolve(_ANY_ROWS, shots="required", same_features=False)

    classifier: tlkit.Classifier = tlkit.param(
        "linear", "As for source-only.", search=("logistic", "lda", "1nn")
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        assert task.shots is not None
        return self._fit_on(task.shots, task, rng)


@attrs.frozen(kw_only=True)
class Pooled(_Baseline):
    """One model trained on the source and the shots, with the two domains weighing the same."""

    name = "pooled"
    needs = attrs.evolve(_ANY_ROWS, shots="required")

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        import numpy as np

        from tlkit.adapt.pooling import pooled

        rows = pooled(task)
        is_shot = np.arange(len(rows)) >= len(task.source)
        assert rows.weights is not None
        totals = np.bincount(is_shot, rows.weights)[is_shot.astype(int)]
        X = rows.X
        if task.response.kind == "values" and not self.has_own_estimator("values"):
            X = tlkit.stacked([tlkit.numerics.outlier_rows_replaced(task.source.X), X[is_shot]])
        head: tlkit.Predictor = self.fit_head(
            X,
            rows.y,
            task.response,
            rng,
            weights=rows.weights / totals / 2 * len(rows),
            groups=rows.groups,
            judged_on=is_shot,
        )
        return head


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [SourceOnly, TargetOnly, Pooled]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "solver:unadapted": [SourceOnly],
        "solver:shots-only": [TargetOnly],
        "solver:classes": [SourceOnly],
        "solver:values": [SourceOnly],
        "solver:pairs": [SourceOnly],
        "solver:classes-with-shots": [SourceOnly, TargetOnly, Pooled],
        "solver:values-with-shots": [SourceOnly, TargetOnly, Pooled],
    }
