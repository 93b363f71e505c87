"""What each kind of component must do, on plain and awkward data. Docstrings are their titles."""

import contextlib
import math
import tempfile
import tracemalloc
import warnings
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import scipy.sparse

from tlkit.core.arrays import Array, Rng, dense
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, UnsuitableTask, describe
from tlkit.core.interfaces import Dataset, Estimator, Evaluator, Protocol, Scorer, Split, Suite
from tlkit.core.reader import Reader
from tlkit.core.solver import Needs, Solver
from tlkit.core.task import Task
from tlkit.fitting.inputs import make_task
from tlkit.fitting.model import Model, load
from tlkit.numerics import class_means, one_hot
from tlkit.parts import Adapted, Affine, Chain, Regression, Softmax
from tlkit.registry import installed
from tlkit.store.codec import package_of
from tlkit.store.estimators import to_bytes
from tlkit.testing.problems import Advice, Draw, Failed, Problem, blobs, only, require, slope


def advise(condition: object, remedy: str) -> None:
    if not condition:
        raise Advice(remedy)


def answers(model: Model, X: Array) -> Array:
    """All that a model says about some rows, side by side."""
    parts = [model.response.encode(model.predict(X), "predict")[0]]
    for method in "predict_proba", "predict_interval", "transform":
        if hasattr(model.fitted, method):
            found = getattr(model, method)(X)
            parts += found if isinstance(found, tuple) else [dense(found)]
    return np.column_stack(parts).astype(np.float64)


def _alike(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)


def repeatable(solver: Solver, draw: Draw = blobs) -> None:
    """The same seed gives the same result"""
    both = (answers(draw().fit(solver), draw().probes) for _ in range(2))
    require(_alike(*both), "Draw all randomness from `rng`, and keep no state between fits.")


def leaves_inputs_alone(solver: Solver, draw: Draw = blobs) -> None:
    """Inputs are unchanged"""
    given = draw()
    task = make_task(given.source, given.target, given.shots, pairs=given.pairs, **given.keywords)
    if reason := solver.unmet(task := solver.needs.visible(task)):
        raise UnsuitableTask(reason)
    parts: list[Any] = [task.source, task.target, task.shots, task.pairs]
    fields = (value for rows in parts if rows for value in attrs.astuple(rows, recurse=False))
    arrays = [value for value in fields if isinstance(value, np.ndarray)]
    copies = [array.copy() for array in arrays]
    remedy = "Do not write to the task's arrays or to X: use `X = X - m`, not `X -= m`."
    try:
        solver.fit(task, np.random.default_rng(0)).predict(task.target.X)
    except ValueError as error:
        require("read-only" not in str(error), remedy)
        raise
    require(all(map(np.array_equal, arrays, copies)), remedy)


def ignores_the_order_of_rows(solver: Solver) -> None:
    """The order of the target's rows is no clue"""
    problem = blobs(rows=300)
    codes = problem.fit(solver).predict(problem.target)
    require(
        codes.std() == 0 or abs(np.corrcoef(codes, np.arange(len(codes)))[0, 1]) < 0.5,
        "Its labels follow the rows' positions, which are random. Use only their features.",
    )


def ignores_the_batch(solver: Solver, draw: Draw = blobs) -> None:
    """Predictions do not depend on the batch"""
    model, probes = draw().fit(solver), draw().probes
    alone = np.vstack([answers(model, row[None]) for row in probes[:30]])
    require(
        _alike(alone, answers(model, probes)[:30]),
        "Estimate nothing from X in `predict`. Store means and scales in the model during `fit`.",
    )


def probabilities_agree(solver: Solver, draw: Draw = blobs) -> None:
    """Probabilities agree with predictions"""
    model, probes = draw().fit(solver), draw().probes
    if not hasattr(model.fitted, "predict_proba"):
        raise UnsuitableTask("it gives no probabilities")
    shares = model.predict_proba(probes)
    chosen = shares[np.arange(len(shares)), model.predict(probes)]
    require(_alike(chosen, shares.max(axis=1)), "`predict` must give the likeliest class.")


