"""What every bridged method declares."""

from __future__ import annotations

import abc
from typing import Any, ClassVar, Literal

import attrs
from attrs.validators import ge

import tlkit
from tlkit import ScikitEstimator, param
from tlkit_skada.papers import SKADA

# Any other text names a registered estimator.
Classifier = Literal["svc", "logistic", "1nn"] | str | ScikitEstimator


CLASSIFIER = (
    "skada's base_estimator: scikit-learn's svc, logistic or 1nn, or an estimator of yours."
)
CLASSIFIERS = "svc", "logistic"


@attrs.frozen(kw_only=True)
class Bridged(tlkit.ComposedSolver):
    """Fits the skada estimator that `build` gives."""

    trusted_packages = ("skada", "ot")
    square_matrices: ClassVar[int] = 0  # About how many n×n matrices skada holds at once.
    separates_sources: ClassVar[bool] = False
    maps_target: ClassVar[bool] = False  # Otherwise its last classifier is all that predicts.

    standardise: bool = param(
        True, "Z-score both domains alike, and give weights a mean of 1, which skada does not."
    )
    most_rows: int = param(
        10_000, "Skip a task with more rows: time grows with their square or cube.", ge(1)
    )

    @abc.abstractmethod
    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        """An unfitted, seeded estimator for the rows as skada will get them."""

    def row_factor(self, task: tlkit.Task) -> float:
        """What all rows are multiplied by before skada gets them."""
        return 1.0

    def unmet(self, task: tlkit.Task) -> str | None:
        if (rows := len(task.source) + len(task.target)) > self.most_rows:
            return f"would be slow on {rows:,} rows; raise `most_rows` to run it anyway"
        return super().unmet(task)

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> tlkit.Predictor:
        rows = len(task.source) + len(task.target)
        tlkit.require_memory(self.square_matrices * rows**2, self.name, "Use fewer rows.")
        from tlkit_skada.bridge import fit_skada

        return fit_skada(self, task, rng)


@attrs.frozen(kw_only=True)
class SkadaPipeline(Bridged):
    """A skada pipeline or estimator of your own. `tlkit.compare` takes one as a method."""

    name = "skada-pipeline"
    papers = (SKADA,)
    separates_sources = maps_target = True

    pipeline: Any = param(None, "It is cloned and seeded; auto is CORAL and logistic regression.")
    standardise: bool = param(False, "First z-score both domains alike.", search=(False, True))

    @classmethod
    def running(cls, estimator: Any) -> dict[str, Any]:
        steps = [estimator, *estimator.get_params().values()]
        is_skada = any(type(step).__module__.startswith("skada.") for step in steps)
        return {"pipeline": estimator} if is_skada else {}

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        import skada
        from sklearn.linear_model import LogisticRegression

        from tlkit.adapt.estimators import seeded

        if self.pipeline is None:
            return skada.CORAL(LogisticRegression(max_iter=1000))
        if not hasattr(self.pipeline, "get_params"):
            raise tlkit.InputError(f"`pipeline` takes one of skada's, not {self.pipeline!r}.")
        return seeded(self.pipeline, rng)


@attrs.frozen(kw_only=True)
class SkadaSolver(Bridged):
    """A call of `skada.<factory>`. A subclass's parameters have skada's names.

    They have its defaults too, except where those are in the data's units: see `measured`.
    """

    factory: ClassVar[str]
    weighs_rows: ClassVar[bool] = False

    classifier: Classifier = param("svc", CLASSIFIER, search=CLASSIFIERS)

    def arguments(self) -> dict[str, Any]:
        """The settings that are skada's own."""
        ours = *attrs.fields_dict(SkadaSolver), "scale", "own_labels"
        return {name: value for name, value in self.settings().items() if name not in ours}

    def measured(self, task: tlkit.Task) -> dict[str, Any]:
        """Arguments that follow from the rows. Each serves unless its parameter is set."""
        return {}

    def build(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        import skada
        from sklearn.utils.validation import has_fit_parameter

        from tlkit.adapt.estimators import seeded
        from tlkit_skada.bridge import WeightsOfMeanOne

        arguments = {k: list(v) if isinstance(v, tuple) else v for k, v in self.arguments().items()}
        arguments |= {k: v for k, v in self.measured(task).items() if arguments.get(k) is None}
        base = seeded(self._base_estimator(rng), rng)
        if has_fit_parameter(base, "sample_weight"):
            base.set_fit_request(sample_weight=True)
        elif self.weighs_rows:
            raise tlkit.InputError(f"{self.name} needs a classifier whose fit takes sample_weight.")
        if self.factory.endswith("Reweight") and self.standardise:
            base = WeightsOfMeanOne(base).set_fit_request(sample_weight=True)
        return seeded(getattr(skada, self.factory)(base_estimator=base, **arguments), rng)

    def _base_estimator(self, rng: tlkit.Rng) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.svm import SVC

        if not isinstance(self.classifier, str):
            return self.classifier
        known = {"svc": SVC(), "logistic": LogisticRegression(), "1nn": KNeighborsClassifier(1)}
        if self.classifier in known:
            return known[self.classifier]
        if (registered := self.peer(self.classifier)) is None:
            names = ", ".join([*known, *self.peers])
            raise tlkit.InputError(f"Unknown classifier {self.classifier!r}. Choose from {names}.")
        return registered.build("classes", int(rng.integers(2**31)))
