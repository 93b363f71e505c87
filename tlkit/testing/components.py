"""What every other kind of component must do. Each docstring is a check's title."""

import math
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import Rng, dense
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, UnsuitableTask
from tlkit.core.interfaces import Dataset, Estimator, Evaluator, Protocol, Scorer, Split, Suite
from tlkit.core.reader import Reader
from tlkit.core.solver import Needs, Solver
from tlkit.core.task import Task
from tlkit.fitting.inputs import make_task
from tlkit.numerics import class_means, one_hot
from tlkit.parts import Adapted, Affine, Chain, Regression, Softmax
from tlkit.store.estimators import to_bytes
from tlkit.store.lookup import package_of
from tlkit.testing.problems import Advice, Draw, Problem, blobs, only, require, slope


def loads_its_tasks(dataset: Dataset) -> None:
    """Every task names two domains, which are the same on each load"""
    dataset = next(iter(dataset.collections()), dataset)  # One stands for a whole benchmark.
    suite, again = dataset.load(), dataset.load()
    has_tasks = isinstance(suite, Suite) and suite.tasks
    require(has_tasks, "Return a tlkit.Suite with two domains or more.")
    for name in {name for task in suite.tasks for name in task}:
        require(isinstance(suite.domains.get(name), Domain), f"Make {name!r} a tlkit.Domain.")
        first, second = (dense(loaded.domains[name].X[:1000]) for loaded in (suite, again))
        same = np.array_equal(first, second, equal_nan=True)
        require(same, "Seed whatever is random in `load`.")


def _splits(protocol: Protocol) -> list[Split]:
    """Each row's first feature is its number, which is also its sample in both domains."""
    draw: Draw = blobs if "classes" in protocol.responses else slope
    problem, numbers = draw(rows=300), np.arange(300)
    domains = [
        Domain(np.column_stack([numbers, X[:, 1:]]), y, groups=numbers % 10, samples=numbers)
        for X, y in (problem.source, problem.test)
    ]
    source, target = (domain.encoded(domains[0].response())[0] for domain in domains)
    return list(protocol.splits(source, target, np.random.default_rng(0)))


def splits_repeatably(protocol: Protocol) -> None:
    """The same seed gives the same splits"""
    first, second = (
        [s.scored.X.tobytes() + s.task.target.X.tobytes() for s in _splits(protocol)] for _ in "12"
    )
    require(first, "Yield at least one tlkit.Split.")
    require(first == second, "Draw all randomness from `rng`.")


def leaks_no_labels(protocol: Protocol) -> None:
    """No scored label reaches the task"""
    for split in _splits(protocol):
        task, scored = split.task, split.scored.X[:, 0]
        require(not hasattr(task.target, "y"), "Give the task `rows.unlabelled()`.")
        labelled = [task.shots and task.shots.X, task.pairs and task.pairs.target]
        for X in (X for X in labelled if isinstance(X, np.ndarray)):
            is_scored = np.isin(X[:, 0] % 10, scored % 10)
            require(not is_scored.any(), "Score no shot and no pair, nor a row of its group.")


def prefers_the_truth(evaluator: Evaluator) -> None:
    """Right answers score better than wrong ones"""
    codes = np.arange(30) % 3
    for response in evaluator.responses:
        truth: Any = codes if response == "classes" else codes[:, None] / 2
        answers = [truth, (truth + 1) % 3]
        if evaluator.needs_probabilities:
            answers = [np.eye(3)[answer] * 0.7 + 0.1 for answer in answers]
        if evaluator.open_set:
            truth, *answers = (np.ma.masked_equal(part, 2) for part in (truth, *answers))
        right, wrong = (evaluator.score(truth, answer) for answer in answers)
        require(
            right > wrong if evaluator.higher_is_better else right < wrong,
            f"Right answers scored {right:g} and wrong ones {wrong:g}. Check `higher_is_better`.",
        )


def fits_and_saves(estimator: Estimator) -> None:
    """It learns an easy problem, and a model file can hold it"""
    for response, draw in ("classes", blobs), ("values", slope):
        if response in estimator.responses:
            problem = draw(shift=0)
            fitted = estimator.build(response, 0).fit(*problem.source)  # type: ignore[arg-type]
            score = fitted.score(*problem.test)
            require(score > 0.7, f"It scored {score:.2f} on {response}. Check `responses`.")
            try:
                to_bytes(fitted, [package_of(type(estimator)), *estimator.trusted_packages])
            except InputError as error:
                raise Advice(str(error)) from None


@attrs.frozen(kw_only=True)
class _Probe(Solver):
    """The source's class means; or, if not `sound`, points near the centre that mean nothing."""

    name = "probe"
    sound: bool = True
    shots: Literal["optional", "unused"] = "optional"

    @property
    def needs(self) -> Needs:
        return Needs(shots=self.shots, responses={"classes", "values"})

    def fit(self, task: Task, rng: Rng) -> Any:
        require(
            task.shots is None or self.shots != "unused",
            "Fit the solver on `solver.needs.visible(task)`, which hides unwanted shots.",
        )
        X, y = task.source.X, task.source.y
        if task.response.kind == "values":
            slopes = np.linalg.lstsq(X, y)[0]
            slopes = slopes * self.sound + rng.normal(scale=0.05, size=slopes.shape)
            return Regression(Affine.linear(slopes), np.ones(y.shape[1]), len(y))
        means = class_means(X, one_hot(y, task.n_classes))
        if self.sound:
            means = means + rng.normal(scale=0.05, size=means.shape)
        else:  # The axes of least spread cut through every class alike.
            axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][-len(means) :]
            means = X.mean(axis=0) + 1.5 * axes
        return Adapted((Chain(()),), Softmax(Affine(means.T, -np.sum(means**2, axis=1) / 2)))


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
    scores = f"The sound one scored {sound:g} and the other {guessing:g}."
    require(sound > guessing, f"{scores} Higher must be better.")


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


def has_suffixes(reader: Reader) -> None:
    """Its suffixes can match a file's"""
    are_right = all(suffix[:1] == "." and suffix[1:].islower() for suffix in reader.suffixes)
    require(are_right, 'Write them in lower case, as in `suffixes = (".dta",)`.')


BY_KIND: dict[str, Any] = {
    "dataset": [loads_its_tasks],
    "protocol": [splits_repeatably, leaks_no_labels],
    "evaluator": [prefers_the_truth],
    "estimator": [fits_and_saves],
    "scorer": [scores_repeatably, prefers_a_sound_solver, hides_unwanted_shots, judges_tiny_tasks],
    "reader": [has_suffixes],
}
