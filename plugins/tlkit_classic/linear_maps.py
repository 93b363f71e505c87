"""Scaling the domains, and linear maps between them: CORAL, Monge's, SA and GFK.

The first two are x ↦ (x − μs) A + μt, which gives the source the target's mean and covariance. A
domain's C is (1 − s) Cov + s (tr Cov / d) I, for the shrinkage s. The others are built from the
domains' principal subspaces, which for wide data are approximate and vary a little with the seed.
"""

from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np
import scipy

from tlkit import Array, Rng, require_memory
from tlkit.adapt.moments import matrix_power, monge_factor, monge_matrix
from tlkit.adapt.scaling import Domains, scaled
from tlkit.adapt.sparse import reduced
from tlkit.numerics import (
    leading_axes,
    outlier_rows_replaced,
    principal_axes,
    regression_scaler,
    robust_moments,
    stays_sparse,
    unit_rows,
    winsorised,
    working_precision,
)
from tlkit.parts import Affine, LowRank, Map, Scaler

_SPARSE_DIMENSIONS = 128  # Joint principal axes, which stand in for a large sparse table.
Matching = Callable[[Array, Array, float], tuple[Map, ...]]

_LEAST_SHRINKAGE = 1e-9
# Single precision is enough where shrinkage keeps a covariance well conditioned
# and the columns are of like size.
_SINGLE_FROM_SHRINKAGE, _SINGLE_FROM_SPREAD = 0.01, 1e-3


def prepared(
    source: Array, target: Array, response: str, scale: Literal["each", "both", "none"], rng: Rng
) -> Domains:
    """Rows for classes are standardised and clipped. Others keep their shape: see `_centred`."""
    if stays_sparse(source, target):
        domains = reduced(source, target, _SPARSE_DIMENSIONS, rng)
        return _centred(domains, np.ones(domains.source.shape[1]), scale == "each")
    if response == "classes" or scale == "none":
        return scaled(source, target, scale)
    domains = scaled(source, target, "none")
    # The target's rows serve only for their moments, so they can be changed more freely.
    domains = Domains(outlier_rows_replaced(domains.source), winsorised(domains.target))
    return _centred(domains, regression_scaler(winsorised(domains.source)).scale, scale == "each")


def _centred(domains: Domains, units: Array, each: bool) -> Domains:
    """In shared `units`. A clip, or a gain for each domain, would bend a regression."""
    ours = Scaler(robust_moments(domains.source)[0], units)
    return domains.through(Scaler(robust_moments(domains.target)[0], units) if each else ours, ours)


def match_moments(domains: Domains, shrinkage: float, how: Matching) -> Domains:
    """Give the source's rows the target's mean and shrunk covariance, by `coral` or `monge`.

    Those get each domain centred and with a mean variance of 1.
    """
    source, target = domains.source, domains.target
    (our_mean, ours), (their_mean, theirs) = Scaler.moments(source), Scaler.moments(target)
    spreads = np.maximum(ours, theirs)
    are_alike = not np.any((spreads > 0) & (spreads < _SINGLE_FROM_SPREAD * spreads.max()))
    is_tolerant = are_alike and shrinkage >= _SINGLE_FROM_SHRINKAGE
    precision = working_precision(source.size + target.size) if is_tolerant else np.float64
    our_unit = float(np.sqrt(np.mean(ours**2))) or 1.0
    their_unit = float(np.sqrt(np.mean(theirs**2))) or our_unit
    inward = Scaler(our_mean, np.full(len(ours), our_unit))
    target_inward = Scaler(their_mean, np.full(len(ours), their_unit))
    outward = target_inward.inverse()
    Xs = inward.clipped(source, np.inf, np.empty(source.shape, precision))
    Xt = target_inward.clipped(target, np.inf, np.empty(target.shape, precision))
    side = min(source.shape[1], len(source) + len(target))
    require_memory(6 * side**2 + 3 * (source.size + target.size), "Matching the covariances")
    maps = how(Xs, Xt, shrinkage)
    for step in maps:
        Xs = step(Xs)
    moved = outward.clipped(Xs, np.inf, np.empty_like(source))
    # Rounding errors in a constant column would look like a feature to the classifier.
    moved[:, spreads == 0] = their_mean[spreads == 0]
    return attrs.evolve(
        domains, source=moved, source_steps=(*domains.source_steps, inward, *maps, outward)
    )


def coral(Xs: Array, Xt: Array, shrinkage: float) -> tuple[Map, ...]:
    """Cs^−½, and then Ct^½."""
    first, second = _covariance_root(Xs, shrinkage, True), _covariance_root(Xt, shrinkage, False)
    if isinstance(first, Affine) and isinstance(second, Affine):
        return (first.then(second),)
    return first, second


