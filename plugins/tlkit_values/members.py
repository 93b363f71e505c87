"""The source models that `auto-values` averages. Each is linear in some features of the rows.

Spectra get ridge after each of the usual pretreatments. Tables get ridge, extra trees and a
Gaussian process whose kernel has a learned length for each column.
"""

import functools
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Self, TypeAlias

import attrs
import numpy as np
import scipy

from tlkit import Array, Labelled, Rng, Task, numerics
from tlkit.adapt.kernels import nystrom
from tlkit.parts import FEWEST_ROWS, Affine, Chain, LowRank, Map, Scaler, Sphere, Sum, Trees
from tlkit_values.filters import savitzky_golay, smoothed

_PAIRS_WEIGHT = 0.25  # Of the differences within pairs in a fit, beside the source's errors.
_CHANNELS = 160  # Spectra are filtered at about so many places.
# The filters' widths, as shares of the spectrum. A derivative needs more smoothing.
_SMOOTHING = {"spectra": 0.003, "first derivatives": 0.006, "second derivatives": 0.009}
_WITHIN_TARGET = 0.1  # Spectra are taken to vary in the target by this share of their mean's shift.
_SPECTRAL_RATE = 0.3  # Of the kernel, for rows whose total variance is 1.
_TREES, _IN_BAG, _LEAST_TRIED = 48, 0.7, 30
_ROWS_PER_TREE, _LEAVES_PER_TREE = 20_000, 2500  # They bound the time and the model's size.
_LANDMARKS, _MOST_AXES = 300, 50  # As many rows as landmarks choose the kernel's lengths.
_CONSTANT = 0.3  # The prior variance of the intercept, for standardised values.


@attrs.frozen(eq=False)
class Representation:
    """A task whose rows are what the `steps` give, followed by the columns of any `kernel`."""

    task: Task
    steps: tuple[Map, ...] = ()
    kernel: Chain | None = None

    @functools.cached_property
    def centre(self) -> Array:
        """The features' mean in the target."""
        return np.asarray(self.task.target.X.mean(axis=0))

    @functools.cached_property
    def centred_shots(self) -> Array:
        assert self.task.shots is not None
        return self.task.shots.X - self.centre

    def then(self, *steps: Map) -> Self:
        return type(self)(self.task.map_rows(_in_turn(*steps)), self.steps + steps)

    def with_kernel(self, rates: Array | float, amplitude: float, rng: Rng) -> Self:
        """With features whose dot products are about amplitude² · exp(−‖rates ∘ (x − z)‖²)."""
        scaler = Scaler.times(rates)
        expansion = nystrom(landmarks(scaler(self.task.source.X), rng), 1.0, _LANDMARKS, rng)
        expansion = attrs.evolve(expansion, weights=amplitude * expansion.weights, reveals="")
        kernel = Chain([scaler, expansion])
        return type(self)(self.task.map_rows(lambda X: np.c_[X, kernel(X)]), self.steps, kernel)

    def function(self, matrix: Array, offset: Array) -> Map:
        """The map from raw rows to (features − centre) @ matrix + offset, in the fewest steps."""
        linear, steps = Affine(matrix, offset - self.centre @ matrix), list(self.steps)
        if self.kernel:
            scaler, expansion = self.kernel.steps
            plain, curved = np.split(matrix, [-len(expansion.points)])
            terms = Affine(plain, linear.offset), Chain([scaler, expansion.times(curved)])
            return Chain([*steps, Sum(terms)])
        if steps and isinstance(steps[-1], Scaler):
            linear = numerics.with_scaler_folded_in(steps[-1], linear)
            steps.pop()
        if steps and isinstance(steps[-1], Affine):
            linear = steps[-1].then(linear)
            steps.pop()
        return _in_turn(*steps, linear)


def _in_turn(*steps: Map) -> Map:
    """A chain would make sparse rows dense, which one affine map does not need."""
    return steps[0] if len(steps) == 1 and isinstance(steps[0], Affine) else Chain(steps)


def landmarks(X: Array, rng: Rng) -> Array:
    """Points that lie among the first rows, but give none away.

    Each is the mean of a cell of five rows, or is drawn about one with the covariance within cells.
    """
    X = X[: FEWEST_ROWS * _LANDMARKS]
    cells = numerics.cell_means(X, FEWEST_ROWS)
    means = cells @ X
    within = (X - means[cells.argmax(axis=0)]) / np.sqrt(len(X))
    axes, spreads = numerics.principal_axes(within, _MOST_AXES)
    about = np.resize(means, (min(len(X), _LANDMARKS) - len(means), X.shape[1]))
    return np.vstack([means, about + rng.normal(0, spreads, (len(about), len(spreads))) @ axes.T])


