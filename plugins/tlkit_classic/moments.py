"""Linear maps that give the source the target's mean and covariance: CORAL's, and Monge's.

Both are x ↦ (x − μs) A + μt. A domain's C is (1 − s) Cov + s (tr Cov / d) I, for the shrinkage s.
"""

from collections.abc import Callable

import attrs
import numpy as np
import scipy

from tlkit import Array, require_memory
from tlkit.adapt.moments import matrix_power, monge_factor, monge_matrix
from tlkit.adapt.scaling import Domains
from tlkit.numerics import principal_axes, working_precision
from tlkit.parts import Affine, LowRank, Map, Scaler

Matching = Callable[[Array, Array, float], tuple[Map, ...]]

_LEAST_SHRINKAGE = 1e-9
# Single precision is enough where shrinkage keeps a covariance well conditioned
# and the columns are of like size.
_SINGLE_FROM_SHRINKAGE, _SINGLE_FROM_SPREAD = 0.01, 1e-3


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