def survives_saving(solver: Solver, draw: Draw = blobs) -> None:
    """A saved model gives the same answers"""
    model, registry = draw().fit(solver), installed().with_files([])
    registry.add(type(solver), replace=True)
    with tempfile.TemporaryDirectory() as folder:
        try:
            model.save(path := Path(folder) / "model.tlkit")
        except InputError as error:
            raise Advice(str(error)) from None
        same = _alike(*(answers(m, draw().probes) for m in (load(path, registry), model)))
    require(same, "Keep all that the model needs in its attrs fields.")


def learns_an_easy_shift(solver: Solver) -> None:
    """An easy shift is learned"""
    scores = []
    for classes in 2, 3:
        problem = blobs(classes=classes, shift=0.5, per_class=8)
        try:
            scores.append(problem.accuracy(problem.fit(solver)))
        except UnsuitableTask:
            if classes == 3 and not scores:
                raise
    require(
        min(scores) >= 0.8,
        f"It scored {min(scores):.0%} where the nearest class mean scores over 95%. "
        "`predict` must return the codes of task.source.y, for raw target rows.",
    )


def takes_any_labels_and_arrays(solver: Solver) -> None:
    """Kinds of label and of array give the same result"""
    problem = blobs().map_rows(lambda X: np.rint(8 * X))
    expected = answers(problem.fit(solver), 8 * problem.probes)
    for labels, kind in (["a", "b", "c"], np.int16), ([-1, 0, 7], np.float32):
        other = problem.map_labels(np.array(labels).take)
        other = other.map_rows(lambda X, kind=kind: np.asfortranarray(X, kind))  # type: ignore[misc]
        require(
            _alike(answers(other.fit(solver), 8 * problem.probes), expected),
            "tlkit hands over the same arrays in each case, so use nothing but the task and `rng`.",
        )


def takes_sparse_rows(solver: Solver, draw: Draw = blobs) -> None:
    """Sparse rows do as well as dense ones"""
    if not solver.needs.sparse:
        raise UnsuitableTask("tlkit makes its rows dense")
    problem = draw(shift=0.5).map_rows(lambda X: X * (abs(X) > 0.3))
    sparse = problem.map_rows(scipy.sparse.csr_array)
    remedy = "Take a csr_array in `fit` and in `predict`, or declare `tlkit.Needs(sparse=False)`."
    for model in problem.fit(solver), sparse.fit(solver):
        require(_alike(answers(model, sparse.test[0]), answers(model, problem.test[0])), remedy)
    require(sparse.accuracy(model) > problem.accuracy(problem.fit(solver)) - 0.05, remedy)


def uses_its_shots(solver: Solver, draw: Draw = blobs) -> None:
    """Shots are never silently ignored"""
    if solver.needs.shots == "unused":
        raise UnsuitableTask("it takes no shots")
    problem, (X, y) = draw(), draw().shots
    relabelled = attrs.evolve(problem, shots=(X, y.max() - y))
    both = (answers(given.fit(solver), problem.probes) for given in (problem, relabelled))
    remedy = 'Use the labels in task.shots, or declare `tlkit.Needs(shots="unused")`.'
    require(not _alike(*both), remedy)


def learns_easy_values(solver: Solver) -> None:
    """Easy values are learned, one or several"""
    problem = slope(shift=0.5, per_class=8)
    for values in problem, problem.map_labels(lambda y: np.column_stack([y, -y])):
        score = values.accuracy(values.fit(solver))
        require(
            score >= 0.7,
            f"Its R² was {score:.2f} where least squares has over 0.9. `predict` must return rows "
            "× outputs in the units of task.source.y, for raw target rows.",
        )


def learns_its_rows(solver: Solver, draw: Draw = blobs) -> None:
    """The labelled rows are learned"""
    problem = draw()
    model, y = problem.fit(solver), problem.test[1]
    trivial = np.mean(model.response.trivial(y) == y) if model.response.kind == "classes" else 0
    score = problem.accuracy(model)
    advise(score > trivial, f"It scored {score:.2f}, and a constant answer scores {trivial:.2f}.")


