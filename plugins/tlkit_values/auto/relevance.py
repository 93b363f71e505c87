"""A Gaussian kernel with a learned length for each column (automatic relevance determination)."""

import attrs
import numpy as np
import scipy

from tlkit import Array, Rng
from tlkit.adapt.kernels import nystrom
from tlkit.numerics import KernelRidge
from tlkit.parts import Scaler
from tlkit_values.auto.features import Representation

_ROWS = 300  # They choose the lengths, and as many are landmarks.
_CONSTANT = 0.3  # The prior variance of the intercept, for standardised values.


def with_relevance_kernel(features: Representation, importances: Array, rng: Rng) -> Representation:
    """For standardised columns. Their `importances`, which sum to 1, give the first lengths."""
    rows = features.task.source.take(rng.permutation(len(features.task.source))[:_ROWS])
    rates, amplitude = _most_likely(rows.X, rows.y, np.sqrt((importances + 1 / features.width) / 4))
    scaler = Scaler.times(rates)
    kernel = nystrom(scaler(features.task.source.X), 1.0, _ROWS, rng)
    return features.with_kernel(scaler, attrs.evolve(kernel, weights=amplitude * kernel.weights))


def _most_likely(X: Array, Y: Array, rates: Array) -> tuple[Array, float]:
    """Maximise the evidence of the kernel a·exp(−‖r∘(x − z)‖²) + b·x·z + noise, near the `rates` r.

    Gives r and √(a / b). The outputs share them. scikit-learn's gradient takes rows² × columns of
    memory, and ten times as long.
    """
    linear, single, outputs = X @ X.T / X.shape[1], X.astype(np.float32), Y.shape[1]
    start = np.r_[np.log(rates), -1, -1, -1.5]  # Logarithms of r, a, b and the noise.

    def loss(logs: Array) -> tuple[float, Array]:
        Z, (a, b, noise) = X * np.exp(logs[:-3]), np.exp(logs[-3:])
        products = Z @ Z.T  # Half the work of a general kernel.
        curved = a * np.exp(2 * products - products.diagonal() - products.diagonal()[:, None])
        K = curved + b * linear + _CONSTANT + noise * np.eye(len(X))
        root = scipy.linalg.cholesky(K, lower=True, check_finite=False)
        inverse = KernelRidge.of(root).inverse
        duals = inverse @ Y
        slopes = inverse - duals @ duals.T / outputs
        weighted = slopes * curved
        laplacian = (np.diag(weighted.sum(axis=1)) - weighted).astype(np.float32)
        of_rates = -2 * np.exp(2 * logs[:-3]) * np.einsum("ij,ij->j", single, laplacian @ single)
        of_sizes = np.array([weighted.sum(), b * np.vdot(slopes, linear), noise * slopes.trace()])
        value = np.vdot(duals, Y) / outputs / 2 + np.log(root.diagonal()).sum()
        away = logs - start  # Under a standard normal prior.
        return value + away @ away / 2, np.r_[of_rates, of_sizes / 2] + away

    bounds, options = np.c_[start - 6, start + 3], {"maxfun": 25, "ftol": 1e-4}
    logs = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x  # type: ignore[call-overload]
    return np.exp(logs[:-3]), float(np.sqrt(np.exp(logs[-3] - logs[-2]) * X.shape[1]))
