"""Methods that weigh the source's rows and leave the features alone."""

from __future__ import annotations

from typing import Any, Literal

import attrs
from attrs.validators import ge, le

import tlkit
from tlkit import Paper, param
from tlkit_classic.base import (
    FOR_BOTH,
    FOR_CLASSES,
    TOO_FEW_ROWS,
    bandwidth_param,
    landmarks_param,
    widened,
)


def _not_1nn(solver: object, field: object, value: object) -> None:
    if isinstance(value, str) and value == "1nn":
        raise ValueError("classifier '1nn' has no use for weights.")


def _weighted_classifier() -> Any:
    text = "As for source-only, but 1-NN has no use for weights."
    return param("logistic", text, _not_1nn, search=("logistic", "lda"))


@attrs.frozen(kw_only=True)
class Reweight(tlkit.EstimatingSolver):
    """Importance weighting: give more weight to the source rows that look like the target.

    It assumes that a row's label follows the same rule in both domains, and that the source covers
    the target. The class shares may differ.
    """

    name = "reweight"
    papers = (
        Paper(
            authors="Steffen Bickel and Michael Brückner and Tobias Scheffer",
            title="Discriminative learning for differing training and test distributions",
            venue="ICML",
            year=2007,
        ),
        Paper(
            authors="Jiayuan Huang and Alexander J. Smola and Arthur Gretton and Karsten M. "
            "Borgwardt and Bernhard Schölkopf",
            title="Correcting sample selection bias by unlabeled data",
            venue="NIPS",
            year=2006,
        ),
    )

    needs = attrs.evolve(FOR_BOTH, weights=True)

    classifier: tlkit.Classifier = _weighted_classifier()  # noqa: RUF009
    method: Literal["discriminator", "kmm"] = param(
        "discriminator",
        "The odds of a classifier between the domains, or kernel mean matching.",
        search=("discriminator", "kmm"),
    )
    bound: float = param(10.0, "The largest weight, where the mean is 1.", ge(1))
    effective: float = param(
        0.5,
        "Weights are flattened until they are worth at least this share of the rows.",
        ge(0),
        le(1),
        search=(0.5, 0.2),
    )
    scale: Literal["both", "none"] = param("both", "Whether kmm's kernel sees standardised rows.")
    bandwidth: float = bandwidth_param()
    landmarks: int = landmarks_param(200)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        import numpy as np

        from tlkit.adapt.scaling import too_few_rows
        from tlkit.parts import Adapted
        from tlkit_classic.mean_matching import flattened

        source, too_few = task.source, too_few_rows(task.target.X)
        ratios = (
            np.ones(len(source)) if too_few else flattened(self._ratios(task, rng), self.effective)
        )
        weights = ratios if source.weights is None else ratios * source.weights
        head = self.fit_head(
            source.X,
            source.y,
            task.response,
            rng,
            weights=weights,
            groups=source.groups,
            unadapted=True,
        )
        model = Adapted((), head, explanation=TOO_FEW_ROWS * too_few, importance_weights=ratios)
        return widened(model, task)

    def _ratios(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Array:
        from tlkit.adapt.ratios import by_discriminator
        from tlkit_classic.mean_matching import by_mean_matching
        from tlkit_classic.preparing import prepared

        if self.method == "discriminator":
            return by_discriminator(task.source.X, task.target.X, self.bound)
        rows = prepared(task.source.X, task.target.X, "classes", self.scale, rng)
        return by_mean_matching(
            rows.source, rows.target, self.bound, self.bandwidth, self.landmarks, rng
        )


@attrs.frozen(kw_only=True)
class TrAdaBoost(tlkit.ClassifyingSolver):
    """Boosting for transfer: source rows that disagree with the shots fade, round by round.

    It suits a source of which only a part follows the target's rule. It undoes no shift of the
    features.
    """

    name = "tradaboost"
    needs = attrs.evolve(FOR_CLASSES, shots="required", unlabelled="unused")
    papers = (
        Paper(
            authors="Wenyuan Dai and Qiang Yang and Gui-Rong Xue and Yong Yu",
            title="Boosting for transfer learning",
            venue="ICML",
            year=2007,
        ),
    )

    classifier: tlkit.Classifier = _weighted_classifier()  # noqa: RUF009
    rounds: int = param(10, "The most rounds of boosting.", ge(1), search=(10, 30))
    later_half: bool = param(
        False,
        "Only the later half of the rounds vote, as in the paper. They dwell on the hardest shots.",
        search=(False, True),
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        from tlkit.adapt.pooling import pooled
        from tlkit.parts import Adapted
        from tlkit_classic.boosting import tradaboost

        rows = pooled(task)

        def fit(weights: tlkit.Array) -> Any:
            return self.fit_classifier(rows.X, rows.y, task.n_classes, weights, rng=rng)

        vote, errors, weights = tradaboost(
            fit, rows.X, rows.y, len(task.source), self.rounds, self.later_half
        )
        return Adapted((), vote, trace={"shot_error": errors}, importance_weights=weights)
