"""All that the estimates rest on, and the estimates."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, Rng
from tlkit.core.task import Labelled
from tlkit.diagnosis.estimates import priors
from tlkit.diagnosis.estimates.class_posterior import draw_classes
from tlkit.diagnosis.estimates.intervals import Estimate
from tlkit.diagnosis.estimates.value_posterior import draw_values
from tlkit.diagnosis.evaluated import EvaluatedModel
from tlkit.diagnosis.references import HeldOut, PredictedRows, References, predictions
from tlkit.diagnosis.sampled import SampledTask, row_keys, some_rows

QUANTITIES = {"classes": ("accuracy", "shares"), "values": ("error", "mean")}
_DRAWS = 400
_FEWEST_ROWS, _MOST_ROWS, _MOST_PROBABILITIES = 200, 2000, 20_000


@attrs.frozen(eq=False)
class Observations:
    """`target` is a sample of `n_rows` rows, and `support` weighs the kinds of shift."""

    target: PredictedRows
    shots: PredictedRows | None
    held_out: HeldOut
    support: Mapping[str, float]
    source_y: Array
    n_rows: int

    @classmethod
    def gather(
        cls,
        data: SampledTask,
        model: EvaluatedModel,
        references: References,
        support: Mapping[str, float],
    ) -> Self:
        task, rng = data.sample, data.rng("estimates")
        most = int(np.clip(_MOST_PROBABILITIES // task.response.size, _FEWEST_ROWS, _MOST_ROWS))

        def predicted(X: Array, y: Array, known: Any, unseen: Any) -> PredictedRows:
            both = predictions(references.adapted, X), predictions(references.unadapted, X)
            return PredictedRows(*both, data.coordinates(X), model.answers(X), y, known, unseen)

        X = task.target.X[some_rows(len(task.target), most, rng)]
        target = predicted(X, *_known_labels(X, task.shots or task.source.take(np.arange(0))), True)
        shots = None
        if task.shots:
            some = task.shots.take(some_rows(len(task.shots), most, rng))
            shots = predicted(some.X, some.y, True, model.unseen(some.X))
        n_rows = len(data.task.target)
        return cls(target, shots, references.held_out, support, task.source.y, n_rows)

    @property
    def kind(self) -> str:
        return "classes" if self.source_y.ndim == 1 else "values"

    @cached_property
    def indicators(self) -> dict[str, float]:
        return priors.indicators(self.target, self.held_out, self.support)

    def estimates(self, rng: Rng) -> dict[str, Estimate]:
        weights = priors.fitted_weights()
        return {
            q: self.estimate(q, weights[priors.PRIOR_OF[q]], rng) for q in QUANTITIES[self.kind]
        }

    def estimate(self, quantity: str, weights: priors.Weights, rng: Rng) -> Estimate:
        def draws(of: Observations) -> Array:
            return of.draws(quantity, priors.weighted_sums(weights, of.indicators), rng)

        if self.kind == "classes":
            return Estimate.of_shares(draws(self))
        outputs = [draws(self.output(at)) for at in range(self.source_y.shape[1])]
        return Estimate.of(np.column_stack(outputs) * self._units)

    def draws(
        self, quantity: str, sums: Mapping[str, float], rng: Rng, count: int = _DRAWS
    ) -> Array:
        """From the posterior, under the prior with these weighted `sums` of the indicators."""
        draw = draw_classes if self.kind == "classes" else draw_values
        prior = priors.hyperparameters(sums, self.held_out)
        both = draw(self.target, self.shots, prior, self.n_rows, count, rng)
        return both[QUANTITIES[self.kind].index(quantity)]

    def output(self, at: int) -> Self:
        """For one of the values alone, in units of its spread in the source."""

        def scaled(part: Any, *names: str) -> Any:
            columns = {name: getattr(part, name)[:, [at]] / self._units[at] for name in names}
            return attrs.evolve(part, **columns)

        names = "adapted", "unadapted", "answers", "y"
        return attrs.evolve(
            self,
            source_y=self.source_y[:, [at]] / self._units[at],
            target=scaled(self.target, *names),
            shots=self.shots and scaled(self.shots, *names),
            held_out=scaled(self.held_out, "predictions", "y"),
        )

    @cached_property
    def _units(self) -> Array:
        spreads = self.source_y.std(axis=0)
        return np.where(spreads > 0, spreads, 1)


def _known_labels(X: Array, shots: Labelled) -> tuple[Array, Array]:
    """The labels of those rows that are also shots, and a mask of them. A shot counts once."""
    y, known = np.zeros((X.shape[0], *shots.y.shape[1:]), shots.y.dtype), np.zeros(X.shape[0], bool)
    labels = dict(zip(row_keys(shots.X), shots.y, strict=True))
    for row, key in enumerate(row_keys(X) if labels else ()):
        if key in labels:
            y[row], known[row] = labels.pop(key), True
    return y, known
