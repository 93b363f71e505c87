"""What a solver returns, and the checks on what that object answers."""

import typing

import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.core.response import Classes, Response


class Predictor(typing.Protocol):
    """Any object that gives a label code for each raw target row, or for values rows × outputs.

    An answer for one row must not depend on the other rows in `X`. It may also have:

    - `predict_proba(X)`, with a column for each code; `predict_interval(X, level)`, which gives
      the low and the high values; `unfamiliar(X)`, a mask of rows that fit no class that it knows.
    - `transform(X)`, and `transform_source(X)` for source rows. It sets `maps_to_source` if
      `transform` gives the source's own columns. `adapted_source` may hold the transformed source,
      for the report.
    - `importance_weights`, one for each source row; `trace`, a mapping from names to one value for
      each iteration; and a text `explanation`, which is shown to the user.
    - `parts`, an equal model made of `tlkit.parts`, by which it is exported.
    """

    def predict(self, X: Array) -> NDArray[typing.Any]: ...


class BrokenPredictor(RuntimeError):
    """A solver's model answered with something other than what was asked for."""


def predict_answers(predictor: Predictor, X: Array, response: Response) -> NDArray[typing.Any]:
    """Label codes, or rows × outputs."""
    if not isinstance(response, Classes):
        return _values(predictor.predict(X), (X.shape[0], response.size), "predict")
    codes = np.asarray(predictor.predict(X))
    if codes.shape != (X.shape[0],):
        raise BrokenPredictor(f"predict gave shape {codes.shape} for {X.shape[0]} rows.")
    kind = codes.dtype.kind
    is_whole = kind in "biu" or (kind == "f" and not (codes % 1).any())
    if not (is_whole and 0 <= codes.min(initial=0) <= codes.max(initial=0) < response.size):
        raise BrokenPredictor(f"predict must give label codes from 0 to {response.size - 1}.")
    return codes.astype(np.intp, copy=False)


def predict_bounds(predictor: typing.Any, X: Array, n_outputs: int, level: float) -> Array:
    """Rows × outputs × 2: the low and the high end of each interval."""
    ends = predictor.predict_interval(X, level)
    low, high = (_values(end, (X.shape[0], n_outputs), "predict_interval") for end in ends)
    if (low > high).any():
        raise BrokenPredictor("predict_interval must give the low ends first.")
    return np.stack([low, high], axis=2)


def predict_unfamiliar(predictor: typing.Any, X: Array) -> NDArray[np.bool_]:
    mask = np.asarray(predictor.unfamiliar(X))
    if mask.shape != X.shape[:1] or mask.dtype != bool:
        raise BrokenPredictor("unfamiliar must give True or False for each row.")
    return mask


def predict_probabilities(predictor: typing.Any, X: Array, n_classes: int) -> Array:
    probabilities = np.asarray(predictor.predict_proba(X), dtype=np.float64)
    if probabilities.shape != (X.shape[0], n_classes):
        raise BrokenPredictor(
            f"predict_proba gave shape {probabilities.shape}, not {(X.shape[0], n_classes)}."
        )
    if not ((probabilities >= 0).all() and (abs(probabilities.sum(axis=1) - 1) < 1e-4).all()):
        raise BrokenPredictor("predict_proba must give non-negative rows that sum to 1.")
    return probabilities


def _values(answer: typing.Any, shape: tuple[int, int], method: str) -> Array:
    values = np.asarray(answer, dtype=np.float64)
    values = values[:, None] if values.ndim == 1 else values
    if values.shape != shape:
        raise BrokenPredictor(f"{method} gave shape {values.shape}, not {shape}.")
    if not np.isfinite(values).all():
        raise BrokenPredictor(f"{method} must give finite values.")
    return values
