"""Whose rows a model file holds, and whether `save` says so."""

import warnings

import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import tlkit
from recovery import recovered
from tlkit.testing import blobs, slope

PROBLEM = blobs(shift=3, per_class=8)


def said_by(model, folder):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.save(folder / "m.tlkit")
    return " ".join(str(w.message) for w in caught if w.category is tlkit.RowsWarning)


@pytest.mark.parametrize(
    ("method", "parameters", "words"),
    [
        ("coral", {"classifier": "1nn"}, "finds neighbours"),
        ("coral", {"classifier": SVC(C=0.01)}, "support vectors"),
        ("tca", {}, "points of a kernel"),
    ],
)
def test_a_method_that_consists_of_rows_says_so(method, parameters, words, tmp_path):
    model = PROBLEM.fit(method, **parameters)
    assert max(recovered(model, X) for X in (PROBLEM.source[0], PROBLEM.target)) > 0.9
    assert words in said_by(model, tmp_path)
    assert words in said_by(tlkit.load(tmp_path / "m.tlkit"), tmp_path)


def test_so_does_an_estimator_that_keeps_them(tmp_path):
    model = PROBLEM.fit("coral", classifier=KNeighborsClassifier())
    assert "training rows of its KNeighborsClassifier" in said_by(model, tmp_path)


def test_a_linear_model_holds_none_and_says_nothing(tmp_path):
    model = PROBLEM.fit("pooled")
    assert recovered(model, PROBLEM.source[0]) == recovered(model, PROBLEM.shots[0]) == 0
    assert said_by(model, tmp_path) == ""


@pytest.mark.parametrize(
    ("problem", "words"),
    [(blobs(per_class=2), "shots of a class as 2"), (slope(per_class=1), "shots as 3")],
)
def test_too_few_rows_behind_a_statistic_are_named(problem, words, tmp_path):
    assert words in said_by(problem.fit("pooled"), tmp_path)
    assert said_by(problem.fit("source-only"), tmp_path) == ""


OWN = tlkit.Registry.discover(disable=["skada"]).solvers


@pytest.mark.parametrize("method", OWN)
def test_no_solver_keeps_rows_without_saying_so(method, tmp_path):
    draw = blobs if "classes" in OWN[method]().needs.responses else slope
    model = (problem := draw(shift=3, rows=90, per_class=8)).fit(method)
    tables = problem.source[0], problem.target, problem.shots[0], *problem.pairs
    assert said_by(model, tmp_path) or not any(recovered(model, rows) for rows in tables)


@pytest.mark.parametrize(
    ("method", "draw"), [("auto", blobs), ("auto", slope), ("rtl", blobs), ("em-lgmm", blobs)]
)
def test_the_default_methods_keep_none(method, draw, tmp_path):
    problem = draw(shift=3, per_class=8)
    for shots in {"rtl": [None], "auto": [None, problem.shots]}.get(method, [problem.shots]):
        model = tlkit.fit(method, problem.source, problem.target, shots)
        assert not any(
            recovered(model, X) for X in (problem.source[0], problem.target, problem.shots[0])
        )
        assert said_by(model, tmp_path) == ""
