"""From opinions and evidence to estimates.

Signs that need no target labels set the prior of a belief: each of its settings is a function of
their weighted sum. `python benchmarks/diagnosis_priors.py` fits those weights.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import Array, Rng
from tlkit.core.rows import Labelled
from tlkit.diagnosis.case import Case, row_keys, some_rows
from tlkit.diagnosis.class_belief import draw_classes
from tlkit.diagnosis.estimate import Estimate
from tlkit.diagnosis.judged import Judged
from tlkit.diagnosis.opinions import Advisers, Control, Opinions, opinion
from tlkit.diagnosis.signs import class_signs, value_signs
from tlkit.diagnosis.value_belief import draw_values

Weights = Mapping[str, Mapping[str, float]]

QUESTIONS = {"classes": ("accuracy", "shares"), "values": ("error", "mean")}
# The belief about classes is too simple for one prior to be calibrated for both of its questions.
PRIORS = {"accuracy": "accuracy", "shares": "shares", "error": "values", "mean": "values"}
_DRAWS = 400
_MOST_ROWS = 2000
_MOST_CHANCES = 20_000  # Rows × classes.


@cache
def calibration() -> dict[str, Weights]:
    """For each prior: each setting's weight of each sign."""
    text = resources.files(__package__).joinpath("calibration.json").read_text("utf-8")
    return json.loads(text)  # type: ignore[no-any-return]


@attrs.frozen(eq=False)
class Basis:
    """All that the estimates rest on. `target` is a sample of `n_rows` rows."""

    target: Opinions
    shots: Opinions | None
    control: Control
    support: Mapping[str, float]
    source_y: Array
    n_rows: int

    @classmethod
    def gather(
        cls, case: Case, judged: Judged, advisers: Advisers, support: Mapping[str, float]
    ) -> Self:
        task, rng = case.sample, case.rng("estimates")
        most = int(np.clip(_MOST_CHANCES // task.response.size, 200, _MOST_ROWS))

        def opinions(X: Array, y: Array, known: Any, tested: Any) -> Opinions:
            adapted, unadapted = opinion(advisers.adapted, X), opinion(advisers.unadapted, X)
            return Opinions(adapted, unadapted, case.place(X), judged.answers(X), y, known, tested)

        X = task.target.X[some_rows(len(task.target), most, rng)]
        target = opinions(X, *_known_labels(X, task.shots or task.source.take(np.arange(0))), True)
        shots = None
        if task.shots:
            some = task.shots.take(some_rows(len(task.shots), most, rng))
            shots = opinions(some.X, some.y, True, judged.is_tested_by(some.X))
        return cls(target, shots, advisers.control, support, task.source.y, len(case.task.target))

    @property
    def kind(self) -> str:
        return "classes" if self.source_y.ndim == 1 else "values"

    def signs(self) -> dict[str, float]:
        measure = class_signs if self.kind == "classes" else value_signs
        return {"constant": 1.0, **measure(self.target, self.control, self.source_y, self.support)}

    def sums(self, weights: Weights) -> dict[str, float]:
        """Each setting's weighted sum of the signs."""
        signs = self.signs()
        return {
            name: sum(w * signs[sign] for sign, w in row.items()) for name, row in weights.items()
        }

    def draws(
        self, question: str, sums: Mapping[str, float], rng: Rng, count: int = _DRAWS
    ) -> Array:
        prior = {name: s if name == "unadapted" else np.exp(s) for name, s in sums.items()}
        if "noise" in prior:
            prior["noise"] *= max(self.control.score()[0], 1e-6)
        draw = draw_classes if self.kind == "classes" else draw_values
        both = draw(self.target, self.shots, prior, self.n_rows, count, rng)
        return both[QUESTIONS[self.kind].index(question)]

    def estimate(self, question: str, weights: Weights, rng: Rng) -> Estimate:
        if self.kind == "classes":
            return Estimate.of_shares(self.draws(question, self.sums(weights), rng))
        outputs = map(self.output, range(self.source_y.shape[1]))
        draws = [one.draws(question, one.sums(weights), rng) for one in outputs]
        return Estimate.of(np.column_stack(draws) * self._units())

    def estimates(self, rng: Rng) -> dict[str, Estimate]:
        return {q: self.estimate(q, calibration()[PRIORS[q]], rng) for q in QUESTIONS[self.kind]}

    def output(self, at: int) -> Self:
        """For one of the values alone, in units of its spread in the source."""

        def own(part: Any, *names: str) -> Any:
            scaled = {name: getattr(part, name)[:, [at]] / self._units()[at] for name in names}
            return attrs.evolve(part, **scaled)

        names = "adapted", "unadapted", "answers", "y"
        return attrs.evolve(
            self,
            source_y=self.source_y[:, [at]] / self._units()[at],
            target=own(self.target, *names),
            shots=self.shots and own(self.shots, *names),
            control=own(self.control, "opinion", "y"),
        )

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
