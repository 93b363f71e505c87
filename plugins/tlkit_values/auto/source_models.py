"""The models that are averaged.

Spectra get ridge after each of the usual pretreatments. Tables get ridge, extra trees and a
Gaussian process whose kernel has a learned length for each column.
"""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import attrs
import numpy as np
import scipy

from tlkit import Array, Labelled, Rng, Task
from tlkit.numerics import KernelRidge, for_each_block
from tlkit.parts import FEWEST_ROWS, Affine, Map, Scaler, Sphere, Trees
from tlkit_values.auto.members import (
    Member,
    Representation,
    SourceModel,
    bayesian_ridge,
    fitted_elsewhere,
    kernel_features,
    without_source,
)
from tlkit_values.filters import savitzky_golay, smoothed

_CHANNELS = 160  # Spectra are filtered at about so many places.
# The filters' widths, as shares of the spectrum. A derivative needs more smoothing.
_SMOOTHING = {"spectra": 0.003, "first derivatives": 0.006, "second derivatives": 0.009}
# Spectra are taken to vary within the target by a tenth of the shift of their mean.
_ridge = partial(bayesian_ridge, shift_penalty=0.1**2)
_TREES, _IN_BAG, _LEAST_TRIED = 48, 0.7, 30
_ROWS_PER_TREE, _LEAVES_PER_TREE = 20_000, 2500  # They bound the time and the model's size.
_ROWS = 300  # They choose the lengths.
_CONSTANT = 0.3  # The prior variance of the intercept, for standardised values.


def models_of_spectra(task: Task) -> list[SourceModel]:
    """Ridge on each pretreatment, and on overlapping bands of it."""
    models = []
    for name, features in _pretreatments(task):
        whole = _ridge(f"ridge on whole {name}", features)
        bands = [_ridge(name, features, band) for band in _bands(features.width)]
        by_output = zip(zip(*bands, strict=True), whole, strict=True)
        banded = [Member.mean_of(b, like, f"ridge on bands of {name}") for b, like in by_output]
        models += [whole, banded]
    return models


def _pretreatments(task: Task) -> Iterator[tuple[str, Representation]]:
    """Savitzky–Golay filters, alone and normalised as by SNV."""
    width = task.source.X.shape[1]
    centres = np.arange(0, width, max(width // _CHANNELS, 1), dtype=float)
    for order, (name, share) in enumerate(_SMOOTHING.items()):
        matrix = savitzky_golay(width, centres, max(width * share, 1.0))[order].matrix(width)
        centred = Affine.linear(matrix - matrix.mean(axis=1, keepdims=True))
        for prefix, steps in ("", [Affine.linear(matrix)]), ("normalised ", [centred, Sphere()]):
            features = Representation.of(task, *steps)
            yield prefix + name, features.then(_scaler_by_agreement(features.task))


def _scaler_by_agreement(task: Task) -> Scaler:
    """Scales down the regions where the domains differ most. The total variance becomes 1."""
    centre, spread = Scaler.moments(task.source.X)
    squares = (task.target.X.mean(axis=0) - centre) ** 2
    if task.pairs is not None:
        squares = np.mean((task.pairs.target - task.pairs.source) ** 2, axis=0)
    squares = smoothed(squares, 1 / 30)
    scale = np.sqrt(squares + np.median(squares) + 1e-6 * np.mean(spread**2) + 1e-300)
    return Scaler(centre, scale * (np.linalg.norm(spread / scale) or 1.0))


def _bands(width: int) -> list[slice]:
    """Thirds and sevenths of the channels, each overlapping half of the next."""
    return [
        slice(start, start + width // count)
        for count in (3, 7)
        for start in np.linspace(0, width - width // count, 2 * count - 1).astype(int)
    ]


def models_of_tables(task: Task, all_rows: Labelled, rng: Rng) -> list[SourceModel]:
    """The task's source is the first of `all_rows`, which only the trees see."""
    scaler = Scaler.fit(task.source.X)
    scaled = Representation.of(task, scaler)
    trees, errors, importances = _forest(scaler, all_rows, len(task.source), rng)
    process = bayesian_ridge("a Gaussian process", with_relevance_kernel(scaled, importances, rng))
    predictions = Representation.of(without_source(task), scaler, trees)
    forest = fitted_elsewhere("extra trees", predictions, errors, like=process)
    return [process, forest, bayesian_ridge("ridge", scaled)]


def _forest(scaler: Map, source: Labelled, judged: int, rng: Rng) -> tuple[Trees, Array, Array]:
    """Extra trees, their out-of-bag errors on the first rows, and each column's importance.

    A tree gets whole groups or none of them, which scikit-learn's forests cannot arrange. A random
    forest, such as `adapt.forest` grows, errs 2% to 14% more on the field's tables.
    """
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    X, n = scaler(source.X).astype(np.float32, order="C"), len(source)
    units = np.unique(0 if source.groups is None else source.groups, return_inverse=True)[1]
    units = units if units.max() >= 2 else np.arange(n)
    tried, last = min(X.shape[1], max(_LEAST_TRIED, int(np.sqrt(X.shape[1])))), units.max()
    seeds, share = rng.integers(2**31, size=_TREES), min(_IN_BAG, _ROWS_PER_TREE / n)
    bags = np.array([(rng.permutation(last + 1) <= share * last)[units] for _ in seeds])
    leaves = np.maximum(bags.sum(axis=1) // _LEAVES_PER_TREE + 1, FEWEST_ROWS)
    trees = [
        ExtraTreeRegressor(min_samples_leaf=least, max_features=tried, random_state=seed)
        for least, seed in zip(leaves, seeds, strict=True)
    ]
    predictions = np.zeros((_TREES, judged, source.y.shape[1]))

    def grow(block: slice) -> None:
        for tree, bag, out in zip(trees[block], bags[block], predictions[block], strict=True):
            weights = None if source.weights is None else source.weights[bag]
            with sklearn.config_context(skip_parameter_validation=True):
                tree.fit(X[bag], source.y[bag], weights, check_input=False)
            left_out = np.flatnonzero(~bag[:judged])
            out[left_out] = tree.predict(X[left_out], check_input=False).reshape(-1, out.shape[1])

    for_each_block(grow, (slice(at, at + 4) for at in range(0, _TREES, 4)))
    counts = np.maximum(np.sum(~bags[:, :judged], axis=0), 1)[:, None]
    importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    errors = source.y[:judged] - predictions.sum(axis=0) / counts
    return Trees.of(SimpleNamespace(estimators_=trees)), errors, importances


def with_relevance_kernel(features: Representation, importances: Array, rng: Rng) -> Representation:
    """For standardised columns. Their `importances`, which sum to 1, give the first lengths."""
    rows = features.task.source.take(rng.permutation(len(features.task.source))[:_ROWS])
    rates, amplitude = _most_likely(rows.X, rows.y, np.sqrt((importances + 1 / features.width) / 4))
    scaler = Scaler.times(rates)
    kernel = kernel_features(scaler(features.task.source.X), 1.0, rng)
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