@attrs.frozen(eq=False)
class Member:
    """The model mean + (features(x) − their centre) · coefficients, of one output.

    `errors` are on held-out source rows. Its further error in the target has a random part, which
    differs from row to row, and a bias. The source leaves it uncertain by a linear function of the
    features `uncertain_in`, whose coefficients have that `covariance`.
    """

    name: str
    features: Representation
    coefficients: Array
    mean: float
    errors: Array
    uncertain_in: Representation
    covariance: LowRank
    random_variance: float = 0.0
    bias_variance: float = 0.0


SourceModel: TypeAlias = list[Member]  # A member for each output.


def averaging_weights(members: Sequence[Member]) -> Array:
    """They sum to 1, and fall as a power of the squared error that is expected in the target.

    The inverse of that error would be best for independent members. These err alike, so that a
    worse one adds little, and the power is higher. A few pairs measure the random error roughly,
    so with them the weights are more even.
    """
    power, share = (2.5, 0.5) if members[0].features.task.pairs else (4, 0.3)
    risks = np.array([np.mean(m.errors**2) + share * m.random_variance + 1e-12 for m in members])
    weights: Array = (risks.min() / risks) ** power
    return weights / float(weights.sum())


def bayesian_ridge(
    name: str,
    features: Representation,
    columns: slice = slice(None),
    within_target: float = 0.0,
    source: Labelled | None = None,
) -> SourceModel:
    """Ridge on some columns of the features, which is also asked to give a pair's rows one value.

    Its λ minimises the held-out errors on the source and on the pairs. Without pairs it adds
    Σᵢ (`within_target` βᵢ δᵢ)² over the principal axes, for the shift δ of the mean: what has
    shifted is likely to vary within the target too. If it is fitted on one `source` of several,
    its errors are repeated to the length of all.
    """
    task, centre = features.task, features.centre[columns]
    source, pairs = source or task.source, task.pairs
    X, target = source.X[:, columns], task.target.X[:, columns]
    differences = pairs.target[:, columns] - pairs.source[:, columns] if pairs else 0 * X[:1]
    nulls = _contrasts(differences) * np.sqrt(_PAIRS_WEIGHT)
    path = numerics.RidgePath.fit(X, source.y, source.weights, source.groups, nulls)
    ridge, pair_losses, members = path.ridge, path.null_losses / _PAIRS_WEIGHT, []
    coefficients, levels = ridge.coefficients(source.y, path.penalties), ridge.level(source.y)
    shifts, shift = _mean_squares((centre - ridge.centre)[None], ridge.axes)
    spreads, spread = _mean_squares(target - centre, ridge.axes)
    drift_losses = np.tensordot(within_target**2 * shifts, coefficients**2, 1)
    losses = path.losses + (pair_losses / 2 if pairs else drift_losses)
    for output, best in enumerate(losses.argmin(axis=0)):
        errors = np.resize(path.errors[:, best, output], len(task.source))
        penalty = path.penalties[best]
        learned = ridge.variances / (ridge.variances + penalty)
        noise = np.mean(errors**2) * max(1 - learned.sum() / len(X), 0.05)
        prior = noise / penalty / len(X)
        if pairs:
            variances = pair_losses[best, output] / [1, len(pairs)]
        else:
            variances = prior * np.abs([spread - spreads @ learned, shift - shifts @ learned])
        beta = np.zeros(source.X.shape[1])
        beta[columns] = ridge.axes @ coefficients[:, best, output]
        mean = levels[output] + (centre - ridge.centre - differences.mean(axis=0)) @ beta[columns]
        covariance = LowRank(ridge.axes, -prior * learned, prior)
        members.append(Member(name, features, beta, mean, errors, features, covariance, *variances))
    return members


def _mean_squares(rows: Array, axes: Array) -> tuple[Array, float]:
    """Along each axis, and in all directions together."""
    return np.mean((rows @ axes) ** 2, axis=0), float(np.vdot(rows, rows)) / len(rows)


def _contrasts(rows: Array) -> Array:
    """Helmert's: one row fewer, independent of each other and of the mean."""
    counts = np.arange(1, len(rows))[:, None]
    gaps: Array = rows[1:] - rows.cumsum(axis=0)[:-1] / counts
    return gaps * np.sqrt(counts / (counts + 1))


