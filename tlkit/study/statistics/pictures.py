"""Collecting what the report draws beyond the scores, under the protocol's last condition."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tlkit.core.response import Values
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.rounds import Place, Round
from tlkit.study.records import CloseUp, Details, PredictedValues
from tlkit.study.run.attempt import Answer
from tlkit.study.run.embedding import embed_before, sample

_MOST_CLASSES, _BINS = 100, 10
_MOST_SCATTERS = 4  # Outputs, of the first tasks, whose predictions are drawn.


class Pictures:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._confusions: dict[str, Any] = {}
        self._embeddings: dict[str, Any] = {}
        self._bins: dict[str, Any] = {}
        self._traces: dict[str, Any] = {}
        self._values: dict[Place, list[PredictedValues]] = {}

    def add(self, round_: Round, answers: Mapping[str, Answer]) -> None:
        place, opening = round_.place, self._plan.opening
        if place.condition != opening[0].condition or not answers:
            return
        if place == opening[0]:
            self._traces = {
                method: {name: list(map(tuple, points)) for name, points in answer.trace.items()}
                for method, answer in answers.items()
                if answer.trace
            }
        if self._plan.pictures(place):
            self._embeddings = _embeddings(round_, answers)
        if self._plan.response == "classes":
            self._count(round_, answers)
        elif place in opening[:_MOST_SCATTERS]:
            self._values[place] = _predicted_values(round_, answers)

    def close_up(self) -> CloseUp | None:
        confusions = {method: counts.tolist() for method, counts in self._confusions.items()}
        return CloseUp(confusions=confusions, **self._embeddings) if self._embeddings else None

    def details(self) -> Details:
        reliability = {
            method: [
                (round(sure / rows, 4), round(right / rows, 4), int(rows))
                for sure, right, rows in self._bins[method].T.tolist()
                if rows
            ]
            for method in self._plan.methods
            if method in self._bins
        }
        values = [v for place in self._plan.opening for v in self._values.get(place, ())]
        return Details(traces=self._traces, reliability=reliability, values=values[:_MOST_SCATTERS])

    def _count(self, round_: Round, answers: Mapping[str, Answer]) -> None:
        if round_.scored is None or round_.classes is None or round_.codes is None:
            return
        truth, codes, size = round_.scored.y, round_.codes, len(round_.classes)
        for method, answer in answers.items():
            if len(self._plan.opening) == 1 and size <= _MOST_CLASSES:
                counts = np.bincount(codes[truth] * size + codes[answer.prediction], None, size**2)
                self._confusions[method] = self._confusions.get(method, 0) + counts.reshape(
                    size, -1
                )
            if answer.probabilities is not None:
                sure = answer.probabilities[np.arange(len(truth)), answer.prediction]
                bins = np.minimum(sure * _BINS, _BINS - 1).astype(int)
                sums = [
                    np.bincount(bins, w, _BINS) for w in (sure, answer.prediction == truth, None)
                ]
                self._bins[method] = self._bins.get(method, 0) + np.array(sums)


def _embeddings(round_: Round, answers: Mapping[str, Answer]) -> dict[str, Any]:
    if round_.classes is None or round_.codes is None:
        return {}
    inputs, scored, codes = round_.inputs.prepared(), round_.scored, round_.codes
    source, drawn = inputs.task.source, sample(inputs.rows.shape[0])
    after = {method: a.embedding for method, a in answers.items() if a.embedding is not None}
    return {
        "classes": list(map(str, round_.classes.tolist())),
        "source_codes": codes[source.y[sample(len(source))]].tolist(),
        "target_codes": codes[scored.y[drawn]].tolist() if scored else [-1] * len(drawn),
        "before": embed_before(source.X, inputs.rows).round(2).tolist(),
        "after": {method: points.round(2).tolist() for method, points in after.items()},
    }


def _predicted_values(round_: Round, answers: Mapping[str, Answer]) -> list[PredictedValues]:
    response, scored = round_.inputs.task.response, round_.scored
    if scored is None or not isinstance(response, Values):
        return []
    drawn = sample(len(scored))
    return [
        PredictedValues(
            task=round_.place.task,
            output=name,
            truth=scored.y[drawn, column].tolist(),
            predictions={m: a.prediction[drawn, column].tolist() for m, a in answers.items()},
        )
        for column, name in enumerate(response.names[:_MOST_SCATTERS])
    ]
