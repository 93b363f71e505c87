import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import tlkit
from tlkit.parts import Banded, Chain
from tlkit_values.filters import resampling, savitzky_golay
from tlkit_values.standards import (
    direct,
    held_out,
    offset,
    orthogonalisation,
    piecewise,
    spectral_space,
)

STANDARDISING = ["ds", "pds", "sst", "auto-values"]


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()


def test_direct_standardisation_is_principal_component_regression(lab):
    _, (old, new), X, _ = lab.problem()
    reference = make_pipeline(PCA(4), LinearRegression())
    pairs = tlkit.Pairs(old, new)
    np.testing.assert_allclose(direct(pairs, 4, False)(X), reference.fit(new, old).predict(X))
    np.testing.assert_allclose(
        direct(pairs, 4, True)(X), X + reference.fit(new, old - new).predict(X), atol=1e-10
    )


@pytest.mark.parametrize("channel", [0, 2, 40, 79])
def test_piecewise_standardisation_is_pls_on_each_window(lab, channel):
    _, (old, new), X, _ = lab.problem()
    window = slice(max(channel - 4, 0), channel + 5)
    reference = PLSRegression(2, scale=False).fit(new[:, window], old[:, channel])
    found = piecewise(tlkit.Pairs(old, new), 4, 2, False)(X)[:, channel]
    np.testing.assert_allclose(found, reference.predict(X[:, window]), atol=1e-9)


def test_spectral_space_swaps_the_loadings_and_keeps_the_rest():
    rng = np.random.default_rng(0)
    scores, ours, theirs = rng.normal(size=(9, 3)), *rng.normal(size=(2, 3, 12))
    rest = np.linalg.svd(theirs)[2][-1]
    found = spectral_space(tlkit.Pairs(scores[:8] @ ours + 1, scores[:8] @ theirs), 3)
    np.testing.assert_allclose(found(scores[8:] @ theirs + rest), scores[8:] @ ours + 1 + rest)


def test_orthogonalisation_makes_twins_equal_and_keeps_the_rest():
    rng = np.random.default_rng(0)
    old, drifts = rng.normal(size=(6, 12)), rng.normal(size=(2, 12))
    new, rest = old + rng.normal(size=(6, 2)) @ drifts, np.linalg.svd(drifts)[2][2:]
    projection = orthogonalisation(tlkit.Pairs(old, new), 2)
    np.testing.assert_allclose(projection(new), projection(old))
    np.testing.assert_allclose(projection(rest), rest, atol=1e-12)


def test_a_held_out_row_is_mapped_without_its_replicates():
    source, target = np.array([[1.0], [2], [1]]), np.array([[2.0], [7], [4]])
    np.testing.assert_allclose(held_out(offset, tlkit.Pairs(source, target)), [[-3], [5], [-1]])


def test_filters_are_exact_for_a_parabola_up_to_its_ends():
    at, centres = np.arange(30.0), np.array([0, 7.5, 29])
    height, slope, curvature = (f(at[None] ** 2)[0] for f in savitzky_golay(30, centres, 2.0))
    np.testing.assert_allclose(height, centres**2, atol=1e-8)
    np.testing.assert_allclose(slope / 2, 2 * centres, atol=1e-8)
    np.testing.assert_allclose(curvature / 4, 1)
    np.testing.assert_allclose(Chain(resampling(-at, -centres))(at[None])[0], centres, atol=1e-8)


def test_a_banded_map_is_its_matrix():
    rng = np.random.default_rng(0)
    banded = Banded(rng.integers(0, 18, 150), rng.normal(size=(150, 3)), rng.normal(size=150))
    X = rng.normal(size=(4, 20))
    expected = [
        X[:, start : start + 3] @ w for start, w in zip(banded.starts, banded.weights, strict=True)
    ]
    np.testing.assert_allclose(banded(X), np.transpose(expected) + banded.offset)
    np.testing.assert_allclose(X @ banded.matrix(20), np.transpose(expected))


