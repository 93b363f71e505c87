"""Two ways to put the source and the target side by side, ready for a Gaussian kernel.

Both start from each domain with its long tails shortened, standardised by itself, on a sphere, and
on the leading principal axes. Whitening then suits offsets, gains and nuisances such as lighting.
Transport suits features that mix, as under moved electrodes or in rescaled images.
"""

import attrs
import numpy as np

from tlkit import Array, Codes, Rng
from tlkit.adapt.moments import covariance, matrix_power, monge_matrix
from tlkit.adapt.scaling import WIDE_CLIP, Domains, Spreads, scaled
from tlkit.numerics import (
    as_single,
    class_means,
    leading_axes,
    one_hot,
    typical_length,
    unit_rows,
    winsorised,
)
from tlkit.parts import Affine, Map, Scaler, SignedRoots, Sphere

_SKEWED = 1.0  # The least skewness of a column that gets a root.
_PILE = 0.25  # Of the rows, at one end of a column.
_DIMENSIONS = 96, 256  # Two for each class, within these bounds.
_LIFT = 0.5  # Of the rows' typical length. See `Sphere`.
_LEAST_SPREAD = 0.1  # Rows that all but coincide on the sphere are not blown up further.
_WHITENING_SHRINKAGE, _MONGE_SHRINKAGE = 0.25, 0.5
_ROTATIONS, _SINKHORN_STEPS = 15, 3
_SHARPNESS = 30.0  # Of a match, as the factor on its cosine.
_PULL = 0.1  # Towards no rotation, which settles the directions that the matching leaves open.
_MATCHED = 1000  # Target rows in each step, drawn anew.


def rooted(domains: Domains) -> Domains:
    """Winsorised, and with the square root taken of skewed columns, as of counts and energies.

    Distance counts from the end of the short tail. An end where rows pile up is a zero that each
    domain may have moved, by centring say. Any other is only where a sample stops, so the domains
    share it.
    """
    tables = winsorised(domains.source), winsorised(domains.target)
    skewness = np.mean([_skewness(X) for X in tables], axis=0)
    ends = np.array([np.where(skewness > 0, X.min(axis=0), X.max(axis=0)) for X in tables])
    piles = np.min([np.mean(end == X, axis=0) for X, end in zip(tables, ends, strict=True)], 0)
    shared = np.where(skewness > 0, ends.min(axis=0), ends.max(axis=0))
    columns = np.flatnonzero(np.abs(skewness) > _SKEWED)
    ours, theirs = np.where(piles > _PILE, ends, shared)[:, columns]
    domains = attrs.evolve(domains, source=tables[0], target=tables[1])
    return domains.through(SignedRoots(columns, theirs), SignedRoots(columns, ours))


def _skewness(X: Array) -> Array:
    scores = Scaler.fit(X).clipped(X, np.inf, np.empty(X.shape, np.float32))
    cubes: Array = np.einsum("ij,ij,ij->j", scores, scores, scores)
    return cubes / len(X)


def standardised(domains: Domains) -> tuple[Domains, Array]:
    """Each domain by itself, in single precision, and how far each column's two spreads agree."""
    spreads = Spreads(*Scaler.moments(domains.source), *Scaler.moments(domains.target))
    found = scaled(domains.source, domains.target, clip=WIDE_CLIP, precision=np.float32)
    return Domains(found.source, found.target, domains.steps + found.steps), spreads.agreement


def alignments(domains: Domains, agreement: Array, y: Codes, rng: Rng) -> dict[str, Domains]:
    """Each by its name. Rows end on a sphere, where the source's have a typical spread of 1."""
    domains = _on_leading_axes(domains, agreement, y, rng)
    found = {"whitening": _whitened(domains, y), "transport": _transported(domains, rng)}
    return {name: _for_the_kernel(aligned) for name, aligned in found.items()}


def _on_leading_axes(domains: Domains, agreement: Array, y: Codes, rng: Rng) -> Domains:
    rows, n = domains.rows, len(y)
    # A column whose spread differs much between the domains means something else in each.
    rows *= as_single(agreement**2)
    sphere = Sphere(_LIFT * typical_length(rows[:n]))
    rows = sphere(rows)
    axes = leading_axes(rows, int(np.clip(2 * (y.max() + 1), *_DIMENSIONS)), rng)
    projection = Affine.linear(as_single(axes), rows.mean(axis=0))
    steps: tuple[Map, ...] = Scaler.times(agreement**2), sphere, projection
    points = projection(rows).astype(float)
    return Domains(points[:n], points[n:], domains.steps + steps)


def _whitened(domains: Domains, y: Codes) -> Domains:
    """With the directions shrunk in which the source varies within classes."""
    residuals = domains.source - class_means(domains.source, one_hot(y, y.max() + 1))[y]
    whitening = matrix_power(covariance(residuals, _WHITENING_SHRINKAGE), -0.5)
    return domains.through(Affine.linear(whitening))


def _transported(domains: Domains, rng: Rng) -> Domains:
    """With the covariances matched, and then the target rotated onto the source.

    Each domain goes half of the way along the linear Monge map, so that neither is favoured.
    """
    source, target = domains.source, domains.target
    monge = monge_matrix(*(covariance(rows, _MONGE_SHRINKAGE) for rows in (target, source)))
    back = matrix_power(monge, -0.5)
    forth = monge @ back
    rotation = rotation_onto(source @ back, target @ forth, rng)
    return domains.through(Affine.linear(forth @ rotation), Affine.linear(back))


def rotation_onto(source: Array, target: Array, rng: Rng) -> Array:
    """Wasserstein Procrustes: match rows by entropic transport, rotate to fit, and repeat."""
    length = typical_length(source)
    source, target = as_single(source / length), as_single(target / length)
    directions, width = _SHARPNESS * unit_rows(source), source.shape[1]
    rotation = identity = as_single(np.eye(width))
    column_scales = as_single(np.ones(len(source)))
    plan = np.empty((min(len(target), _MATCHED), len(source)), np.float32)
    for _ in range(_ROTATIONS):
        rows = target[rng.permutation(len(target))[:_MATCHED]]
        np.exp(np.matmul(unit_rows(rows @ rotation), directions.T, out=plan), out=plan)
        for _ in range(_SINKHORN_STEPS):
            totals = (1 / (plan @ column_scales)) @ plan
            column_scales = (len(rows) / len(source) / totals).clip(1e-8, 1e8)
        matches = plan @ (column_scales[:, None] * source) / (plan @ column_scales)[:, None]
        U, _, Vt = np.linalg.svd(rows.T @ matches / len(rows) + _PULL / width * identity)
        rotation = U @ Vt
    return rotation


def _for_the_kernel(domains: Domains) -> Domains:
    domains = domains.through(Sphere(_LIFT * typical_length(domains.source)))
    spread = typical_length(domains.source - domains.source.mean(axis=0))
    return domains.through(Scaler.times(1 / max(spread, _LEAST_SPREAD)))
