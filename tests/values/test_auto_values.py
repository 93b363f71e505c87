import warnings

import numpy as np
import pytest
from scipy.sparse import csr_array, hstack, random_array
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import tlkit
from recovery import recovered
from tlkit_values import auto, members


def curved(rows, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 5))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] / 2 + rng.normal(0, noise, rows)


def fit(*rows, **given):
    return tlkit.fit("auto-values", *rows, **given)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_a_curved_table_gets_a_curved_model_and_source_intervals():
    X, y = curved(400, 1)
    model = fit(curved(150), X)
    low, high = model.predict_interval(X)
    assert error(model, X, y) < 0.13
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.06)
    assert "led by a Gaussian process" in model.explanation
    assert "intervals describe the source" in model.explanation


@pytest.mark.parametrize(
    ("gain", "offset"), [(1, 0), (1, 2), (1.8, 0), (1, 273), (1000, 0), (-1, 0)]
)
def test_ten_shots_mend_any_gain_and_offset(gain, offset):
    X, y = curved(200, 1)
    y = gain * y + offset
    assert error(fit(curved(150), X, (X[:10], y[:10])), X, y) < 0.17 * abs(gain)


def test_one_mistyped_shot_does_little_harm():
    X, y = curved(200, 1)
    labels = y[:15] + 1 + 6 * (np.arange(15) == 3)
    assert error(fit(curved(150), X, (X[:15], labels)), X, y + 1) < 0.25


def test_many_shots_outweigh_a_source_that_misleads():
    X, y = curved(400, 1)
    model = fit(curved(100), shots=(X[:200, ::-1], y[:200]))
    assert error(model, X[200:, ::-1], y[200:]) < 0.15


def test_shots_pick_the_source_that_fits_and_say_so():
    (X, y), (Xb, yb) = curved(200, 1), curved(150, 2)
    model = fit({"near": curved(150), "far": (Xb[:, ::-1], yb)}, X, (X[:10], y[:10]))
    assert error(model, X, y) < 0.2
    assert "led by a model of the source near" in model.explanation


