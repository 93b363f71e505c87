"""What every solver must do, on plain and on awkward data. Each docstring is a check's title."""

import contextlib
import tempfile
import tracemalloc
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import scipy.sparse

from tlkit.core.arrays import Array, dense
from tlkit.core.errors import InputError, UnsuitableTask, describe
from tlkit.core.solver import Solver
from tlkit.fitting.inputs import make_task
from tlkit.fitting.model import Model, load
from tlkit.registry import installed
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
