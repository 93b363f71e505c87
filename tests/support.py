"""Small problems and helpers that several test files use."""

import os
import types
from pathlib import Path

import attrs
import numpy as np
from typer.testing import CliRunner

import tlkit
from tlkit.cli.app import app
from tlkit.testing import Problem

DATA = Path(os.environ.get("TLKIT_DATA") or "unset").absolute()
EM_VARIANTS = ["em-slgmm", "em-lgmm", "em-lvq", "em-local-lvq"]
SOLVERS = ["rtl", *EM_VARIANTS, "source-only", "target-only", "pooled"]


def shell(*arguments):
    """Run the shell in this process. An exception that escapes it fails the test."""
    return CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


@attrs.frozen
class Centroids:
    means: np.ndarray

    def predict(self, X):
        return ((X[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)


@attrs.frozen(kw_only=True)
class MeanShift(tlkit.Solver):
    """Move the source class means onto the target's centre."""

    name = "mean-shift"
    strength: float = tlkit.param(1.0, "Share of the shift to undo.", attrs.validators.ge(0))

    def fit(self, task, rng):
        X, y = task.source.X, task.source.y
        means = np.array([X[y == code].mean(axis=0) for code in range(task.n_classes)])
        return Centroids(means + self.strength * (task.target.X.mean(axis=0) - X.mean(axis=0)))


def recording(seen, name="spy", **needs):
    """A solver that records each task, and the rows that it is asked about."""

    def fit(self, task, rng):
        def predict(X):
            seen.append((task, X))
            return np.zeros(X.shape[0], dtype=int)

        return types.SimpleNamespace(predict=predict)

    return type("Spy", (tlkit.Solver,), {"name": name, "needs": tlkit.Needs(**needs), "fit": fit})


def two_populations(name):
    """Digits that cross one pixel, and those that do not. Their shapes and class shares differ."""
    digits = tlkit.Registry.discover().datasets["digits"]().load().domains[name]
    X, y = digits.X[::2], digits.y[::2]
    inked = X[:, 20] > np.median(X[:, 20])
    known = np.bincount(y[inked], minlength=10)[y] > 2
    source, test = ((np.delete(X, 20, axis=1)[known & s], y[known & s]) for s in (inked, ~inked))
    return Problem(source, test[0], test, test)