def fitted_elsewhere(
    name: str, function: Map, task: Task, errors: Array, like: SourceModel | None = None
) -> SourceModel:
    """A model whose predictions are its features. It is as uncertain as one `like` it, if any.

    It never saw the pairs, so it loses their mean difference, and their variance is its own.
    """
    one_row = task.source.take(np.arange(1))  # Estimators refuse an empty table.
    features, members = Representation(attrs.evolve(task, source=one_row)).then(function), []
    for output, unit in enumerate(np.eye(len(features.centre))):
        mean, doubt = features.centre[output], (features, isotropic(features, 0.0))
        variances = 0.0, 0.0
        if like:
            doubt = like[output].uncertain_in, like[output].covariance
            variances = like[output].random_variance, like[output].bias_variance
        if pairs := features.task.pairs:
            gaps = (pairs.target - pairs.source)[:, output]
            mean, variances = mean - gaps.mean(), gaps.var(ddof=1) / np.array([1, len(gaps)])
        members.append(Member(name, features, unit, mean, errors[:, output], *doubt, *variances))
    return members


def isotropic(features: Representation, variance: float) -> LowRank:
    """The covariance, alike in every direction, under which predictions have that `variance`."""
    total = features.task.target.X.var(axis=0).sum() + 0.01
    return LowRank(np.empty((len(features.centre), 0)), np.empty(0), variance / total)


def models_of_spectra(task: Task, rng: Rng) -> Iterator[SourceModel]:
    """Ridge on each pretreatment, and on its thirds and sevenths, which overlap by half.

    First derivatives also get a broad kernel, for a response that is not quite linear.
    """
    for name, features in _pretreatments(task):
        width = len(features.centre)
        bands = [
            bayesian_ridge(name, features, slice(start, start + width // count), _WITHIN_TARGET)
            for count in (3, 7)
            for start in np.linspace(0, width - width // count, 2 * count - 1).astype(int)
        ]
        whole = bayesian_ridge(f"ridge on whole {name}", features, within_target=_WITHIN_TARGET)
        by_output = zip(whole, *bands, strict=True)
        yield whole
        yield [_mean_of(f"ridge on bands of {name}", *members) for members in by_output]
        if name.endswith("first derivatives"):
            curved = features.with_kernel(_SPECTRAL_RATE, 1.0, rng)
            yield bayesian_ridge(f"kernel ridge on {name}", curved, within_target=_WITHIN_TARGET)


def _mean_of(name: str, like: Member, *members: Member) -> Member:
    """One member in place of several on the same features, as uncertain as one `like` them."""
    weights = averaging_weights(members)
    fields = "coefficients", "mean", "errors", "random_variance", "bias_variance"
    means = {field: weights @ np.array([getattr(m, field) for m in members]) for field in fields}
    return attrs.evolve(like, name=name, **means)


def _pretreatments(task: Task) -> Iterator[tuple[str, Representation]]:
    """Savitzky–Golay filters, alone and normalised as by SNV."""
    width = task.source.X.shape[1]
    centres = np.arange(0, width, max(width // _CHANNELS, 1), dtype=float)
    for order, (name, share) in enumerate(_SMOOTHING.items()):
        matrix = savitzky_golay(width, centres, max(width * share, 1.0))[order].matrix(width)
        centred = Affine.linear(matrix - matrix.mean(axis=1, keepdims=True))
        for prefix, steps in ("", [Affine.linear(matrix)]), ("normalised ", [centred, Sphere()]):
            features = Representation(task).then(*steps)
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


def models_of_tables(task: Task, all_rows: Labelled, rng: Rng) -> list[SourceModel]:
    """The task's source is the first of `all_rows`, which only the trees see."""
    scaler = Scaler.fit(task.source.X)
    scaled = Representation(task).then(scaler)
    trees, errors, importances = _forest(scaler, all_rows, len(task.source), rng)
    rows, rates = scaled.task.source, np.sqrt((importances + 1 / len(importances)) / 4)
    rates, amplitude = _most_likely(rows.X[:_LANDMARKS], rows.y[:_LANDMARKS], rates)
    process = bayesian_ridge("a Gaussian process", scaled.with_kernel(rates, amplitude, rng))
    forest = fitted_elsewhere("extra trees", Chain([scaler, trees]), task, errors, like=process)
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

    numerics.for_each_block(grow, (slice(at, at + 4) for at in range(0, _TREES, 4)))
    counts = np.maximum(np.sum(~bags[:, :judged], axis=0), 1)[:, None]
    importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    errors = source.y[:judged] - predictions.sum(axis=0) / counts
    return Trees.of(SimpleNamespace(estimators_=trees)), errors, importances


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
        inverse = numerics.KernelRidge.of(root).inverse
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
