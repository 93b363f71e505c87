"""Covariances, their powers, and the linear map that turns one into another."""

import numpy as np
import scipy

from tlkit.core.arrays import Array


def covariance(rows: Array, shrinkage: float = 0.0) -> Array:
    """(1 − s) Cov + s (tr Cov / d) I, for the shrinkage s. It is never singular."""
    centred = rows - rows.mean(axis=0)
    matrix: Array = centred.T @ centred * ((1 - shrinkage) / len(rows))
    matrix[np.diag_indices_from(matrix)] += (shrinkage + 1e-9) * (np.mean(centred**2) or 1.0)
    return matrix


def matrix_power(matrix: Array, exponent: float, least: float = 0.0) -> Array:
    """Of a symmetric matrix whose eigenvalues, but for rounding, are at least `least`."""
    values, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
    return vectors * np.maximum(values, least) ** exponent @ vectors.T


def monge_matrix(Cs: Array, Ct: Array) -> Array:
    """The symmetric A with A Cs A = Ct."""
    half = monge_factor(Cs, Ct)
    return half @ half.T


def monge_factor(Cs: Array, Ct: Array) -> Array:
    """H with H Hᵀ = A. With Cs = L Lᵀ, A is L⁻ᵀ (Lᵀ Ct L)^½ L⁻¹: one eigendecomposition."""
    L = scipy.linalg.cholesky(Cs, lower=True, check_finite=False)
    values, vectors = scipy.linalg.eigh(L.T @ Ct @ L, driver="evd", check_finite=False)
    half: Array = scipy.linalg.solve_triangular(
        L, vectors * np.maximum(values, 0) ** 0.25, lower=True, trans="T", check_finite=False
    )
    return half
