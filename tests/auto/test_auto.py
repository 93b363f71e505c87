import json
from pathlib import Path

import attrs
import numpy as np
import pytest

import tlkit
from support import two_populations
from tlkit.store.model_file import read_document, write_document
from tlkit.testing import Problem, blobs
from tlkit.testing.problems import only
from tlkit_auto import Auto

FIXTURES = Path(__file__).parent / "format-1"
SHIFTED = blobs(shift=8, seed=1)
DIGITS = tlkit.Registry.discover().datasets["digits"]().load().domains


def unsupervised(problem, **parameters):
    return tlkit.fit("auto", problem.source, problem.target, **parameters)


def digits(name, count=700):
    rows = np.random.default_rng(0).permutation(len(DIGITS[name].y))[:count]
    return DIGITS[name].X[rows], DIGITS[name].y[rows]


@pytest.mark.parametrize("width", [2, 6, 16])
def test_a_shift_that_breaks_the_source_classifier_is_learned(width):
    problem = blobs(width=width, shift=8, seed=1)
    model = unsupervised(problem)
    assert problem.accuracy(problem.fit("source-only")) < 0.8
    assert problem.accuracy(model) > 0.95
    assert "The features shifted" in model.explanation


def test_unseen_digits_gain_much():
    source, (X, y) = digits("optical"), digits("mfeat", 1400)
    problem = Problem(source, X[:700], source, (X[700:], y[700:]))
    baseline = problem.accuracy(problem.fit("source-only"))
    assert problem.accuracy(unsupervised(problem)) > baseline + 0.25


@pytest.mark.parametrize(("rows", "reason"), [(700, "no shift"), (5, "too few"), (0, "too few")])
def test_without_a_shift_or_rows_it_is_source_only(rows, reason):
    X, y = digits("mfeat")
    model = tlkit.fit("auto", (X, y), X[:rows] if rows else None)
    expected = tlkit.fit("source-only", (X, y)).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert reason in model.explanation


def test_new_class_shares_alone_do_no_harm():
    X, y = digits("mfeat", 2000)
    test = only((X[1000:], y[1000:]), (y[1000:] == 3) | (np.arange(1000) < 50))
    problem = Problem((X[:1000], y[:1000]), test[0], test, test)
    model = unsupervised(problem)
    assert problem.accuracy(model) >= problem.accuracy(problem.fit("source-only")) - 0.01
    assert "class shares alone" in model.explanation


def test_a_shift_with_lopsided_shares_does_not_cut_up_the_large_class():
    problem = blobs(width=12, classes=5, rows=400, shift=0.8, seed=2)
    X, y = problem.test
    test = only((X, y), (y == 0) | (np.arange(300) < 35))
    problem = attrs.evolve(problem, target=test[0], test=test)
    assert problem.accuracy(unsupervised(problem)) >= problem.accuracy(problem.fit("source-only"))


@pytest.mark.parametrize("name", ["optical", "mfeat"])
def test_another_population_is_not_held_to_the_shares_of_the_source(name):
    problem = two_populations(name)
    assert problem.accuracy(unsupervised(problem)) > problem.accuracy(problem.fit("source-only"))


@pytest.mark.parametrize("with_shots", [False, True])
@pytest.mark.parametrize(
    "problem",
    [
        blobs(width=1, shift=8),
        blobs(width=300, rows=40),
        blobs(rows=3, per_class=1),
        SHIFTED.map_rows(np.ones_like),
        SHIFTED.map_rows(np.sign),
        SHIFTED.map_rows(lambda X: np.column_stack([X, X[:, 0], np.ones(len(X))])),
        attrs.evolve(SHIFTED, target=np.ones((50, 6))),
        attrs.evolve(SHIFTED, source=(np.ones((30, 6)), np.arange(30) % 3)),
        attrs.evolve(SHIFTED, source=(np.eye(3, 6), np.arange(3))),
        attrs.evolve(SHIFTED, shots=only(SHIFTED.shots, [0])),
        attrs.evolve(SHIFTED, target=np.vstack([SHIFTED.target, np.full(6, 1e12)])),
    ],
)
def test_awkward_data_gives_sound_answers(problem, with_shots):
    model = problem.fit("auto") if with_shots else unsupervised(problem)
    np.testing.assert_allclose(model.predict_proba(problem.test[0]).sum(axis=1), 1)
    assert model.explanation


@pytest.mark.parametrize("units", [1e6, 1e-9, np.logspace(-3, 4, 6)])
def test_units_do_not_matter(units):
    scaled = SHIFTED.map_rows(lambda X: X * units)
    expected = SHIFTED.accuracy(unsupervised(SHIFTED))
    assert scaled.accuracy(unsupervised(scaled)) == pytest.approx(expected, abs=0.01)


def test_one_wild_row_in_each_domain_spoils_nothing():
    (X, y), wild = SHIFTED.source, np.full(6, 1e9)
    spoilt = attrs.evolve(
        SHIFTED,
        source=(np.vstack([X, wild]), np.r_[y, 0]),
        target=np.vstack([SHIFTED.target, -wild]),
    )
    assert spoilt.accuracy(unsupervised(spoilt)) > 0.95


def test_a_row_gets_the_same_answer_alone_and_after_saving(tmp_path):
    model, X = unsupervised(SHIFTED, anchors=60), SHIFTED.test[0]
    model.save(tmp_path / "m.tlkit")
    loaded = tlkit.load(tmp_path / "m.tlkit")
    alone = np.vstack([loaded.predict_proba(row) for row in X[:20]])
    np.testing.assert_allclose(alone, model.predict_proba(X)[:20], atol=1e-9)
    assert loaded.explanation == model.explanation
    assert SHIFTED.accuracy(loaded) > 0.95


def test_shots_reveal_classes_that_swapped_places():
    problem = blobs(shift=0, per_class=8)
    swapped = attrs.evolve(problem, source=(problem.source[0], (problem.source[1] + 1) % 3))
    assert swapped.accuracy(unsupervised(swapped)) < 0.1
    assert swapped.accuracy(swapped.fit("auto")) > 0.95


def test_other_features_need_shots():
    wide = attrs.evolve(SHIFTED.map_rows(lambda X: np.hstack([X, X**2])), source=SHIFTED.source)
    model = wide.fit("auto")
    assert wide.accuracy(model) > 0.9
    assert "em-slgmm" in model.explanation
    with pytest.raises(tlkit.UnsuitableTask, match="shots"):
        unsupervised(wide)


@pytest.mark.parametrize("named", ["rtl", "os"])
def test_a_file_can_name_no_solver_but_the_delegates(tmp_path, named):
    SHIFTED.fit("auto").save(path := tmp_path / "m.tlkit")
    document, arrays = read_document(path)
    text = json.dumps(document).replace('"solver": "em-slgmm"', f'"solver": "{named}"')
    write_document(path, json.loads(text), arrays)
    assert named not in [solver.name for solver in Auto.delegates()]
    with pytest.raises(tlkit.InputError, match=f"a model of {named}, which is not available"):
        tlkit.load(path)


@pytest.mark.parametrize("name", ["adapted", "with-shots"])
def test_files_of_format_1_keep_their_answers(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())
    found = tlkit.load(FIXTURES / f"{name}.tlkit").predict_proba(np.array(expected["rows"]))
    np.testing.assert_allclose(found, expected[name], atol=1e-5)


def test_coil(benchmark_data):
    results = tlkit.compare(["auto"], dataset=benchmark_data("coil20"), jobs=1, baselines=False)
    assert results.summary[0].scores["accuracy"] >= 0.97
