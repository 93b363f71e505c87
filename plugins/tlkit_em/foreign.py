"""Source models that were trained elsewhere, known by their attributes or given as a dict.

LVQ models have sklearn-lvq's `w_` and `c_w_`, and any of `lambda_`, `omega_` and `omegas_`.
scikit-learn's LDA, QDA and GaussianMixture have `means_`, and the authors' mixtures `_Mus`.
"""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import Array, InputError, Model, Pretrained
from tlkit.numerics import Scaler, one_hot
from tlkit.parts import Mixture
from tlkit_em.model import MappedModel
from tlkit_em.source import Coordinates, Prototypes, SourceModel, pooled_covariance

_KEYS = "means", "precisions", "covariances", "labels", "label_probabilities", "classes", "priors"
_FLOOR = 1e-12  # Of a precision's largest eigenvalue.


def adopt(model: Any) -> Pretrained:
    if isinstance(model, Model):
        source = model.fitted.source if isinstance(model.fitted, MappedModel) else model.fitted
        if not isinstance(source, SourceModel):
            raise InputError(
                f"A model of {model.solver.name} holds no mixture to recalibrate. Use auto, or "
                "give a model of source-mixture, a bare LDA or the source's rows."
            )
        width, columns = len(source.coordinates.spread), model.source_schema.columns
        return Pretrained(model.fitted, model.classes, width, columns)
    names = getattr(model, "feature_names_in_", ())
    if isinstance(model, Mapping):
        given, names = dict(model), getattr(model.get("means"), "columns", ())
        if "mixture" in given:
            mixture = given.pop("mixture")
            given = _of_gaussian_mixture(mixture) | given
            names = getattr(mixture, "feature_names_in_", ())
        classes, source = from_parameters(given)
    else:
        classes, source = _from_attributes(model)
    columns = tuple(names) if all(isinstance(name, str) for name in names) else None
    width = len(source.coordinates.spread)
    return Pretrained(source, np.array(classes.tolist()), width, columns or None)


def _from_attributes(model: Any) -> tuple[NDArray[Any], SourceModel]:
    if hasattr(model, "w_") and hasattr(model, "c_w_"):
        return np.unique(model.c_w_), _from_lvq(model)
    if hasattr(model, "means_") and hasattr(model, "priors_"):
        return _from_discriminant(model)
    if hasattr(model, "means_") and hasattr(model, "weights_"):
        return from_parameters(_of_gaussian_mixture(model) | {"labels": range(len(model.means_))})
    if hasattr(model, "_Mus") and hasattr(model, "_P_Y"):
        return from_parameters(_of_authors_mixture(model))
    raise InputError(
        f"source: cannot use this {type(model).__name__}. Give (X, y), a tlkit mixture or EM "
        "model, a fitted scikit-learn LDA, QDA or GaussianMixture, a fitted LGMM or LVQ model, or "
        "a dict of means, precisions and labels."
    )


def _of_gaussian_mixture(model: Any) -> dict[str, Any]:
    if not hasattr(model, "precisions_"):
        raise InputError("source: mixture must be a fitted scikit-learn GaussianMixture.")
    precisions = model.precisions_
    if model.covariance_type in ("diag", "spherical"):
        precisions = precisions.reshape(len(precisions), 1, -1) * np.eye(model.means_.shape[1])
    return {"means": model.means_, "precisions": precisions, "priors": model.weights_}


def _of_authors_mixture(model: Any) -> dict[str, Any]:
    """The LGMM and SLGMM of `em-transfer-learning`, whose arrays have the components last.

    Their own `predict` differs on shifted rows: it answers as if each component's least distance
    within the batch were zero, so a row's answer depends on the other rows.
    """
    precisions = model._Lambdas if hasattr(model, "_Lambdas") else model._Lambda
    arrays = {"means": model._Mus, "precisions": precisions, "labels": model._P_Y}
    given = {key: np.transpose(array) for key, array in arrays.items()}
    return given | {"classes": model._labels, "priors": model._Pi}


def _from_lvq(model: Any) -> SourceModel:
    points = np.asarray(model.w_, dtype=np.float64)
    width = points.shape[1]
    if hasattr(model, "omegas_"):
        matrices = list(model.omegas_)
        if len(matrices) != len(points):  # One for each class.
            matrices = [matrices[code] for code in np.unique(model.c_w_, return_inverse=True)[1]]
    elif hasattr(model, "omega_"):
        # GRMLVQ has both, and there `lambda_` scales the features, not their squares.
        matrices = [np.asarray(model.omega_) * getattr(model, "lambda_", 1)]
    else:
        matrices = [np.diag(np.sqrt(getattr(model, "lambda_", np.ones(width))))]
    omegas = np.zeros((len(matrices), max(map(len, matrices)), width))
    for omega, matrix in zip(omegas, matrices, strict=True):
        omega[: len(matrix)] = matrix
    # In these units every feature that counts has relevance 1, so that flooring the spectrum
    # changes no decision, whatever the user's units are.
    relevance = np.linalg.norm(omegas, axis=(0, 1))
    scale = 1 / np.where(relevance > 0, relevance, 1e-3 * relevance[relevance > 0].min())
    scaler = Scaler(points.mean(axis=0), scale)
    labels = np.unique(model.c_w_, return_inverse=True)[1]
    prototypes = Prototypes(scaler(points), labels, omegas * scale)
    coordinates = Coordinates.along(scaler, np.eye(width))
    coordinates = attrs.evolve(coordinates, spread=Scaler.fit(points).scale)
    return SourceModel(coordinates, prototypes.as_mixture(), prototypes)


def _from_discriminant(model: Any) -> tuple[NDArray[Any], SourceModel]:
    means, weights = (np.asarray(a, dtype=np.float64) for a in (model.means_, model.priors_))
    if hasattr(model, "rotations_"):
        pairs = zip(model.rotations_, model.scalings_, strict=True)
        covariances = [(axes * variances) @ axes.T for axes, variances in pairs]
    elif model.solver != "svd":
        covariances = model.covariance_
    else:
        return model.classes_, _from_projection(means, weights, model.scalings_)
    given = {"means": means, "covariances": covariances, "priors": weights}
    return from_parameters(given | {"labels": model.classes_})


def _from_projection(means: Array, weights: Array, directions: Array) -> SourceModel:
    """LDA's default solver keeps only the directions that part the classes, whitened."""
    scaler = Scaler.fit(means, weights)
    axes = directions * scaler.scale[:, None]
    coordinates = Coordinates.along(scaler, axes)
    embedded = coordinates.embed(means)
    # The way back passes through the class means, as the axes are not orthonormal.
    back = np.linalg.pinv(embedded) @ (means - scaler.centre)
    coordinates = attrs.evolve(coordinates, restore=attrs.evolve(coordinates.restore, matrix=back))
    mixture = Mixture(weights, np.eye(len(means)), embedded, np.eye(axes.shape[1])[None])
    return SourceModel(coordinates, mixture)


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
