"""How far to shrink a covariance matrix.

scikit-learn's OAS builds the square matrix, which wide rows cannot afford.
"""

from tlkit.core.arrays import Array


def shrinkage_intensity(eigenvalues: Array, width: int, degrees_of_freedom: float) -> float:
    """The share, from 0 to 1, to move a sample covariance towards a multiple of the identity.

    This is the oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010). Eigenvalues
    that are zero may be left out.
    """
    square_of_sum, sum_of_squares = eigenvalues.sum() ** 2, (eigenvalues**2).sum()
    signal = (degrees_of_freedom + 1) * (sum_of_squares - square_of_sum / width)
    return float(min((sum_of_squares + square_of_sum) / signal, 1)) if signal > 0 else 1.0
