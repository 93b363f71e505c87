"""A mixture that the user gives by its parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlkit import Array, InputError
from tlkit.numerics import Scaler, one_hot
from tlkit.parts import Mixture
from tlkit_em.source import Coordinates, SourceModel, pooled_covariance

_KEYS = "means", "precisions", "covariances", "labels", "label_probabilities", "classes", "priors"
_FLOOR = 1e-12  # Of a precision's largest eigenvalue.


def from_parameters(given: Mapping[str, Any]) -> tuple[NDArray[Any], SourceModel]:
    """The sorted classes, and the model."""
    if strange := [key for key in given if key not in _KEYS]:
        raise InputError(f"source: a mixture has no {strange[0]!r}. Give {', '.join(_KEYS)}.")
    means = _numbers(given, "means")
    if means.ndim != 2 or not means.size:
        raise InputError(f"source: means must be components × features, not {means.shape}.")
    weights = _numbers(given, "priors") if "priors" in given else np.ones(len(means))
    if weights.shape != (len(means),) or (weights < 0).any() or not weights.any():
        raise InputError(f"source: priors must be {len(means)} shares, one for each row of means.")
    classes, table = _label_table(given, len(means))
    weights = weights / weights.sum()

    kind = _one_of(given, "precisions", "covariances")
    matrices = _matrices(_numbers(given, kind), kind, *means.shape)
    # Eigenvalues are comparable only once the features' units are divided out.
    units = np.sqrt(matrices.diagonal(axis1=1, axis2=2).clip(0).mean(axis=0))
    units[units == 0] = 1
    values, vectors = np.linalg.eigh(matrices / np.outer(units, units))
    top = values[:, -1:]
    if (values < -1e-6 * top).any() or (top <= 0).any():
        raise InputError(f"source: {kind} must be positive semi-definite, and not zero.")
    full_rank = values > _FLOOR * top
    values = np.maximum(values, _FLOOR * top)
    if kind == "covariances":
        values, units, full_rank = 1 / values, 1 / units, np.ones_like(full_rank)
    within = (vectors**2 * (full_rank / values)[:, None]).sum(axis=2) / units**2
    centre = weights @ means
    spread = np.sqrt(weights @ ((means - centre) ** 2 + within))
    scaler = Scaler(centre, np.where(spread > 0, spread, 1))
    factors = (units * scaler.scale)[:, None] * vectors * np.sqrt(values)[:, None]
    mixture = Mixture(np.maximum(weights, np.finfo(float).tiny), table, scaler(means), factors)
    covariance = pooled_covariance(mixture) if full_rank.all() else None
    coordinates = Coordinates.along(scaler, np.eye(len(centre)))
    return classes, SourceModel(coordinates, mixture, covariance=covariance)


def _one_of(given: Mapping[str, Any], *keys: str) -> str:
    found = [key for key in keys if key in given]
    if len(found) != 1:
        raise InputError(f"source: a mixture needs either {' or '.join(keys)}.")
    return found[0]


def _numbers(given: Mapping[str, Any], key: str) -> Array:
    try:
        array = np.asarray(given[key], dtype=np.float64)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"source: a mixture needs {key}, as an array of numbers.") from None
    if not np.isfinite(array).all():
        raise InputError(f"source: {key} must be finite.")
    return array


def _matrices(array: Array, kind: str, count: int, width: int) -> Array:
    """One square matrix for all components, or one for each."""
    matrices = array[None] if array.shape == (width, width) else array
    if matrices.shape not in ((1, width, width), (count, width, width)):
        raise InputError(
            f"source: for {count} means of {width} features, {kind} must be {width} × {width} or "
            f"{count} × {width} × {width}, not {' × '.join(map(str, array.shape)) or 'one number'}."
        )
    diagonals = np.abs(matrices.diagonal(axis1=1, axis2=2))
    if ((matrices - matrices.mT) ** 2 > 1e-8 * diagonals[:, None] * diagonals[:, :, None]).any():
        raise InputError(f"source: {kind} must be symmetric.")
    return matrices[:1] if (matrices == matrices[0]).all() else matrices


def _label_table(given: Mapping[str, Any], count: int) -> tuple[NDArray[Any], Array]:
    """The sorted classes, and P(y|k) as components × classes."""
    key = _one_of(given, "labels", "label_probabilities")
    shape = np.shape(np.asarray(given[key], dtype=object))
    if shape[:1] not in ((), (count,)) or len(shape) > 2:
        raise InputError(
            f"source: {key} must have a label, or a row of probabilities, for each of the {count} "
            f"means, not the shape {shape}."
        )
    if len(shape) < 2:
        if "classes" in given or key != "labels":
            raise InputError("source: label probabilities must be components × classes.")
        labels = np.broadcast_to(np.array(np.asarray(given[key]).tolist()), count)
        if labels.dtype == object or (labels != labels).any():
            raise InputError("source: every component needs a label.")
        classes, codes = np.unique(labels, return_inverse=True)
        return classes, one_hot(codes, len(classes))
    table = _numbers(given, key)
    names = np.array(list(given.get("classes", getattr(given[key], "columns", range(shape[1])))))
    classes, order = np.unique(names, return_index=True)
    if not len(classes) == len(names) == shape[1]:
        raise InputError(
            f"source: classes must be {shape[1]} distinct labels, one for each column."
        )
    if (table < 0).any() or not np.allclose(table.sum(axis=1), 1, atol=0.02):
        raise InputError("source: each component's label probabilities must sum to 1.")
    if not (possible := table.any(axis=0)).all():
        raise InputError(f"source: no component can have the label {names[~possible].item(0)!r}.")
    return classes, table[:, order] / table.sum(axis=1, keepdims=True)
