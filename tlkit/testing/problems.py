"""Small transfer problems, and how a check says what it found on them."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import dense
from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.fitting.inputs import make_task
from tlkit.fitting.model import Model
from tlkit.registry import installed

Rows = tuple[Any, Any]
Draw = Callable[..., "Problem"]  # `blobs`, `slope`, or what gives the author's own.
# Many of these lie near a boundary between classes, where a small change shows.
_PROBES = np.random.default_rng(0).normal(scale=2, size=(500, 6))


@attrs.frozen(eq=False)
class Problem:
    """`source`, `shots` and `test` are (X, y). `target` is unlabelled rows.

    `pairs` is some samples as each domain measures them. Models are compared by their answers for
    the `probes`. `keywords` are for `tlkit.fit`.
    """

    source: Rows
    target: Any
    shots: Rows
    test: Rows
    pairs: Rows | None = None
    probes: Any = attrs.field(default=_PROBES, kw_only=True)
    keywords: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)

    @classmethod
    def of(cls, source: Any, target: Any = None, shots: Any = None, **keywords: Any) -> Self:
        """From your own data, as `tlkit.fit` takes it. The source stands in for what is missing."""
        task = make_task(source, target, shots, **keywords)
        ours, theirs = task.source, task.shots or task.source
        rows = task.target.X if len(task.target) else theirs.X
        pairs = (task.pairs.source, task.pairs.target) if task.pairs else None
        keywords = {"response": task.response.kind, "domain": ours.origins}
        shots, probes = (theirs.X, theirs.y), dense(rows[: len(_PROBES)])
        return cls((ours.X, ours.y), rows, shots, shots, pairs, probes=probes, keywords=keywords)

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        source, shots, test = ((function(X), y) for X, y in (self.source, self.shots, self.test))
        pairs = self.pairs and (function(self.pairs[0]), function(self.pairs[1]))
        return type(self)(source, function(self.target), shots, test, pairs, keywords=self.keywords)

    def map_labels(self, function: Callable[[Any], Any]) -> Self:
        source, shots, test = ((X, function(y)) for X, y in (self.source, self.shots, self.test))
        return attrs.evolve(self, source=source, shots=shots, test=test)

    def fit(self, method: str | Solver, **parameters: Any) -> Model:
        """Fit a solver, with the shots if it uses any, and the pairs if it requires them."""
        solver = installed().resolve(method, Solver.kind).configured(parameters)
        shots = None if solver.needs.shots == "unused" else self.shots
        pairs = self.pairs if solver.needs.pairs == "required" else None
        return fit(solver, self.source, self.target, shots, pairs=pairs, **self.keywords)

    def accuracy(self, model: Model) -> float:
        """The share of right labels for the test rows; for values, R²."""
        X, y = self.test
        if model.response.kind == "values":
            errors = model.predict(X).reshape(y.shape) - y
            return float(1 - np.mean(errors**2) / np.var(y, axis=0).mean())
        return float(np.mean(model.predict(X) == y))


def blobs(
    width: int = 6,
    classes: int = 3,
    rows: int = 150,
    shift: float = 1.0,
    seed: int = 0,
    per_class: int = 5,
) -> Problem:
    """Gaussian classes 6 deviations apart. The target is moved by `shift` along each feature."""
    rng = np.random.default_rng(seed)
    corners = np.eye(classes) if width >= classes else np.outer(np.arange(classes), [2**0.5])
    means = 4.2 * corners @ np.linalg.qr(rng.normal(size=(width, corners.shape[1])))[0].T
    offset = shift * rng.choice([-1, 1], size=width)

    def draw(count: int, moved: bool = True) -> Rows:
        y = rng.permutation(np.arange(count) % classes)
        return means[y] + rng.normal(size=(count, width)) + moved * offset, y

    parts = draw(rows, moved=False), draw(rows)[0], draw(per_class * classes), draw(300)
    standards = draw(30, moved=False)[0]
    return Problem(*parts, pairs=(standards, standards + offset))


def slope(
    width: int = 6, rows: int = 150, shift: float = 1.0, seed: int = 0, per_class: int = 5
) -> Problem:
    """As `blobs`, but each row has a value: how far it lay along one line, before the move."""
    moved, still = (blobs(width, 3, rows, by, seed, per_class) for by in (shift, 0))
    rng, (X, y) = np.random.default_rng(seed), still.source
    line = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)

    def valued(part: str) -> Rows:
        values = getattr(still, part)[0] @ line / np.linalg.norm(line)
        return getattr(moved, part)[0], values + rng.normal(scale=0.3, size=len(values))

    return attrs.evolve(moved, source=valued("source"), shots=valued("shots"), test=valued("test"))


def only(rows: Rows, kept: Any) -> Rows:
    return rows[0][kept], rows[1][kept]


class Failed(AssertionError):
    """A contract is broken. The message says what to change."""


class Advice(UserWarning):
    """The plugin is sound, but could do better."""


def require(condition: object, remedy: str) -> None:
    if not condition:
        raise Failed(remedy)
