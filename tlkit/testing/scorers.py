"""What every scorer must do. Each docstring is the check's title."""

import math
from typing import Literal

import attrs
import numpy as np

from tlkit.core.arrays import Array, Rng
from tlkit.core.errors import UnsuitableTask
from tlkit.core.needs import Needs
from tlkit.core.scorer import Scorer
from tlkit.core.solver import Solver
from tlkit.core.task import Task
from tlkit.fitting.inputs import make_task
from tlkit.numerics import ScoringModel, class_means, one_hot, squared_distances
from tlkit.testing.problems import Draw, Problem, blobs, only, slope
from tlkit.testing.verdicts import require


@attrs.frozen(eq=False)
class _NearestMean(ScoringModel):
    means: Array

    def scores(self, X: Array) -> Array:
        return -squared_distances(X, self.means) / 2

    def transform(self, X: Array) -> Array:
        return X


@attrs.frozen(eq=False)
class _Line:
    slopes: Array

    def predict(self, X: Array) -> Array:
        return X @ self.slopes


@attrs.frozen(kw_only=True)
class _Probe(Solver):
    """The source's class means; or, if not `sound`, points near the centre that mean nothing."""

    name = "probe"
    sound: bool = True
    shots: Literal["optional", "unused"] = "optional"

    @property
    def needs(self) -> Needs:
        return Needs(shots=self.shots, responses={"classes", "values"})

    def fit(self, task: Task, rng: Rng) -> _NearestMean | _Line:
        require(
            task.shots is None or self.shots != "unused",
            "Fit the solver on `solver.needs.visible(task)`, which hides unwanted shots.",
        )
        X, y = task.source.X, task.source.y
        if task.response.kind == "values":
            slopes = np.linalg.lstsq(X, y)[0]
            return _Line(slopes * self.sound + rng.normal(scale=0.05, size=slopes.shape))
        means = class_means(X, one_hot(y, task.n_classes))
        if self.sound:
            return _NearestMean(means + rng.normal(scale=0.05, size=means.shape))
        # The axes of least spread cut through every class alike.
        axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][-len(means) :]
        return _NearestMean(X.mean(axis=0) + 1.5 * axes)


def _draw(scorer: Scorer) -> Draw:
    return blobs if "classes" in scorer.responses else slope


def _score(scorer: Scorer, solver: Solver, problem: Problem | None = None) -> float:
    problem = problem or _draw(scorer)(shift=0.3)
    task = make_task(problem.source, problem.target, problem.shots)
    if reason := scorer.unmet(task):
        raise UnsuitableTask(reason)
    return scorer.score(solver, task, np.random.default_rng(0))


def scores_repeatably(scorer: Scorer) -> None:
    """The same seed gives the same score"""
    first, second = (_score(scorer, _Probe()) for _ in range(2))
    require(math.isclose(first, second), "Return a number, and draw all randomness from `rng`.")


def prefers_a_sound_solver(scorer: Scorer) -> None:
    """A sound solver scores higher than one that guesses"""
    sound, guessing = (_score(scorer, _Probe(sound=flag)) for flag in (True, False))
    require(
        sound > guessing,
        f"The sound one scored {sound:g} and the other {guessing:g}. Higher must be better.",
    )


def hides_unwanted_shots(scorer: Scorer) -> None:
    """A solver that takes no shots gets none"""
    _score(scorer, _Probe(shots="unused"))


def judges_tiny_tasks(scorer: Scorer) -> None:
    """12 rows, and a class with one shot or none"""
    problem, y = _draw(scorer)(rows=12, per_class=2), blobs(rows=12, per_class=2).shots[1]
    shots = only(problem.shots, (y == 0) | (np.arange(len(y)) == (y == 1).argmax()))
    require(
        math.isfinite(_score(scorer, _Probe(), attrs.evolve(problem, shots=shots))),
        "Its score is not finite. Cap folds and neighbours at what the data has, or refuse the "
        "task in `unmet`.",
    )


CHECKS = scores_repeatably, prefers_a_sound_solver, hides_unwanted_shots, judges_tiny_tasks