def monge(Xs: Array, Xt: Array, shrinkage: float) -> tuple[Map, ...]:
    """The symmetric A with A Cs A = Ct, which moves the rows least."""
    if 1.2 * (len(Xs) + len(Xt)) >= Xs.shape[1]:
        return (Affine.linear(monge_matrix(_shrunk(Xs, shrinkage), _shrunk(Xt, shrinkage))),)
    # Outside the rows' span, A moves nothing.
    span = scipy.linalg.qr(np.vstack([Xs, Xt]).T, mode="economic", check_finite=False)[0]
    half = monge_factor(_shrunk(Xs @ span, shrinkage), _shrunk(Xt @ span, shrinkage))
    signs = np.repeat(np.array([1, -1], half.dtype), len(half))
    return (LowRank(np.hstack([span @ half, span]), signs, 1.0),)


def _covariance_root(X: Array, shrinkage: float, inverse: bool) -> Map:
    """`_shrunk(X, shrinkage)` to the power ½ or −½. Wide rows never get a square matrix."""
    floor, exponent = shrinkage + _LEAST_SHRINKAGE, -0.5 if inverse else 0.5
    if 1.2 * len(X) > X.shape[1]:
        return Affine.linear(matrix_power(_shrunk(X, shrinkage), exponent, floor))
    axes, singular = principal_axes(X, min(X.shape))
    gains = ((1 - shrinkage) * singular**2 / len(X) + floor) ** exponent - floor**exponent
    return LowRank(axes.astype(X.dtype), gains.astype(X.dtype), floor**exponent)


def _shrunk(X: Array, shrinkage: float) -> Array:
    """The shrunk covariance of centred rows whose mean variance is 1."""
    matrix: Array = X.T @ X * ((1 - shrinkage) / len(X))
    matrix[np.diag_indices_from(matrix)] += shrinkage + _LEAST_SHRINKAGE
    return matrix


def align_subspaces(domains: Domains, count: int, rng: Rng) -> Domains:
    """The target becomes (x − μt) Pt, and the source (x − μs) Ps Psᵀ Pt.

    That shrinks the source unevenly, which misleads a linear classifier more than it does 1-NN.
    """
    Ps, Pt = _subspaces(domains, count, rng)
    Pt = evenly_mixed(Pt)
    return domains.through(
        Affine.linear(Pt, domains.target.mean(axis=0)),
        Affine.linear(Ps @ (Ps.T @ Pt), domains.source.mean(axis=0)),
    )


def follow_geodesic(domains: Domains, count: int, rng: Rng) -> Domains:
    """Both domains in coordinates whose dot product is the geodesic flow kernel."""
    return domains.through(
        Affine.linear(evenly_mixed(geodesic_root(*_subspaces(domains, count, rng))))
    )


def geodesic_root(Ps: Array, Pt: Array) -> Array:
    """R with R Rᵀ = ∫ Φ(t) Φ(t)ᵀ dt, where Φ turns from the subspace Ps to Pt at constant speed.

    Each pair of principal vectors a and b, an angle θ apart, turns in a plane of its own. There
    the integral has the eigenvectors a ± b, with the eigenvalues (1 ± sin θ / θ) / 2.
    """
    U, cosines, Vt = np.linalg.svd(Ps.T @ Pt, full_matrices=False)
    a, b = (Ps @ U).T, Vt @ Pt.T
    sinc = np.sinc(np.arccos(cosines.clip(0, 1)) / np.pi)
    eigenvalues = np.r_[1 + sinc, 1 - sinc] / 2
    root: Array = unit_rows(np.vstack([a + b, a - b])).T * np.sqrt(eigenvalues)
    return root[:, eigenvalues > 1e-9]


def evenly_mixed(axes: Array) -> Array:
    """A rotation that gives each coordinate a part of every axis, and changes no distance.

    Linear classifiers standardise their input, which would undo the weights of unmixed axes.
    """
    if axes.shape[1] >= len(axes):  # Then the original coordinates will do.
        U, lengths, _ = np.linalg.svd(axes, full_matrices=False)
        return np.asarray(U * lengths @ U.T)
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return scipy.fft.dct(axes * signs, type=4, axis=1, norm="ortho")


def _subspaces(domains: Domains, count: int, rng: Rng) -> tuple[Array, Array]:
    """Each domain's leading axes. A target with too few rows to have its own gets the source's."""
    Ps, Pt = (leading_axes(X, count, rng) for X in (domains.source, domains.target))
    return Ps, Ps if len(domains.target) <= Ps.shape[1] else Pt