@pytest.mark.parametrize("channels", [80, 50, 130])
@pytest.mark.parametrize("method", [*STANDARDISING, "epo"])
def test_pairs_carry_a_calibration_to_another_instrument(lab, method, channels):
    source, pairs, X, y = lab.problem(channels=channels)
    model = tlkit.fit(method, source, pairs=pairs)
    assert error(model, X, y) < (0.25 if method in ("pds", "epo") else 0.06)
    assert model.transform(X).shape == (200, 80)


@pytest.mark.parametrize("method", STANDARDISING)
def test_transform_gives_the_old_instruments_spectra(lab, method):
    (source, pairs, *_), samples = lab.problem(pairs=20), lab.samples(50)
    found, truth = (
        tlkit.fit(method, source, pairs=pairs).transform(lab.new(samples)),
        lab.old(samples),
    )
    gaps = found - truth
    assert np.std(gaps - gaps.mean(axis=1, keepdims=True)) < 0.02  # Each scan has its own baseline.


@pytest.mark.parametrize("method", ["ds", "pds", "sst", "epo"])
def test_pairs_serve_classes(lab, method):
    (Xs, ys), pairs, X, y = lab.problem()
    model = tlkit.fit(method, (Xs, ys[:, 0] > 1), pairs=pairs)
    assert np.mean(model.predict(X) == (y[:, 0] > 1)) > 0.85


@pytest.mark.parametrize("method", [*STANDARDISING, "epo"])
def test_tables_whose_columns_do_not_correspond(method):
    rng = np.random.default_rng(0)
    X, mixing = rng.normal(size=(300, 6)), rng.normal(size=(6, 9)) * np.logspace(-3, 3, 9)
    y = X @ np.arange(6.0)
    model = tlkit.fit(method, (X[:100], y[:100]), pairs=(X[100:130], X[100:130] @ mixing))
    assert error(model, X[200:] @ mixing, y[200:]) < 0.05


def test_a_few_pairs_undo_a_gain_and_an_offset_in_each_column():
    X = np.random.default_rng(0).normal(size=(60, 10))
    new = X * np.arange(1, 11) + 3
    model = tlkit.fit("auto-values", (X, X[:, 0]), pairs=(X[:4], new[:4]))
    np.testing.assert_allclose(model.transform(new), X)
    assert model.explanation.startswith("4 paired samples standardise the target by a gain and")


@pytest.mark.parametrize("method", STANDARDISING)
def test_pairs_serve_a_trained_model_without_its_rows(lab, method):
    source, pairs, X, y = lab.problem()
    assert error(tlkit.fit(method, tlkit.fit("source-only", source), pairs=pairs), X, y) < 0.2


def test_wavelengths_in_the_columns_names_line_up_a_shorter_range(lab):
    (Xs, ys), (old, new), X, _ = lab.problem(pairs=4)
    Xs, old, new, X = (
        pd.DataFrame(A, columns=np.arange(900, 1060, 2).astype(str)) for A in (Xs, old, new, X)
    )
    model = tlkit.fit("sst", (Xs, ys), pairs=(old, new.iloc[:, :60]), components=1)
    as_on_old = model.transform(X.iloc[:, :60])
    assert np.corrcoef(as_on_old[:, 39], X.iloc[:, 39])[0, 1] > 0.9


@pytest.mark.parametrize("copies", [1, 4])
def test_one_standard_removes_the_offset_once(lab, copies):
    source, pairs, X, y = lab.problem(pairs=1)
    pairs = tuple(rows.repeat(copies, axis=0) for rows in pairs)
    assert error(tlkit.fit("auto-values", source, pairs=pairs), X, y) < 0.3


@pytest.mark.parametrize("method", [*STANDARDISING, "epo"])
def test_intervals_allow_for_what_the_pairs_leave(lab, method):
    covered = []
    for _ in range(4):  # All rows of one draw share its map, so one draw is no average.
        source, pairs, X, y = lab.problem(pairs=25)
        low, high = tlkit.fit(method, source, pairs=pairs).predict_interval(X)
        covered.append(np.mean((low < y) & (y < high)))
    assert np.mean(covered) > 0.8
