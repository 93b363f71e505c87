"""Calibrating a model that has been calibrated before."""

import warnings

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tlkit
from recovery import recovered
from support import EM_VARIANTS
from tlkit.numerics import class_means, one_hot
from tlkit_em.model import Moments

every_variant = pytest.mark.parametrize("method", EM_VARIANTS)
ALL = range(5)


def armband(per_class, turned_by, seed, classes=ALL, noise=0.5):
    """Log power at eight electrodes round an arm. Each gesture but the last works one muscle."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(classes, per_class))
    angles = (np.arange(8) + turned_by) * np.pi / 4 - y[:, None] * np.pi / 2
    effort = rng.uniform(0.6, 1.4, (len(y), 1)) * (y < 4)[:, None]
    return np.log(0.2 + effort * np.exp(1.5 * np.cos(angles))) + rng.normal(
        0, noise, angles.shape
    ), y


SOURCE = armband(60, 0, seed=0)


def accuracy(model, turned_by):
    X, y = armband(200, turned_by, seed=99)
    return np.mean(model.predict(X) == y)


@every_variant
@pytest.mark.parametrize("unlabelled", [None, armband(40, 1.5, seed=1)[0]], ids=["shots", "both"])
def test_shots_of_some_classes_do_not_make_it_forget_the_others(method, unlabelled, tmp_path):
    tlkit.fit(method, SOURCE, unlabelled, armband(4, 1.5, seed=2)).save(tmp_path / "m.tlkit")
    model = tlkit.load(tmp_path / "m.tlkit")
    first = accuracy(model, 1.5)
    for seed, classes in enumerate([[0, 1], [4], [2, 3], [1, 4]]):
        shots = armband(8, 1.5, 10 + seed, classes)
        model = tlkit.fit(method, model, shots=shots)
        assert "agree" in model.explanation
        assert accuracy(model, 1.5) > first - 0.01
    assert accuracy(tlkit.fit(method, model, shots=shots, moved=True), 1.5) < first - 0.05


@every_variant
def test_gestures_can_be_calibrated_in_turn(method):
    early, late = armband(6, 1.5, 1, [0, 1, 4]), armband(6, 1.5, 2, [2, 3])
    model = tlkit.fit(method, tlkit.fit(method, SOURCE, shots=early), shots=late)
    at_once = tlkit.fit(method, SOURCE, shots=(np.r_[early[0], late[0]], np.r_[early[1], late[1]]))
    # Of the early shots one pooled covariance is kept. That is all that a shared precision needs.
    slack = 1e-9 if method in ("em-slgmm", "em-lvq") else 0.03
    assert np.abs(model.predict_proba(SOURCE[0]) - at_once.predict_proba(SOURCE[0])).max() < slack


@every_variant
@pytest.mark.parametrize(
    ("turned_by", "classes"), [(-1.5, ALL), (3, ALL), (0, [0, 1]), (-1, [1, 2])]
)
def test_once_the_sensor_has_moved_again_it_equals_a_fresh_fit(method, turned_by, classes):
    earlier = tlkit.fit(method, SOURCE, armband(40, 1.5, seed=1)[0], armband(8, 1.5, seed=2))
    shots = armband(4, turned_by, 3, classes)
    model, fresh = (tlkit.fit(method, source, shots=shots) for source in (earlier, SOURCE))
    assert "moved again" in model.explanation
    np.testing.assert_allclose(model.predict_proba(SOURCE[0]), fresh.predict_proba(SOURCE[0]))


def test_other_features_start_afresh_and_cannot_update():
    X, y = armband(4, 1.5, seed=2)
    frame = pd.DataFrame(X[:, :6], columns=list("abcdef"))
    earlier = tlkit.fit("em-slgmm", SOURCE, shots=(frame, y))
    assert "dropped" in tlkit.fit("em-slgmm", earlier, shots=(X, y)).explanation
    assert "agree" in tlkit.fit("em-slgmm", earlier, shots=(frame, y)).explanation
    for rows in X, frame[list("bacdef")]:
        with pytest.raises(tlkit.InputError, match="features that the model takes"):
            tlkit.fit("em-slgmm", earlier, rows)


@every_variant
def test_unlabelled_rows_alone_follow_a_slow_drift_in_bounded_memory(method, tmp_path):
    first = model = tlkit.fit(method, SOURCE, shots=armband(2, 1, seed=1))
    sizes = []
    for step, turned_by in enumerate(np.linspace(1, 2, 40)):
        model = tlkit.fit(method, model, armband(20, turned_by, seed=step)[0])
        if step % 13 == 0:
            model.save(path := tmp_path / "m.tlkit")
            model, sizes = tlkit.load(path), [*sizes, path.stat().st_size]
    assert "After a sudden move" in model.explanation
    assert accuracy(first, 2) < 0.7
    assert accuracy(model, 2) > 0.9
    assert max(sizes) < 1.05 * min(sizes)


@pytest.mark.parametrize("start", ["source model", "calibrated"])
@pytest.mark.parametrize("common", [0, 4])
def test_a_long_stream_of_one_class_does_not_spoil_the_others(start, common):
    turned_by, model = 0, tlkit.fit("source-mixture", SOURCE)
    if start == "calibrated":
        turned_by, model = 1.5, tlkit.fit("em-slgmm", model, shots=armband(5, 1.5, seed=1))
    before = accuracy(model, turned_by)
    for step in range(40):
        model = tlkit.fit("em-slgmm", model, armband(100, turned_by, step, [common])[0])
    assert accuracy(model, turned_by) > before - 0.01


def test_one_wild_row_does_not_spoil_an_update():
    model = tlkit.fit("em-slgmm", SOURCE, shots=armband(5, 1.5, seed=1))
    X = armband(20, 1.5, seed=2)[0]
    X[0, 3] = 1e6
    assert accuracy(tlkit.fit("em-slgmm", model, X), 1.5) > accuracy(model, 1.5) - 0.01


def test_an_update_needs_a_record_of_the_calibration():
    model = tlkit.fit("em-slgmm", SOURCE, shots=armband(5, 1.5, seed=1), paper=True)
    with pytest.raises(tlkit.InputError, match="Recalibrate it with shots once"):
        tlkit.fit("em-slgmm", model, SOURCE[0])


@pytest.mark.parametrize("classes", [3, 300])
def test_sigma_points_have_the_moments_of_the_rows(classes):
    rng = np.random.default_rng(0)
    y = np.arange(900) % classes
    X = rng.normal(size=(900, 5)) @ rng.normal(size=(5, 5)) * np.logspace(-3, 3, 5) + y[:, None]
    labels, shares = one_hot(y, classes), np.full(classes, 1 / classes)
    summary = Moments.empty(classes, 5).absorbing(X, labels, shares, rank=5)
    rows, memberships = summary.sigma_points(shares, weight=90)
    np.testing.assert_allclose(memberships.sum(axis=0), 90 * shares)
    np.testing.assert_allclose(class_means(rows, memberships), class_means(X, labels), atol=1e-8)
    found = np.cov(rows.T, aweights=memberships.sum(axis=1), bias=True)
    np.testing.assert_allclose(found, np.cov(X.T, bias=True))


def test_shots_that_it_gets_wrong_correct_their_class_and_spare_the_others():
    earlier = tlkit.fit("em-slgmm", SOURCE, shots=armband(8, 1.5, seed=1))
    X, y = armband(100, 1.5, seed=2, classes=[0])
    weak = 0.45 * X + 0.55 * np.log(0.2)
    model = tlkit.fit("em-slgmm", earlier, shots=(weak[:30], y[:30]), moved=False)
    assert np.mean(model.predict(weak) == 0) > np.mean(earlier.predict(weak) == 0) + 0.2
    others, truth = armband(200, 1.5, seed=3, classes=[1, 2, 3])
    assert (
        np.mean(model.predict(others) == truth) > np.mean(earlier.predict(others) == truth) - 0.01
    )


def test_shots_do_not_pile_up():
    model = tlkit.fit("em-slgmm", SOURCE, shots=armband(60, 1.5, seed=0))
    for seed in range(1, 5):
        model = tlkit.fit("em-slgmm", model, shots=armband(60, 1.5, seed))
    assert model.fitted.memory.shots.sizes.tolist() == [200] * 5


def test_the_same_shots_again_are_no_more_evidence():
    shots = armband(6, 1.5, seed=1)
    once = tlkit.fit("em-slgmm", SOURCE, shots=shots)
    twice = tlkit.fit("em-slgmm", once, shots=shots)
    np.testing.assert_allclose(twice.predict_proba(SOURCE[0]), once.predict_proba(SOURCE[0]))


def test_stand_ins_have_the_moments_of_the_shots():
    X, y = armband(2, 1.5, seed=1, classes=[0, 0, 1, 3])
    rows, labels = Moments.of_shots(X, y, 5, rank=8).stand_ins()
    assert labels.tolist() == sorted(y)
    np.testing.assert_allclose(one_hot(labels, 5).T @ rows, one_hot(y, 5).T @ X)
    np.testing.assert_allclose(rows.T @ rows, X.T @ X)


@every_variant
def test_no_row_can_be_read_back_from_a_model(method, tmp_path):
    unlabelled, shots, more = armband(20, 1.5, 1)[0], armband(5, 1.5, 2), armband(5, 1.5, 3, [0, 1])
    first = tlkit.fit(method, SOURCE, unlabelled, shots)
    for model in first, tlkit.fit(method, first, shots=more):
        assert [recovered(model, X) for X in (SOURCE[0], unlabelled, shots[0], more[0])] == [0] * 4
        with warnings.catch_warnings(action="error"):
            model.save(tmp_path / "m.tlkit")


def test_a_stray_row_of_a_class_is_not_kept():
    rows = np.r_[armband(1, 1.5, 1, [0])[0], armband(20, 1.5, 2, [1, 2, 3, 4])[0]]
    assert recovered(tlkit.fit("em-slgmm", SOURCE, rows, armband(5, 1.5, seed=3)), rows) == 0


def test_saving_tells_of_few_shots_from_an_earlier_calibration(tmp_path):
    earlier = tlkit.fit("em-slgmm", SOURCE, shots=armband(2, 1.5, seed=1))
    with pytest.warns(tlkit.RowsWarning, match="under 5 shots"):
        tlkit.fit("em-slgmm", earlier, armband(20, 1.5, seed=2)[0]).save(tmp_path / "m.tlkit")


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("shots", {"sizes": np.full(5, 1e12)}),
        ("shots", {"means": np.zeros((5, 7))}),
        ("unlabelled", {"sizes": np.zeros(4)}),
        ("plan", {"basis": np.zeros(8)}),
    ],
)
def test_a_damaged_memory_is_refused_as_it_loads(part, damage, tmp_path):
    model = tlkit.fit("em-slgmm", SOURCE, shots=armband(5, 1.5, seed=1))
    memory = model.fitted.memory
    memory = attrs.evolve(memory, **{part: attrs.evolve(getattr(memory, part), **damage)})
    attrs.evolve(model, fitted=attrs.evolve(model.fitted, memory=memory)).save(tmp_path / "m.tlkit")
    with pytest.raises(tlkit.InputError, match="damaged"):
        tlkit.load(tmp_path / "m.tlkit")


@every_variant
@pytest.mark.parametrize("use_rows", [False, True])
def test_known_shares_help_and_rule_out_no_class(method, use_rows):
    classes = [0] * 17 + [1, 2, 3]
    source, shots = armband(60, 0, 0, noise=1.5), armband(8, 1, 1, noise=1.5)
    X, y = armband(40, 1, 2, classes, noise=1.5)
    plain, told = (
        tlkit.fit(method, source, X if use_rows else None, shots, shares=shares)
        for shares in (None, dict(enumerate([0.8, 0.1, 0.05, 0.05, 0])))
    )
    assert np.mean(told.predict(X) == y) > np.mean(plain.predict(X) == y) + 0.03
    assert told.predict_proba(shots[0])[:, 4].max() > 0.01


@pytest.mark.parametrize("width", [40_000, 39_000])
def test_large_sparse_rows_are_never_made_dense(width, monkeypatch):
    def words(count, seed, width, first):
        rng, y = np.random.default_rng(seed), np.arange(count) % 3
        own = first + 10 * y[:, None] + rng.integers(10, size=(count, 8))
        cells = (
            np.arange(count).repeat(16),
            np.c_[own, rng.integers(width, size=(count, 8))].ravel(),
        )
        return scipy.sparse.csr_array((np.ones(16 * count), cells), shape=(count, width)), y

    first = 0 if width == 40_000 else 100
    source, (X, y) = words(300, 0, 40_000, 0), words(300, 1, width, first)
    monkeypatch.setattr(scipy.sparse.csr_array, "toarray", None)
    model = tlkit.fit("em-slgmm", source, X, words(15, 2, width, first), dimensions=8)
    model = tlkit.fit("em-slgmm", model, shots=words(15, 3, width, first), dimensions=8)
    assert np.mean(model.predict(X) == y) > (0.95 if width == 40_000 else 0.8)  # Chance is 1/3.
    assert model.transform(X[:2]).shape == (2, 40_000)


def test_a_matrix_too_large_for_memory_is_refused():
    def widened(X):
        return scipy.sparse.hstack([X, scipy.sparse.csr_array((len(X), 300_000))], format="csr")

    source, shots = ((widened(X), y) for X, y in (SOURCE, armband(8, 1.5, seed=1)))
    model = tlkit.fit("em-slgmm", source, shots=shots, dimensions=4)
    with pytest.raises(tlkit.InputError, match="The matrix H needs"):
        _ = model.fitted.H


def test_shots_of_some_classes_that_it_labels_well_are_only_kept():
    earlier = tlkit.fit("em-slgmm", SOURCE, shots=armband(8, 1.5, seed=1))
    model = tlkit.fit("em-slgmm", earlier, shots=armband(8, 1.5, 2, [0, 3]))
    assert np.array_equal(model.predict_proba(SOURCE[0]), earlier.predict_proba(SOURCE[0]))
    assert model.fitted.memory.shots.sizes.tolist() == [16, 8, 8, 16, 8]
