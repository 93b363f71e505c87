"""What a sensible user would try before any transfer method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import attrs

import tlkit

if TYPE_CHECKING:
    from tlkit import Predictor, Rng, Task

_ANY_ROWS = tlkit.Needs(
    unlabelled="unused", responses=("classes", "values"), sparse=True, float32=True, weights=True
)


class _Baseline(tlkit.EstimatingSolver):
    is_baseline = True

    def _fit_on(self, rows: tlkit.Labelled, task: Task, rng: Rng, **how: Any) -> Predictor:
        how = {"weights": rows.weights, "groups": rows.groups} | how
        return cast("Predictor", self.fit_head(rows.X, rows.y, task.response, rng, **how))


class SourceOnly(_Baseline):
    """No adaptation: a classifier or regressor trained on the source."""

    name = "source-only"
    needs = _ANY_ROWS

    def fit(self, task: Task, rng: Rng) -> Predictor:
        return self._fit_on(task.source, task, rng, unadapted=True)


@attrs.frozen(kw_only=True)
class TargetOnly(_Baseline):
    """No transfer: a classifier or regressor trained on the shots alone."""

    name = "target-only"
    needs = attrs.evolve(_ANY_ROWS, shots="required", same_features=False, new_classes=True)

    classifier: tlkit.Classifier = tlkit.param(
        "linear", "As for source-only.", search=("logistic", "lda", "1nn")
    )

    def fit(self, task: Task, rng: Rng) -> Predictor:
        assert task.shots is not None
        return self._fit_on(task.shots, task, rng)


class Pooled(_Baseline):
    """One model trained on the source and the shots, with the two domains weighing the same."""

    name = "pooled"
    needs = attrs.evolve(_ANY_ROWS, shots="required", new_classes=True)

    def fit(self, task: Task, rng: Rng) -> Predictor:
        import numpy as np

        from tlkit.adapt.pooling import pooled

        rows = pooled(task)
        is_shot = np.arange(len(rows)) >= len(task.source)
        assert rows.weights is not None
        totals = np.bincount(is_shot, rows.weights)[is_shot.astype(int)]
        weights = rows.weights / totals / 2 * len(rows)
        if task.response.kind == "values" and not self.has_own_estimator("values"):
            source = tlkit.numerics.outlier_rows_replaced(task.source.X)
            rows = attrs.evolve(rows, X=tlkit.stacked([source, rows.X[is_shot]]))
        return self._fit_on(rows, task, rng, weights=weights, judged_on=is_shot)


class Reference(tlkit.Solver):
    """What a careful user does by hand, with scikit-learn. The field benchmark's baseline.

    For classes, the mean of a standardised logistic regression and a forest; shots together weigh
    half as much as the source. For values, ridge with the source's leave-one-out penalty; shots
    weigh as much as the source, and pairs give EPO of rank 4. No seed changes it.
    """

    name = "reference"
    is_baseline = True
    needs = tlkit.Needs(
        unlabelled="unused", shots="optional", pairs="optional", responses=("classes", "values")
    )

    def fit(self, task: Task, rng: Rng) -> Predictor:
        from tlkit_baselines import by_hand

        return by_hand.for_values(task) if task.response.kind == "values" else by_hand.pooling(task)


@attrs.frozen(kw_only=True)
class _SimpleRemedy(tlkit.ClassifyingSolver):
    """A remedy on top of the reference, so that the two differ only by adapting."""

    classifier: tlkit.Classifier | None = tlkit.param(  # type: ignore[assignment]
        None, "As for source-only; auto is that of `reference`.", search=(None, "logistic", "lda")
    )

    def _learn(self, X: tlkit.Array, y: tlkit.Codes, rng: Rng) -> Any:
        from tlkit_baselines.by_hand import for_classes

        if self.classifier is None:
            return for_classes(X, y)
        return self.fit_classifier(X, y, int(y.max()) + 1, rng=rng)


class PriorEm(_SimpleRemedy):
    """Calibrate a classifier, and correct it to the target's class shares, which EM estimates.

    It assumes that only the shares changed. Shares that the user gives replace the estimate.
    """

    name = "prior-em"
    needs = tlkit.Needs(shares=True)
    papers = (
        tlkit.Paper(
            authors="Marco Saerens and Patrice Latinne and Christine Decaestecker",
            title="Adjusting the outputs of a classifier to new a priori probabilities: a simple "
            "procedure",
            venue="Neural Computation",
            year=2002,
        ),
        tlkit.Paper(
            authors="Amr Alexandari and Anshul Kundaje and Avanti Shrikumar",
            title="Maximum likelihood with bias-corrected calibration is hard-to-beat at label "
            "shift adaptation",
            venue="ICML",
            year=2020,
        ),
    )

    def fit(self, task: Task, rng: Rng) -> Predictor:
        from tlkit_baselines.priors import corrected

        return corrected(lambda X, y: self._learn(X, y, rng), task, rng)


class Standardise(_SimpleRemedy):
    """Standardise each domain by itself. It assumes equal class shares."""

    name = "standardise"

    def fit(self, task: Task, rng: Rng) -> Predictor:
        from tlkit.adapt.scaling import scaled

        domains = scaled(task.source.X, task.target.X, "each")
        return domains.model(self._learn(domains.source, task.source.y, rng))


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [SourceOnly, TargetOnly, Pooled, Reference, PriorEm, Standardise]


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
