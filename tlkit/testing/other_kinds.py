"""What the smaller kinds of component must do. Each docstring is the check's title."""

from typing import Any

import numpy as np

from tlkit.core.arrays import dense
from tlkit.core.dataset import Dataset, Suite
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.estimator import Estimator
from tlkit.core.evaluator import Evaluator
from tlkit.core.protocol import Protocol, Split
from tlkit.store.estimators import to_bytes
from tlkit.store.lookup import package_of
from tlkit.testing.problems import Draw, blobs, slope
from tlkit.testing.verdicts import Advice, require


def loads_its_tasks(dataset: Dataset) -> None:
    """Every task names two domains, which are the same on each load"""
    suite, again = dataset.load(), dataset.load()
    require(
        isinstance(suite, Suite) and suite.tasks, "Return a tlkit.Suite with two domains or more."
    )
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
            require(
                not np.isin(X[:, 0] % 10, scored % 10).any(),
                "Score no shot and no pair, nor a row of its group.",
            )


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
