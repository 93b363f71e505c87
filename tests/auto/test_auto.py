import attrs
import numpy as np
import pytest
import scipy.sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

import tlkit
from support import two_populations
from tlkit.testing import Problem, blobs
from tlkit.testing.problems import only

SHIFTED = blobs(shift=8, seed=1)
DIGITS = tlkit.Registry.discover().datasets["digits"]().load().domains


def unsupervised(problem, **parameters):
    return tlkit.fit("auto", problem.source, problem.target, **parameters)


def digits(name, count=700):
    rows = np.random.default_rng(0).permutation(len(DIGITS[name].y))[:count]
    return DIGITS[name].X[rows], DIGITS[name].y[rows]


def two_classes(seed, rare=0.5, gap=4.0, rows=400, width=10):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, width)), (rng.random(rows) < rare).astype(int)
    X[:, 0] += gap * y
    return X, y


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize("width", [2, 6, 16])
def test_a_shift_that_breaks_the_source_classifier_is_learned(width):
    problem = blobs(width=width, shift=8, seed=1)
    model = unsupervised(problem)
    assert problem.accuracy(problem.fit("source-only")) < 0.8
    assert problem.accuracy(model) > 0.95
    assert "measurement shift" in model.explanation


def test_unseen_digits_gain_much():
    source, (X, y) = digits("optical"), digits("mfeat", 1400)
    problem = Problem(source, X[:700], source, (X[700:], y[700:]))
    baseline = problem.accuracy(problem.fit("source-only"))
    assert problem.accuracy(unsupervised(problem)) > baseline + 0.25


@pytest.mark.parametrize(("rows", "reason"), [(400, "no shift"), (1, "too few"), (0, "too few")])
def test_without_a_shift_or_rows_nothing_is_adapted(rows, reason):
    X, y = two_classes(1)
    model = tlkit.fit("auto", two_classes(0), X[:rows] if rows else None)
    assert accuracy(model, X, y) > 0.95
    assert reason in model.explanation
    np.testing.assert_allclose(model.transform(X), X, atol=0.01)


@pytest.mark.parametrize(("width", "offset"), [(10, 2), (4, -2), (20, 2.5)])
def test_an_offset_along_the_classes_is_not_new_shares(width, offset):
    X, y = two_classes(1, width=width)
    X[:, 0] += offset
    assert accuracy(tlkit.fit("auto", two_classes(0, width=width), X), X, y) > 0.93


def test_a_rare_class_stays_rare_unless_decisions_are_balanced():
    source, (X, y) = (two_classes(seed, rare=0.12, gap=1.3, rows=900) for seed in (0, 1))
    X[:, -1] += 3
    plain, balanced = (tlkit.fit("auto", source, X, balanced=b) for b in (False, True))
    assert accuracy(plain, X, y) > accuracy(tlkit.fit("source-only", source), X, y) - 0.02
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)
    np.testing.assert_array_equal(balanced.predict_proba(X), plain.predict_proba(X))
    assert plain.predict(X)[y == 1].mean() < 0.35 < 0.6 < balanced.predict(X)[y == 1].mean()


def test_classes_that_no_line_parts_are_learned():
    X = np.random.default_rng(0).normal(size=(800, 3))
    y = X[:, 0] * X[:, 1] > 0
    assert accuracy(tlkit.fit("auto", (X[:400], y[:400]), X[400:]), X[400:], y[400:]) > 0.88


@pytest.mark.parametrize("classifier", [RandomForestClassifier(20), SVC(), "lda"])
def test_the_users_classifier_learns_from_the_adapted_rows(classifier):
    model = unsupervised(SHIFTED, classifier=classifier, balanced=True)
    assert SHIFTED.accuracy(model) > 0.95
    assert hasattr(model.fitted, "predict_proba") != isinstance(classifier, SVC)


def test_transform_gives_both_domains_in_the_units_of_the_source():
    source, (X, _) = two_classes(0), two_classes(1)
    model = tlkit.fit("auto", source, X + 5)
    np.testing.assert_allclose(model.transform(X + 5), X, atol=0.5)
    np.testing.assert_array_equal(model.transform(source[0], domain="source"), source[0])


