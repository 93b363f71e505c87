"""Channels on a ring that may have turned."""

import numpy as np
import pandas as pd
import pytest

import tlkit
from support import EM_VARIANTS
from tlkit.adapt.rings import find_turn
from tlkit.export import to_onnx


def band(per_class, turned_by=0.0, seed=0, classes=range(5), n=8, way=1, wearer=0):
    """Two features at n electrodes. A gesture works two muscles, whose places are the wearer's."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(classes, per_class))
    muscles = np.array([[0, 1.2], [1.4, 2.1], [2.6, 5.2], [3.9, 3.3], [5.1, 1.9]])
    muscles += (wearer > 0) * np.random.default_rng(wearer).normal(0, 0.5, (5, 2))
    angles = way * (np.arange(n) - turned_by) * 2 * np.pi / n
    power = np.exp(2 * np.cos(angles - muscles[y, :, None])).transpose(0, 2, 1) @ [1, 0.5]
    power *= rng.lognormal(0, 0.25, power.shape) * rng.uniform(0.8, 1.2, (len(y), 1))
    return np.hstack([np.log(power), 100 * np.sqrt(power)]), y


SOURCE = band(40)


def turn(X, source=SOURCE, n=8):
    return find_turn(tlkit.make_task(source, X), n)


def accuracy(model, **how):
    X, y = band(60, seed=99, **how)
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize(
    ("n", "turned_by", "way", "said"),
    [
        (8, 1, 1, "has turned by 45°: what was at channel i is now at i + 1."),
        (8, -1.3, 1, "has turned by -60°: what was at channel i is now at i - 1.33."),
        (8, 4, 1, "180°"),
        (8, 2, -1, "other way round, and has turned by 90°: what was at channel i is now at 2 - i"),
        (5, 2, 1, "144°"),
        (16, 3, 1, "68°"),
    ],
)
def test_the_turn_is_found_and_undone(n, turned_by, way, said):
    source, (X, y) = band(40, n=n), band(40, turned_by, seed=1, n=n, way=way)
    found = turn(X, source, n)
    assert said in found.explanation
    np.testing.assert_allclose(found.map.matrix @ found.map.matrix.T, np.eye(2 * n), atol=1e-12)
    assert np.mean(tlkit.fit("source-mixture", source).predict(found.map(X)) == y) > 0.95


@pytest.mark.parametrize("seed", range(1, 6))
def test_nothing_else_is_taken_for_a_turn(seed):
    X = band(40, seed=seed)[0]
    gains = np.tile(np.random.default_rng(seed).lognormal(0, 0.2, 8), 2)
    others = band(40, seed=seed, wearer=seed)[0], band(40, seed=seed, classes=[seed - 1])[0]
    for rows in X, X[:5], 3 * X + 1, X * gains, np.zeros_like(X), *others:
        assert turn(rows) is None


def test_a_turn_is_found_despite_other_shares_another_gain_and_a_wild_row():
    X = 2 * band(10, 3, seed=1, classes=[0] * 10 + [1, 2, 3])[0]
    X[0, 3] = 1e9
    assert "135°" in turn(X).explanation


@pytest.mark.parametrize("name", ["{f}_{c}", "ch{c} {f}", "{f}2_ch{c}_x3", "{c}.{f}"])
def test_names_say_which_columns_are_on_the_ring(name):
    def frame(X):
        names = [name.format(f=f, c=c) for f in ("log", "rms") for c in range(1, 13)]
        table = pd.DataFrame(X, columns=names).assign(tilt=np.arange(len(X)) % 2)
        return table[sorted(table)]

    (Xs, ys), X = band(40, n=12), band(40, 2, seed=1, n=12)[0]
    back = np.roll(X.reshape(-1, 2, 12), -2, axis=2).reshape(X.shape)
    found = turn(frame(X), (frame(Xs), ys), 12)
    np.testing.assert_allclose(found.map(frame(X).to_numpy()), frame(back), atol=1e-9)


def test_columns_that_fit_no_ring_are_refused():
    with pytest.raises(tlkit.InputError, match="7 columns for each feature, but there are 16"):
        tlkit.fit("em-slgmm", SOURCE, SOURCE[0], ring=7)
    with pytest.raises(tlkit.InputError, match="same features"):
        tlkit.fit("em-slgmm", SOURCE, shots=(SOURCE[0][:, :8], SOURCE[1]), ring=8)


@pytest.mark.parametrize("method", EM_VARIANTS)
@pytest.mark.parametrize("labelled", [None, [0, 2, 3]])
def test_em_needs_no_shots_or_one_of_a_few_gestures(method, labelled, tmp_path):
    tlkit.fit("source-lvq" if "lvq" in method else "source-mixture", SOURCE).save(tmp_path / "m")
    X, y = band(1 if labelled else 30, 2.5, seed=1, classes=labelled or range(5))
    given = {"shots": (X, y)} if labelled else {"target": X}
    model = tlkit.fit(method, tlkit.load(tmp_path / "m"), ring=8, **given)
    assert "The ring has turned" in model.explanation
    assert accuracy(model, turned_by=2.5) > 0.95
    np.testing.assert_allclose(model.transform(X), X @ model.fitted.H.T + model.fitted.intercept)


def test_a_calibration_is_kept_until_the_ring_turns_again():
    model = tlkit.fit("em-slgmm", SOURCE, shots=band(8, 2, seed=1))
    for seed, (turned_by, moved) in enumerate([(2, False), (-1, True), (-1, False), (0, True)]):
        model = tlkit.fit("em-slgmm", model, band(30, turned_by, 2 + seed)[0], ring=8)
        assert ("moved again" in model.explanation) == moved
        assert accuracy(model, turned_by=turned_by) > 0.95


def test_auto_undoes_a_turn_and_is_unchanged_without_one():
    model = tlkit.fit("auto", SOURCE, band(30, 3, seed=1)[0], ring=8)
    assert "135°" in model.explanation
    assert accuracy(model, turned_by=3) > 0.95
    X = band(30, seed=1)[0]
    plain, told = (tlkit.fit("auto", SOURCE, X, ring=n).predict_proba(X) for n in (None, 8))
    assert np.array_equal(plain, told)


@pytest.mark.parametrize("method", ["em-slgmm", "auto"])
def test_a_turned_model_exports(method, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    X = band(30, 1.5, seed=1)[0]
    model = tlkit.fit(method, SOURCE, X, ring=8, shares="equal")
    to_onnx(model, tmp_path / "m.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": X})[1]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-5)