def test_intervals_from_twenty_shots_cover_their_level():
    source, covered = curved(60, noise=0.3), []
    for seed in range(1, 13):
        X, y = curved(220, seed, noise=0.6)
        low, high = fit(source, shots=(X[:20], y[:20] + 1), regressor="ridge").predict_interval(X)
        covered.append(np.mean((low < y + 1) & (y + 1 < high)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_new_values_on_the_same_instrument_are_not_taken_for_an_offset(lab):
    old, new = lab.samples(60), lab.samples(100) + np.array([0, 0.3, 0, 0, 0])
    X = lab.old(new)
    assert error(fit((lab.old(old), old[:, 1]), X), X, new[:, 1]) < 0.01


def test_an_instruments_offset_is_removed_without_labels(lab):
    old, new = lab.samples(60), lab.samples(100)
    source = lab.old(old), old[:, 1] + lab.rng.normal(0, 0.03, 60)
    X = lab.old(new) + lab.rng.normal(0, 0.4, 80)
    model = fit(source, X)
    assert error(model, X, new[:, 1]) < 0.6 * error(fit(source), X, new[:, 1])
    assert "likeliest bias" in model.explanation


def test_shots_and_pairs_work_together_for_several_outputs(lab):
    source, pairs, X, y = lab.problem(pairs=6)
    y = y + np.array([0.5, -0.2])  # The new laboratory's reference differs too.
    assert error(fit(source, X, (X[:5], y[:5]), pairs=pairs), X, y) < 0.02


def test_other_columns_need_shots_or_pairs():
    X, y = curved(200, 1)
    with pytest.raises(tlkit.UnsuitableTask, match="or pairs, because the source has 5"):
        fit(curved(50), X[:, :3])
    model = fit(curved(50), shots=(X[:100, :3], y[:100]))
    assert error(model, X[100:, :3], y[100:]) < 0.15
    assert "describe the source" not in model.explanation


def test_the_users_regressor_is_the_one_source_model():
    source, (X, _), own = curved(80), curved(9, 1), KNeighborsRegressor(3)
    np.testing.assert_allclose(fit(source, regressor=own).predict(X), own.fit(*source).predict(X))


def test_repeated_rows_of_a_group_do_not_narrow_the_intervals():
    (Xs, ys), (X, y), rows = curved(50, noise=0.5), curved(400, 1, noise=0.5), np.arange(200) % 50
    low, high = fit(tlkit.Domain(Xs[rows], ys[rows], groups=rows), X).predict_interval(X)
    assert np.mean((low < y) & (y < high)) > 0.8


def test_rows_without_weight_are_ignored():
    (Xs, ys), (X, y), weights = curved(200), curved(100, 1), np.arange(200) % 2
    assert error(fit(tlkit.Domain(Xs, ys + 9 * (1 - weights), weights=weights), X), X, y) < 0.15


def test_rows_beyond_the_sample_still_count(monkeypatch):
    monkeypatch.setattr(auto, "_SOURCE_ROWS", 30)
    X = np.random.default_rng(0).normal(size=(700, 40))
    y = X.sum(axis=1)
    model = fit((X[:600], y[:600]))
    assert error(model, X[600:], y[600:]) < 0.01
    assert "a linear model of all rows (100%)" in model.explanation


def test_large_sparse_rows_are_corrected_as_they_are():
    rng = np.random.default_rng(0)
    signal = rng.random((1200, 5))
    X = hstack([csr_array(signal), random_array((1200, 40_000), density=1e-4, rng=rng)], "csr")
    y = signal.sum(axis=1)
    model = fit((X[:600], y[:600]), X[600:], (X[600:610], y[600:610] + 2))
    assert error(model, X[600:], y[600:] + 2) < 0.1


def test_a_wild_value_in_the_source_does_not_cost_its_column():
    (Xs, ys), (X, y) = curved(150), curved(200, 1)
    Xs[0, 0] = -9999
    assert error(fit((Xs, ys), X), X, y) < 0.2


@pytest.mark.parametrize("trained", [False, True])
def test_replicates_of_one_shot_move_only_the_offset(trained):
    source, (X, y) = curved(150), curved(200, 1)
    shots = X[[0] * 7], y[0] + 2 + np.linspace(-0.1, 0.1, 7)
    assert error(fit(fit(source) if trained else source, shots=shots), X, y + 2) < 0.7


def test_a_long_tail_that_the_values_follow_is_kept():
    X = np.random.default_rng(0).lognormal(0, 0.5, (600, 3))
    X[[0, 300], 0] = 200, 150
    y = X @ [1, 2, -1] + np.random.default_rng(1).normal(0, 0.5, 600)
    assert error(fit((X[:300], y[:300]), X[300:]), X[300:], y[300:]) < 0.7


@pytest.mark.parametrize("shots", [0, 12, 50])
@pytest.mark.parametrize("kind", ["table", "spectra", "trained"])
def test_a_model_file_gives_no_row_away(kind, shots, lab, tmp_path):
    source, pairs, X, y = (curved(150), None, *curved(90, 1))
    if kind == "spectra":
        source, pairs, X, y = lab.problem()
    given = fit(source) if kind == "trained" and shots else source
    model = fit(given, X[shots:], (X[:shots], y[:shots]) if shots else None, pairs=pairs)
    with warnings.catch_warnings(action="error"):
        model.save(tmp_path / "model.tlkit")
    for rows in source[0], X[shots:], *[X[:shots]] * (shots > 0), *(pairs or ()):
        assert recovered(model, rows) == 0


def test_landmarks_are_means_of_five_rows_or_more():
    shares = members.landmarks(np.eye(333), np.random.default_rng(0))[: 333 // 5]
    assert np.count_nonzero(shares, axis=1).min() == 5
    assert (np.count_nonzero(shares, axis=0) == 1).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_an_adopted_regressor_stays_as_it_is_and_gains_intervals_until_shots_come(tmp_path):
    source, (X, y) = curved(300), curved(300, 1)
    own = KNeighborsRegressor(3).fit(*source)
    model = tlkit.fit("auto", adopted := tlkit.adopt(own, source), X)
    np.testing.assert_allclose(model.predict(X), own.predict(X), atol=1e-9)
    low, high = model.predict_interval(X)
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.07)
    assert "stays as it is" in model.explanation
    tlkit.fit("auto", adopted, X, (X[:10], y[:10] + 3)).save(tmp_path / "model.tlkit")
    assert error(tlkit.load(tmp_path / "model.tlkit"), X, y + 3) < 1.15 * error(own, X, y)


@pytest.mark.parametrize("paired", [False, True])
def test_an_adopted_calibration_is_freed_of_another_instruments_offset(lab, paired):
    old, new, offset = lab.samples(60), lab.samples(100), lab.rng.normal(0, 0.4, 80)
    source, X = (lab.old(old), old[:, 1] + lab.rng.normal(0, 0.03, 60)), lab.old(new) + offset
    own, pairs = Ridge(1e-3).fit(*source), (source[0][:5], lab.old(old[:5]) + offset)
    model = tlkit.fit("auto", tlkit.adopt(own, source), X, pairs=pairs if paired else None)
    assert error(model, X, new[:, 1]) < 0.6 * error(own, X, new[:, 1])


@pytest.mark.parametrize("rows", [1, 9, 1499, 1790, 4000])
def test_any_number_of_rows_gives_at_most_300_landmarks(rows):
    assert len(members.landmarks(curved(rows)[0], np.random.default_rng(0))) == min(rows, 300)


def test_an_instruments_gain_is_undone_in_part_without_labels(lab):
    old, new = lab.samples(60), lab.samples(100)
    source = lab.old(old), old[:, 1] + lab.rng.normal(0, 0.03, 60)
    X = 1.5 * lab.old(new) + lab.rng.normal(0, 0.05, (100, 80))
    model = fit(source, X)
    assert model.predict(X).std() < 0.95 * fit(source).predict(X).std()
    assert "spread is multiplied by 0." in model.explanation


def test_noisy_spectra_do_not_understate_a_shift_of_the_values(lab):
    old, new = lab.samples(300), lab.samples(300) + np.array([0, 0.2, 0, 0, 0])
    Xs, X = (lab.old(true + lab.rng.normal(0, 0.15, true.shape)) for true in (old, new))
    plain, told = (fit((Xs, old[:, 1]), rows).predict(X).mean() for rows in (None, X))
    assert abs(told - new[:, 1].mean()) < 0.6 * abs(plain - new[:, 1].mean())