@pytest.mark.parametrize("with_shots", [False, True])
def test_sparse_rows_too_wide_to_be_dense_are_learned(with_shots):
    rng, y = np.random.default_rng(0), np.arange(300) % 2

    def documents(topic):
        words = np.column_stack(
            [
                rng.integers(20, size=(300, 6)) + 15 * y[:, None],
                rng.integers(topic, topic + 200, (300, 6)),
            ]
        )
        cells = np.repeat(np.arange(300), 12), words.ravel()
        return scipy.sparse.csr_array((np.ones(words.size), cells), (300, 2**18))

    X = documents(5000)
    model = tlkit.fit("auto", (documents(100), y), X, (X[:8], y[:8]) if with_shots else None)
    assert accuracy(model, X, y) > 0.95


@pytest.mark.parametrize("with_target", [False, True])
def test_pairs_undo_a_change_that_unlabelled_rows_cannot_show(with_target):
    (X, y), standards = two_classes(1), two_classes(2, rows=30)[0]
    target = 4 - X if with_target else None
    model = tlkit.fit("auto", two_classes(0), target, pairs=(standards, 4 - standards))
    assert accuracy(model, 4 - X, y) > 0.95


def test_values_go_to_the_solver_for_values():
    problem = tlkit.testing.slope()
    X = problem.test[0]
    np.testing.assert_array_equal(*(problem.fit(m).predict(X) for m in ("auto", "auto-values")))


@pytest.mark.parametrize("with_shots", [False, True])
def test_a_distant_source_that_misleads_is_outvoted_and_named(with_shots):
    (X, y), (far, labels) = two_classes(1, rows=150), two_classes(2, rows=450)
    far[:, 1:] *= 3
    sources = {"far": (far, 1 - labels), "near": two_classes(0, rows=150)}
    model = tlkit.fit("auto", sources, X, (X[:6], y[:6]) if with_shots else None)
    assert accuracy(model, X, y) > 0.9
    assert "nearness to the target: near 7" in model.explanation


def test_only_the_callers_solvers_are_used():
    registry = tlkit.Registry.discover(disable=["em-slgmm", "values"])
    model = tlkit.fit("auto", SHIFTED.source, shots=SHIFTED.shots, registry=registry)
    assert "em-lvq" in model.explanation
    assert "em-slgmm" not in model.explanation
    with pytest.raises(tlkit.UnsuitableTask, match="auto-values"):
        tlkit.fit("auto", tlkit.testing.slope().source, response="values", registry=registry)


def test_new_class_shares_alone_do_no_harm():
    X, y = digits("mfeat", 2000)
    test = only((X[1000:], y[1000:]), (y[1000:] == 3) | (np.arange(1000) < 50))
    problem = Problem((X[:1000], y[:1000]), test[0], test, test)
    model = unsupervised(problem)
    assert problem.accuracy(model) >= problem.accuracy(problem.fit("source-only")) - 0.01
    assert "label shift" in model.explanation


def test_a_shift_with_uneven_shares_does_not_cut_up_the_large_class():
    problem = blobs(width=12, classes=5, rows=400, shift=0.8, seed=2)
    X, y = problem.test
    test = only((X, y), (y == 0) | (np.arange(300) < 35))
    problem = attrs.evolve(problem, target=test[0], test=test)
    assert problem.accuracy(unsupervised(problem)) > 0.95


@pytest.mark.parametrize("name", ["optical", "mfeat"])
def test_covariate_shift_is_not_held_to_the_shares_of_the_source(name):
    problem = two_populations(name)
    baseline = problem.accuracy(problem.fit("source-only"))
    assert problem.accuracy(unsupervised(problem)) > baseline - 0.015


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


def test_many_shots_sorted_by_class_are_judged_on_every_class():
    problem = blobs(shift=0, per_class=40)
    (X, y), order = problem.source, np.argsort(problem.shots[1])
    shots = tuple(part[order] for part in problem.shots)
    model = tlkit.fit("auto", (X, np.array([0, 2, 1])[y]), problem.target, shots, anchors=60)
    assert problem.accuracy(model) > 0.95
    assert "unadapted 30" not in model.explanation


def test_other_features_need_shots():
    wide = attrs.evolve(SHIFTED.map_rows(lambda X: np.hstack([X, X**2])), source=SHIFTED.source)
    model = wide.fit("auto")
    assert wide.accuracy(model) > 0.9
    assert "em-slgmm" in model.explanation
    X = wide.test[0]
    np.testing.assert_array_equal(model.predict(scipy.sparse.csr_array(X)), model.predict(X))
    with pytest.raises(tlkit.UnsuitableTask, match="shots"):
        unsupervised(wide)


def test_coil(benchmark_data):
    results = tlkit.compare(["auto"], dataset=benchmark_data("coil20"), jobs=1, baselines=False)
    assert results.summary[0].scores["accuracy"] >= 0.97
