"""Linear maps that give the source the target's mean and covariance: CORAL's, and Monge's."""

from collections.abc import Callable

import attrs
import numpy as np
import scipy

from tlkit.adapt.scaling import Domains
from tlkit.core.arrays import Array
from tlkit.core.limits import require_memory
from tlkit.numerics import principal_axes
from tlkit.parts import LowRank, Scaler

Matching = Callable[[Array, Array, float], tuple[LowRank, ...]]

_LEAST_SHRINKAGE = 1e-9
# Single precision is twice as fast, and enough where shrinkage keeps a covariance well conditioned
# and the columns are of like size.
_SINGLE_FROM_CELLS, _SINGLE_FROM_SHRINKAGE, _SINGLE_FROM_SPREAD = 50_000, 0.01, 1e-3


def match_moments(domains: Domains, shrinkage: float, how: Matching) -> Domains:
    """Give the source's rows the target's mean and shrunk covariance, by `coral` or `monge`.

    Those get each domain centred and with a mean variance of 1.
    """
    source, target = domains.source, domains.target
    (our_mean, ours), (their_mean, theirs) = Scaler.moments(source), Scaler.moments(target)
    spreads = np.maximum(ours, theirs)
    single = (
        source.size + target.size >= _SINGLE_FROM_CELLS
        and shrinkage >= _SINGLE_FROM_SHRINKAGE
        and not np.any((spreads > 0) & (spreads < _SINGLE_FROM_SPREAD * spreads.max()))
    )
    precision = np.float32 if single else np.float64
    our_unit = float(np.sqrt(np.mean(ours**2))) or 1.0
    their_unit = float(np.sqrt(np.mean(theirs**2))) or our_unit
    inward = Scaler(our_mean, np.full(len(ours), our_unit))
    outward = Scaler(-their_mean / their_unit, np.full(len(ours), 1 / their_unit))
    Xs = inward.clipped(source, np.inf, np.empty(source.shape, precision))
    Xt = Scaler(their_mean, 1 / outward.scale).clipped(
        target, np.inf, np.empty(target.shape, precision)
    )
    side = min(source.shape[1], len(source) + len(target))
    require_memory(6 * side**2 + 3 * (source.size + target.size), "Matching the covariances")
    maps = how(Xs, Xt, shrinkage)
    for step in maps:
        step.axes[spreads == 0] = (
            0  # Rounding errors in a constant column would look like a feature.
        )
        Xs = Xs @ step.matrix() if len(Xs) > Xs.shape[1] else step(Xs)
    moved = outward.clipped(Xs, np.inf, np.empty_like(source))
    return attrs.evolve(
        domains, source=moved, source_steps=(*domains.source_steps, inward, *maps, outward)
    )


def coral(Xs: Array, Xt: Array, shrinkage: float) -> tuple[LowRank, ...]:
    """Cs^−½, and then Ct^½."""
    return _covariance_power(Xs, shrinkage, -0.5), _covariance_power(Xt, shrinkage, 0.5)


def monge(Xs: Array, Xt: Array, shrinkage: float) -> tuple[LowRank, ...]:
    """The symmetric A with A Cs A = Ct, which moves the rows least."""
    if 1.2 * (len(Xs) + len(Xt)) >= Xs.shape[1]:
        half = _monge_factor(_shrunk(Xs, shrinkage), _shrunk(Xt, shrinkage))
        return (LowRank(half, np.ones(len(half), half.dtype), 0.0),)
    # Outside the rows' span, A moves nothing.
    span = scipy.linalg.qr(np.vstack([Xs, Xt]).T, mode="economic", check_finite=False)[0]
    half = _monge_factor(_shrunk(Xs @ span, shrinkage), _shrunk(Xt @ span, shrinkage))
    signs = np.repeat(np.array([1, -1], half.dtype), len(half))
    return (LowRank(np.hstack([span @ half, span]), signs, 1.0),)


def covariance(rows: Array, shrinkage: float = 0.0) -> Array:
    """The rows' covariance, moved that share of the way to its mean variance times the identity."""
    centred = rows - rows.mean(axis=0)
    variance = float(np.mean(centred**2)) or 1.0
    return variance * _shrunk(centred / variance**0.5, shrinkage)


def matrix_power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric, positive definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return LowRank(vectors, values**exponent, 0.0).matrix()


def monge_matrix(Cs: Array, Ct: Array) -> Array:
    """The symmetric A with A Cs A = Ct."""
    half = _monge_factor(Cs, Ct)
    return half @ half.T


def _monge_factor(Cs: Array, Ct: Array) -> Array:
    """H with H Hᵀ = A. With Cs = L Lᵀ, A is L⁻ᵀ (Lᵀ Ct L)^½ L⁻¹: one eigendecomposition."""
    L = scipy.linalg.cholesky(Cs, lower=True, check_finite=False)
    trmm = scipy.linalg.get_blas_funcs("trmm", (L,))
    middle = trmm(1, L, trmm(1, L, Ct, side=1, lower=1), lower=1, trans_a=1)
    values, vectors = scipy.linalg.eigh(middle, driver="evd", check_finite=False)
    half: Array = scipy.linalg.solve_triangular(
        L, vectors * np.maximum(values, 0) ** 0.25, lower=True, trans="T", check_finite=False
    )
    return half


def _covariance_power(X: Array, shrinkage: float, exponent: float) -> LowRank:
    """A power of `_shrunk(X, shrinkage)`, with no more axes than rows."""
    axes, singular = principal_axes(X, min(X.shape))
    floor = shrinkage + _LEAST_SHRINKAGE
    gains = ((1 - shrinkage) * singular**2 / len(X) + floor) ** exponent - floor**exponent
    return LowRank(axes.astype(X.dtype), gains.astype(X.dtype), floor**exponent)


def _shrunk(X: Array, shrinkage: float) -> Array:
    """The shrunk covariance of centred rows whose mean variance is 1."""
    matrix: Array = X.T @ X * ((1 - shrinkage) / len(X))
    matrix[np.diag_indices_from(matrix)] += shrinkage + _LEAST_SHRINKAGE
    return matrix