def intervals_widen(solver: Solver, draw: Draw = slope) -> None:
    """Intervals hold the prediction, and widen with their level"""
    model, probes = draw().fit(solver), draw().probes
    if not hasattr(model.fitted, "predict_interval"):
        raise UnsuitableTask("it gives no intervals")
    inner, outer = (model.predict_interval(probes, level) for level in (0.8, 0.95))
    ends = np.array([outer[0], inner[0], model.predict(probes), inner[1], outer[1]])
    require((np.diff(ends, axis=0) >= -1e-9).all(), "Give (low, high) for the level that is asked.")


def _survives(solver: Solver, problem: Problem, remedy: str) -> None:
    """NumPy's warnings count, since `argmax` turns the NaN behind one into an innocent label."""
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            found = answers(problem.fit(solver), problem.test[0])
    except UnsuitableTask:
        raise
    except Exception as error:
        raise Failed(f"{describe(error).rstrip('.')}. {remedy}") from error
    require(np.isfinite(found).all(), f"Its output is not finite. {remedy}")


def absent_class(solver: Solver) -> None:
    """A source class is absent from the target"""
    problem = blobs(shift=0.3)
    shots, test = (only(rows, rows[1] != 1) for rows in (problem.shots, problem.test))
    remedy = "Leave a class without shots or pseudo-labels out of the target's terms."
    _survives(solver, attrs.evolve(problem, target=test[0], shots=shots, test=test), remedy)


def class_with_one_row(solver: Solver) -> None:
    """A class has one row"""
    problem = blobs()
    y = problem.source[1]
    source = only(problem.source, (y != 0) | (np.arange(len(y)) == y.argmin()))
    remedy = "Do not rely on a class's own spread, or on each class being in each fold."
    _survives(solver, attrs.evolve(problem, source=source), remedy)


def more_features_than_rows(solver: Solver, draw: Draw = blobs) -> None:
    """20 rows × 100 features"""
    remedy = "Shrink covariances before inverting them, and use `eigh` for symmetric matrices."
    _survives(solver, draw(width=100, rows=20, per_class=2), remedy)


def few_features(solver: Solver, draw: Draw = blobs) -> None:
    """2 or 16 features"""
    for width in 2, 16:
        _survives(solver, draw(width=width), "Cap the size of a subspace at what the data has.")


def degenerate_rows_and_columns(solver: Solver, draw: Draw = blobs) -> None:
    """Constant and duplicate columns; zero and duplicate rows"""
    columns = draw().map_rows(lambda X: np.column_stack([X, X[:, 0], np.ones(len(X))]))
    rows = draw().map_rows(lambda X: np.vstack([0 * X[:1], X[1:-3], X[[1, 1, 1]]]))
    for problem in columns, rows:
        _survives(solver, problem, "Guard each division by a spread, length or distance.")


def other_features(solver: Solver, draw: Draw = blobs) -> None:
    """20 source features and 40 target features"""
    if solver.needs.same_features:
        raise UnsuitableTask("it needs the same features, so tlkit skips it there")
    narrow = draw(width=20)
    wide = narrow.map_rows(lambda X: np.hstack([X, X[:, ::-1] ** 2]))
    remedy = "Handle other widths, or declare `tlkit.Needs(same_features=True)`."
    pairs = narrow.pairs and wide.pairs and (narrow.pairs[0], wide.pairs[1])
    _survives(solver, attrs.evolve(wide, source=narrow.source, pairs=pairs), remedy)


def many_rows(solver: Solver, draw: Draw = blobs) -> None:
    """50,000 rows need no n×n matrix"""
    for rows in 12_000, 50_000:  # The first size finds such a matrix while it still fits.
        problem = draw(width=20, rows=rows)
        tracemalloc.start()
        try:
            problem.fit(solver).predict(problem.target)
        except InputError:
            pass  # Refusing is fine, if it comes before allocating.
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        require(
            peak < 3 * rows**2,
            f"It held {peak / 2**30:.1f} GiB for {rows:,} rows. Work in blocks, approximate, or "
            "refuse first with `tlkit.require_memory`.",
        )


