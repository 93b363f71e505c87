"""The features on which source models are fitted: derivatives of spectra, and kernels."""

from typing import Self

import attrs
import numpy as np
import scipy

from tlkit import Array, Rng, Task
from tlkit.adapt.kernels import nystrom
from tlkit.numerics import gaussian_kernel, regression_scaler
from tlkit.parts import Affine, Chain, KernelExpansion, Map, Scaler, Sphere, Sum
from tlkit_values.windows import local_parabolas, smoothed

_CHANNELS = 160  # Derivatives are taken at about so many places.
_LANDMARKS, _TARGET_LANDMARKS = 160, 60
_ROWS_FOR_RELEVANCE = 300


@attrs.frozen(eq=False)
class View:
    """A task whose rows are features: what the `steps` give, and beside it the `kernel`'s answers.

    `width` counts the former.
    """

    task: Task
    width: int
    steps: tuple[Map, ...] = ()
    kernel: tuple[Map, ...] = ()

    @classmethod
    def of(cls, task: Task, *steps: Map) -> Self:
        features = task.map_rows(Chain(steps))
        return cls(features, features.target.X.shape[1], steps)

    def through(self, *steps: Map) -> Self:
        return attrs.evolve(self.of(self.task, *steps), steps=self.steps + steps)

    def beside(self, *kernel: Map) -> Self:
        features = self.task.map_rows(lambda X: np.c_[X, Chain(kernel)(X)]) if kernel else self.task
        return attrs.evolve(self, task=features, kernel=kernel)

    def function(self, matrix: Array, offset: Array) -> Map:
        """The map from raw rows to features @ matrix + offset, in as few steps as can be."""
        linear = Affine(matrix[: self.width], offset)
        if self.kernel:
            *scaling, expansion = self.kernel
            assert isinstance(expansion, KernelExpansion)
            curved = Chain([*scaling, expansion.times(matrix[self.width :])])
            return Chain([*self.steps, Sum([linear, curved])])
        steps = list(self.steps)
        while steps and isinstance(last := steps[-1], Affine | Scaler):
            if isinstance(last, Scaler):
                matrix = linear.matrix / last.scale[:, None]
                linear = Affine(matrix, linear.offset - last.centre @ matrix)
            else:
                linear = last.then(linear)
            steps.pop()
        return Chain([*steps, linear])


def spectral_views(task: Task, rng: Rng) -> dict[str, View]:
    """The usual preprocessings of chemometrics. The first derivatives get a kernel too."""
    width, views = task.source.X.shape[1], {}
    centres = np.arange(0, width, max(width // _CHANNELS, 1), dtype=float)
    for order, name in enumerate(("spectra", "first derivatives", "second derivatives")):
        sigma = max(width * (0.003, 0.006, 0.009)[order], 1.0)
        matrix = local_parabolas(width, centres, sigma)[order].matrix(width)
        plain, centred = (
            Affine(m, 0 * centres) for m in (matrix, matrix - matrix.mean(1)[:, None])
        )
        for prefix, steps in ("", [plain]), ("normalised ", [centred, Sphere()]):
            view = View.of(task, *steps)
            view = view.through(_by_agreement(view.task))
            if order == 1:
                view = view.beside(_landmarks(view.task, 0.1, _LANDMARKS, rng))
            views[prefix + name] = view
    return views


def _by_agreement(task: Task) -> Scaler:
    """Scales down the regions where the domains differ most. The total variance becomes 1."""
    centre, spread = Scaler.moments(task.source.X)
    squares = (task.target.X.mean(axis=0) - centre) ** 2
    if task.pairs is not None:
        squares = np.mean((task.pairs.target - task.pairs.source) ** 2, axis=0)
    squares = smoothed(squares, 1 / 30)
    scale = np.sqrt(squares + np.median(squares) + 1e-6 * np.mean(spread**2) + 1e-300)
    return Scaler(centre, scale * (np.linalg.norm(spread / scale) or 1.0))


def general_view(task: Task, rng: Rng) -> View:
    """The scaled columns and a Gaussian kernel, of about equal variance."""
    scaler = regression_scaler(task.source.X)
    view = View.of(task, Scaler(scaler.centre, scaler.scale * np.sqrt(len(scaler.scale))))
    return view.beside(_landmarks(view.task, 0.5, _LANDMARKS, rng))


def with_relevance_kernel(view: View, importances: Array, rng: Rng) -> View:
    """Adds a Gaussian kernel whose length in each standardised column is learned."""
    rows = view.task.source.take(rng.permutation(len(view.task.source))[:_ROWS_FOR_RELEVANCE])
    rates, amplitude = _relevance(rows.X, rows.y, np.sqrt((importances + 1 / view.width) / 4))
    scaler = Scaler(np.zeros(view.width), 1 / rates)
    kernel = _landmarks(view.task.map_rows(scaler), 1.0, _ROWS_FOR_RELEVANCE, rng)
    return view.beside(scaler, attrs.evolve(kernel, weights=amplitude * kernel.weights))


def _landmarks(task: Task, gamma: float, count: int, rng: Rng) -> KernelExpansion:
    """Some are target rows, so that the features can tell where the source has none."""
    domains = (task.source.X, count), (task.target.X, _TARGET_LANDMARKS)
    points = np.concatenate([X[rng.permutation(len(X))[:most]] for X, most in domains])
    return nystrom(points, gamma, len(points), rng)


def _relevance(X: Array, Y: Array, rates: Array) -> tuple[Array, float]:
    """Maximise the evidence of the kernel a·exp(−‖r∘(x − z)‖²) + b·x·z + noise, near the `rates` r.

    Gives r and √(a / b). The outputs share them. scikit-learn's gradient takes rows² × columns of
    memory, and ten times as long.
    """
    linear, outputs = X @ X.T / X.shape[1], Y.shape[1]
    start = np.r_[np.log(rates), -1, -1, -1.5]

    def loss(logs: Array) -> tuple[float, Array]:
        Z, (a, b, noise) = X * np.exp(logs[:-3]), np.exp(logs[-3:])
        curved = a * gaussian_kernel(Z, Z, 1.0)
        K = curved + b * linear + 0.3 + noise * np.eye(len(X))
        root = scipy.linalg.cholesky(K, lower=True, check_finite=False)
        half = scipy.linalg.lapack.dpotri(root, lower=True)[0]
        inverse = half + np.tril(half, -1).T
        weights = inverse @ Y
        slopes = inverse - weights @ weights.T / outputs
        weighted = slopes * curved
        of_rates = 2 * (np.sum(Z * (weighted @ Z), axis=0) - weighted.sum(axis=1) @ Z**2)
        of_sizes = np.array([weighted.sum(), b * np.vdot(slopes, linear), noise * slopes.trace()])
        value = np.vdot(weights, Y) / outputs / 2 + np.log(root.diagonal()).sum()
        away = logs - start
        return value + away @ away / 2, np.r_[of_rates, of_sizes / 2] + away

    bounds, options = np.c_[start - 6, start + 3], {"maxfun": 25, "ftol": 1e-4}
    logs = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x  # type: ignore[call-overload]
    return np.exp(logs[:-3]), float(np.sqrt(np.exp(logs[-3] - logs[-2]) * X.shape[1]))
