"""Ordinary awkward inputs, for every built-in solver."""

import attrs
import numpy as np
import pytest

import tlkit
from support import EM_VARIANTS, SOLVERS
from tlkit.testing import Problem, blobs, parametrize_with_checks, slope
from tlkit.testing.problems import only

REGISTRY = tlkit.Registry.discover()
CLASSIC, AUTO, BRIDGED = (
    [name for name in REGISTRY.solvers if REGISTRY.origin(name).name == plugin]
    for plugin in ("classic", "auto", "skada")
)
every_solver = pytest.mark.parametrize(
    "method", [*SOLVERS, "source-mixture", "source-lvq", *CLASSIC, *AUTO]
)
adapting = pytest.mark.parametrize("method", ["rtl", *EM_VARIANTS, *AUTO])
PROBLEM = blobs()


AWKWARD = {
    "wider than a subspace": blobs(width=300, rows=40),
    "one feature": blobs(width=1),
    "all rows alike": PROBLEM.map_rows(np.ones_like),
    "no spread within classes": Problem(
        *[(np.eye(3)[[0, 1, 2] * 4], np.arange(12) % 3), np.eye(3)],
        *[(np.eye(3), np.arange(3))] * 2,
    ),
    "one row for each class": blobs(rows=3, per_class=1),
    "one target row and one shot": attrs.evolve(
        PROBLEM, target=PROBLEM.target[:1], shots=only(PROBLEM.shots, [0])
    ),
}


@every_solver
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_sound_answers(method, case):
    problem = AWKWARD[case]
    model, X = problem.fit(method), problem.test[0]
    probabilities = model.predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    chosen = probabilities[np.arange(len(X)), model.predict(X)]
    np.testing.assert_allclose(chosen, probabilities.max(axis=1))
    if hasattr(model.fitted, "transform"):
        assert np.isfinite(model.transform(X)).all()


@pytest.mark.filterwarnings("ignore:skada-")  # The bridge passes on skada's warnings.
@parametrize_with_checks(*REGISTRY.solvers)
def test_conformance(check, monkeypatch):
    monkeypatch.setattr("tlkit_baselines.by_hand._TREES", 3)  # 100 take minutes on many rows.
    name, finding = check.component.name, check.run()
    assumes_equal_shares = name in (*CLASSIC, "standardise") and check.name == "new_class_shares"
    # Its calibration keeps some doubt on separable classes, so the right shares move a few rows.
    doubts = (name, check.name) == ("prior-em", "new_class_shares")
    may_get_advice = assumes_equal_shares or doubts or name in ("target-only", *BRIDGED)
    allowed = ["passed", "skipped"] + ["advice"] * may_get_advice
    assert finding.status in allowed, finding.message


@every_solver
def test_the_order_of_the_labels_does_not_matter(method):
    names = np.array(["z", "a", "m"])
    renamed = PROBLEM.map_labels(lambda y: names[y]).fit(method).predict(PROBLEM.test[0])
    assert np.array_equal(renamed, names[PROBLEM.fit(method).predict(PROBLEM.test[0])])


@every_solver
@pytest.mark.parametrize("units", [1e6, 1e-9, np.logspace(-3, 4, 6)])
def test_units_do_not_matter(method, units):
    scaled = PROBLEM.map_rows(lambda X: X * units)
    expected = PROBLEM.accuracy(PROBLEM.fit(method))
    assert scaled.accuracy(scaled.fit(method)) == pytest.approx(expected, abs=0.01)


@adapting
@pytest.mark.parametrize("width", [2, 6, 16])
def test_a_shift_that_breaks_the_source_classifier_is_learned(method, width):
    problem = blobs(width=width, shift=8, seed=1)
    assert problem.accuracy(problem.fit("source-only")) < 0.8
    assert problem.accuracy(problem.fit(method)) > 0.95


@adapting
@pytest.mark.parametrize("commonest", [0.1, 0.7])
def test_without_a_shift_adapting_does_no_harm_whatever_the_class_shares(method, commonest):
    domain = REGISTRY.datasets["digits"]().load().domains["mfeat"]
    X, y, rng = domain.X, domain.y, np.random.default_rng(0)
    in_source = rng.random(len(y)) < np.where(y == 3, 0.3, 0.5)
    rest = rng.permutation(np.flatnonzero(~in_source & (y != 3)))
    threes = np.flatnonzero(~in_source & (y == 3))
    rows = np.r_[threes, rest[80:][: int(len(threes) * (1 - commonest) / commonest)]]
    shots = np.r_[rest[:72], threes[:8]]
    problem = Problem(only((X, y), in_source), X[rows], only((X, y), shots), only((X, y), rows))
    model = problem.fit(method)
    unadapted = model.fitted.source if method in EM_VARIANTS else problem.fit("source-only")
    assert problem.accuracy(model) >= np.mean(unadapted.predict(X[rows]) == y[rows]) - 0.02


def test_every_adapting_method_beats_source_only_on_digits():
    results = tlkit.compare(repeats=1, jobs=1)
    assert {trial.status for trial in results.trials} == {"ok"}
    assert not any(trial.message for trial in results.trials)
    accuracy = {summary.method: summary.scores["accuracy"] for summary in results.summary}
    assert all(accuracy[m] > accuracy["source-only"] + 0.1 for m in ["rtl", *EM_VARIANTS])


@pytest.mark.parametrize("method", sorted(REGISTRY.solvers.keys() - {*BRIDGED}))
def test_a_model_file_holds_only_tagged_classes(tmp_path, method):
    needs = REGISTRY.solvers[method]().needs
    for response in needs.responses:
        (blobs if response == "classes" else slope)(shift=3).fit(method).save(tmp_path / "m")
        with np.load(tmp_path / "m") as archive:
            assert b'"class":' not in archive["tlkit-model"].tobytes()
