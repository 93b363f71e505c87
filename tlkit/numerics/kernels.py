"""The Gaussian kernel for a few thousand rows: linear systems, and the discrepancy of two domains.

If only the class shares changed, the target's kernel mean is a mixture of those of the source's
classes.
"""

import typing
from typing import Self

import attrs
import numpy as np
import scipy

from tlkit.core.arrays import Array, Codes
from tlkit.numerics.blocks import small_blocks
from tlkit.numerics.neighbours import distance_factors
from tlkit.numerics.probabilities import nearest_mixture, one_hot


def as_single(array: Array) -> Array:
    """In single precision, which is twice as fast, and enough where there is a ridge."""
    return typing.cast(Array, array.astype(np.float32))


def gaussian_kernel(rows: Array, points: Array, gamma: float) -> Array:
    """Rows × points: exp(−gamma ‖row − point‖²), in the precision of its inputs."""
    left, right = distance_factors(rows, points)
    right *= -gamma
    kernel: Array = left @ right.T
    for block in small_blocks(kernel):
        np.exp(np.minimum(kernel[block], 0, out=kernel[block]), out=kernel[block])
    return kernel


def unit_gaussian(rows: Array, points: Array) -> Array:
    """The kernel for rows whose typical length is 1, which the functions below use."""
    return gaussian_kernel(rows, points, 1.0)


def kernel_factor(points: Array, ridge: Array | float) -> Array:
    """The lower triangular L with L Lᵀ = K + diag(ridge), in single precision."""
    kernel = unit_gaussian(as_single(points), as_single(points))
    kernel[np.diag_indices(len(points))] += ridge
    return scipy.linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)


def kernel_labels(rows: Array, points: Array, labels: Codes) -> Codes:
    """The label for each row of a regression on the labels of the points."""
    classes, codes = np.unique(labels, return_inverse=True)
    wanted = as_single(one_hot(codes, len(classes)))
    coefficients = scipy.linalg.cho_solve((kernel_factor(points, 1.0), True), wanted)
    scores = unit_gaussian(as_single(rows), as_single(points)) @ coefficients
    found: Codes = classes[scores.argmax(axis=1)]
    return found


@attrs.frozen(eq=False)
class Discrepancy:
    """Unbiased squared distances of the target's kernel mean from the source's.

    `total` is with the source's class shares, and `left` with the `shares` that fit best. `noise`
    is their standard deviation where there is no shift.
    """

    shares: Array
    total: float
    left: float
    noise: float

    @classmethod
    def measure(cls, source: Array, y: Codes, target: Array) -> Self:
        source, target = as_single(source), as_single(target)
        classes = ClassKernelMeans(unit_gaussian(source, source), y)
        return cls.of(classes, unit_gaussian(target, source), unit_gaussian(target, target))

    @classmethod
    def of(cls, classes: "ClassKernelMeans", across: Array, within: Array) -> Self:
        """From the kernel as target × source, and as target × target."""
        sizes, between, products = classes.sizes, classes.gram, classes.products(across)
        means = within.mean(axis=0, dtype=float)

        def distance(shares: Array) -> float:
            chance = (1 - means.mean()) / (len(within) - 1)
            chance += shares**2 @ ((1 - np.diag(between)) / np.maximum(sizes - 1, 1))
            return float(means.mean() - 2 * shares @ products + shares @ between @ shares - chance)

        shares = classes.mixture(across)
        centred = within - as_single(means)
        centred -= as_single(means - means.mean())[:, None]
        np.fill_diagonal(centred, 0)
        spread = np.sqrt(2 * np.vdot(centred, centred) / centred.size)
        noise = float(spread * (1 / len(within) + shares**2 @ (1 / sizes)))
        return cls(shares, distance(sizes / sizes.sum()), distance(shares), max(noise, 1e-6))


class ClassKernelMeans:
    """The kernel means of a source's classes, from its kernel matrix and labels."""

    def __init__(self, kernel: Array, y: Codes) -> None:
        self.sizes, self._y = np.bincount(y), y
        averaging = one_hot(y, len(self.sizes)) / self.sizes
        self.gram = averaging.T @ (kernel @ as_single(averaging))
        self._root = scipy.linalg.cholesky(self.gram + 1e-5 * np.eye(len(self.sizes)), lower=True)

    def products(self, across: Array) -> Array:
        """Of each class's mean with a target's, from the kernel as target × source."""
        products: Array = np.bincount(self._y, across.mean(axis=0, dtype=float)) / self.sizes
        return products

    def mixture(self, across: Array) -> Array:
        """The class shares whose mixture is nearest to that target's mean."""
        point = scipy.linalg.solve_triangular(self._root, self.products(across), lower=True)
        return nearest_mixture(self._root, point, self.sizes / len(self._y), stiffness=0)
