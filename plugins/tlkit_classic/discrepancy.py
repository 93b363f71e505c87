"""The maximum mean discrepancy that TCA, JDA and MEDA minimise, without its n×n matrix."""

import numpy as np

from tlkit import Array, Codes
from tlkit.numerics import one_hot


def contrasts(y: Codes, n_target: int, guesses: Codes | None, balance: float) -> Array:
    """E, with a row for each source row and then each target row, such that M = E Eᵀ.

    XᵀE holds gaps between the domains' means: of all rows with weight 1 − `balance`, and of each
    class among the target's `guesses` with weight `balance`. As in the authors' code, the first
    counts once for each class, and M has Frobenius norm 1.
    """
    E = np.r_[np.full(len(y), 1 / len(y)), np.full(n_target, -1 / n_target)][:, None]
    if guesses is not None:
        n_classes, guessed = int(y.max()) + 1, np.unique(guesses)
        ours, theirs = (one_hot(codes, n_classes)[:, guessed] for codes in (y, guesses))
        by_class = np.vstack([ours / ours.sum(axis=0), -theirs / theirs.sum(axis=0)])
        E = np.hstack([np.sqrt((1 - balance) * n_classes) * E, np.sqrt(balance) * by_class])
    normalised: Array = E / np.sqrt(np.linalg.norm(E.T @ E))
    return normalised


def label_changes(history: list[Codes]) -> dict[str, Array]:
    """The trace of how many pseudo-labels each round changed. The first sets them all."""
    changed = np.count_nonzero(np.diff(history, axis=0, prepend=-1), axis=1)
    return {"label_changes": changed}
