"""What can be seen, without target labels, of how far the opinions are to be believed."""

from collections.abc import Mapping

import numpy as np
import scipy

from tlkit.core.arrays import Array
from tlkit.diagnosis.class_belief import log_opinion
from tlkit.diagnosis.opinions import Control, Opinions

_LEAST_ERROR = 0.05  # In standard deviations of the source's values.


def class_signs(
    target: Opinions, control: Control, source_y: Array, support: Mapping[str, float]
) -> dict[str, float]:
    logs, rows = log_opinion(control.opinion), np.arange(len(control.y))

    def misfit(log_power: float) -> float:
        likelihood = scipy.special.log_softmax(np.exp(log_power) * logs, axis=1)[rows, control.y]
        return float(2 * log_power**2 - likelihood.sum())

    # The logarithm of the power that calibrates the opinion on held-out source rows.
    timidity = scipy.optimize.minimize_scalar(misfit, bounds=(-2, 2)).x
    return {"timidity": float(timidity), **_shift_signs(support)}


def value_signs(
    target: Opinions, control: Control, source_y: Array, support: Mapping[str, float]
) -> dict[str, float]:
    error = control.score()[0] + _LEAST_ERROR
    disagreement = np.sqrt(np.mean((target.adapted - target.unadapted) ** 2))
    return _shift_signs(support) | {
        "source error": np.log(error),
        "disagreement": np.log1p(min(disagreement, 2) / error),
    }


def _shift_signs(support: Mapping[str, float]) -> dict[str, float]:
    return {"shifted": 1 - support["no shift"], "population": support["covariate shift"]}