def any_units(solver: Solver, draw: Draw = blobs) -> None:
    """Units do not matter"""
    for units in 1e6, np.logspace(-3, 4, 6):
        scaled = draw().map_rows(np.full(6, units).__mul__)
        _does_as_well(solver, draw(), scaled, "Standardise in `fit`.")


def _does_as_well(solver: Solver, plain: Problem, awkward: Problem, remedy: str) -> None:
    expected, found = (problem.accuracy(problem.fit(solver)) for problem in (plain, awkward))
    advise(found > expected - 0.03, f"{expected:.0%} fell to {found:.0%}. {remedy}")


def _does_no_harm(solver: Solver, problem: Problem, remedy: str) -> None:
    (X, y), (rows, truth) = problem.source, problem.test
    means = np.array([X[y == code].mean(axis=0) for code in np.unique(y)])
    plain = np.mean(np.linalg.norm(rows[:, None] - means, axis=2).argmin(axis=1) == truth)
    found = problem.accuracy(problem.fit(solver))
    advise(found >= plain - 0.02, f"{found:.0%}, but {plain:.0%} without adapting. {remedy}")


def new_class_shares(solver: Solver) -> None:
    """Only the class shares change"""
    problem = blobs(shift=0, per_class=8)
    test = only(problem.test, (problem.test[1] == 0) | (np.arange(300) < 64))
    remedy = "Centring each domain assumes equal shares; if you must, say so in the docstring."
    _does_no_harm(solver, attrs.evolve(problem, target=test[0], test=test), remedy)


def no_shift(solver: Solver) -> None:
    """The target is the source"""
    problem = blobs(shift=0, per_class=8)
    remedy = "Where there is no shift, the adaptation should vanish."
    _does_no_harm(solver, attrs.evolve(problem, target=problem.source[0]), remedy)


def one_wild_row(solver: Solver) -> None:
    """One target row is -999 throughout"""
    problem = blobs(shift=0.5, rows=240)
    spoiled = attrs.evolve(problem, target=np.vstack([problem.target, np.full(6, -999.0)]))
    _does_as_well(solver, problem, spoiled, "`tlkit.adapt.scaling` resists wild values.")


def one_target_row(solver: Solver) -> None:
    """The target has one unlabelled row"""
    problem = blobs(shift=0)
    for row in problem.target[:3]:
        with contextlib.suppress(InputError):  # Refusing is fine.
            found = problem.accuracy(attrs.evolve(problem, target=row[None]).fit(solver))
            advise(
                found > 0.8,
                f"{found:.0%} although nothing shifted. With so few target rows, fall back on the "
                "source's model or raise tlkit.UnsuitableTask.",
            )


# The other kinds of component.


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


_CONTRACTS = repeatable, leaves_inputs_alone, ignores_the_batch, survives_saving, uses_its_shots
FOR_OWN_DATA = *_CONTRACTS, probabilities_agree, intervals_widen, learns_its_rows
FOR_ANY_RESPONSE = (
    *(*_CONTRACTS, takes_sparse_rows, more_features_than_rows, few_features),
    *(degenerate_rows_and_columns, other_features, many_rows, any_units),
)
FOR_CLASSES = (
    *(ignores_the_order_of_rows, probabilities_agree, learns_an_easy_shift),
    *(takes_any_labels_and_arrays, absent_class, class_with_one_row, new_class_shares, no_shift),
    *(one_wild_row, one_target_row),
)
FOR_VALUES = learns_easy_values, intervals_widen
BY_KIND: dict[str, Any] = {
    "dataset": [loads_its_tasks],
    "protocol": [splits_repeatably, leaks_no_labels],
    "evaluator": [prefers_the_truth],
    "estimator": [fits_and_saves],
    "scorer": [scores_repeatably, prefers_a_sound_solver, hides_unwanted_shots, judges_tiny_tasks],
    "reader": [has_suffixes],
}
