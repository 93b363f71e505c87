"""Auto's classes in format-1 model files, as today's parts."""

from typing import Any

from tlkit import Array, Codes
from tlkit.parts import (
    Affine,
    Chain,
    Clip,
    KernelExpansion,
    Scaler,
    SignedRoots,
    Softmax,
    Sphere,
    Vote,
)


def _auto_model(
    members: dict[str, Any], weights: dict[str, float], explanation: str, class_factors: Any = 1.0
) -> Vote:
    return Vote(members, weights, class_factors, explanation)


def _kernel_model(view: Chain, points: Array, coefficients: Array) -> Softmax:
    return Softmax(Chain((*view.steps, KernelExpansion(points, 1.0, coefficients))))


def _roots(bounds: Array, columns: Codes, ends: Array) -> Chain:
    return Chain((Clip(bounds[1], bounds[0]), SignedRoots(columns, ends)))


def _view_map(
    roots: Chain,
    scaler: Scaler,
    weights: Array,
    lift: float,
    projection: Affine,
    last_lift: float,
    radius: float,
) -> Chain:
    standardise = *roots.steps, scaler, Clip(5.0), Scaler.times(weights)
    return Chain((*standardise, Sphere(lift), projection, Sphere(last_lift), Scaler.times(radius)))


UPGRADES = {
    "AutoModel": _auto_model,
    "KernelModel": _kernel_model,
    "Roots": _roots,
    "ViewMap": _view_map,
}
