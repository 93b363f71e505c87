"""What `tlkit.fit` accepts and refuses. None of it depends on the solver."""

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tlkit
from support import MeanShift
from tlkit.testing import blobs

PROBLEM = blobs()
Xs, ys = PROBLEM.source
Xt = PROBLEM.target
NAMES = list("abcdef")


def frame(X):
    return pd.DataFrame(X, columns=NAMES, index=np.random.default_rng(0).permutation(len(X)))


def with_cell(X, value):
    X = X.astype(type(value) if isinstance(value, float) else object)
    X[3, 2] = value
    return X


def scipy_with_gap():
    return scipy.sparse.csc_matrix(with_cell(Xs, np.nan)), ys


@pytest.mark.parametrize(
    "labels",
    [["b", "a", "c"], [-1, 0, 1], [10, 700, 3], [5.0, 1.0, -2.0], ["-1", "nan", "None"]],
)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, lambda y: np.array(y)[:, None]])
def test_labels_come_back_as_given(labels, container):
    expected = tlkit.fit(MeanShift, (Xs, ys), Xt).predict(Xt)
    model = tlkit.fit(MeanShift, (Xs, container([labels[code] for code in ys])), Xt)
    assert model.predict(Xt).tolist() == [labels[code] for code in expected]
    assert model.classes.tolist() == sorted(labels)


def test_boolean_labels_stay_boolean():
    assert tlkit.fit(MeanShift, (Xs, ys == 0), Xt).predict(Xt).dtype == bool


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.int16),
        lambda X: X.astype(np.float32),
        np.asfortranarray,
        scipy.sparse.csr_matrix,
        scipy.sparse.csc_array,
        np.ndarray.tolist,
        frame,
    ],
)
def test_kinds_of_array_give_the_same_model(convert):
    S, T = np.rint(Xs * 10), np.rint(Xt * 10)
    model = tlkit.fit(MeanShift, (convert(S), ys), convert(T))
    expected = tlkit.fit(MeanShift, (S, ys), T)
    assert np.array_equal(model.fitted.means, expected.fitted.means)
    assert np.array_equal(model.predict(convert(T)), expected.predict(T))


def test_the_callers_arrays_are_neither_locked_nor_shared():
    X, y = Xs.copy(), ys.copy()
    model = tlkit.fit("source-only", (X, y), classifier="1nn")
    X[:], y[:] = 0, 0
    assert np.array_equal(model.predict(Xs), ys)


@pytest.mark.parametrize("method", ["rtl", "em-slgmm", "pooled"])
def test_columns_are_matched_by_name(method):
    def reordered(X):
        return frame(X)[NAMES[::-1]].rename(columns={"a": " A "})

    problem = attrs.evolve(PROBLEM.map_rows(reordered), source=(frame(Xs), ys))
    found = problem.fit(method).predict_proba(reordered(Xt).assign(extra="text"))
    np.testing.assert_allclose(found, PROBLEM.fit(method).predict_proba(Xt), atol=1e-9)


def test_a_missing_column_is_named():
    with pytest.raises(tlkit.InputError, match="target lacks 'c'"):
        tlkit.fit("rtl", (frame(Xs), ys), frame(Xt).rename(columns={"c": "z"}))
    with pytest.raises(tlkit.InputError, match="no column 'c'"):
        tlkit.fit("source-only", (frame(Xs), ys), Xt).predict(frame(Xt).drop(columns="c"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": (with_cell(Xs, np.nan), ys)}, "source: row 3, column 2 is nan"),
        ({"target": with_cell(Xt, np.inf)}, "target: row 3, column 2 is inf"),
        ({"target": frame(with_cell(Xt, "high"))}, "target: row 3, column 'c' is 'high'"),
        ({"target": np.ma.masked_invalid(with_cell(Xt, np.inf))}, "row 3, column 2 is nan"),
        ({"target": Xt * 1j}, "real numbers"),
        ({"target": Xt[:, 0]}, "rows × features"),
        ({"target": [[1, 2], [3]]}, "differ in length"),
        ({"target": (Xt, ys)}, "shots="),
        ({"target": None}, "needs unlabelled target rows"),
        ({"target": np.hstack([Xt, Xt]), "shots": None}, "6 features and the target 12"),
        ({"source": Xs}, r"expected \(X, y\) or a model"),
        ({"source": (Xs[:0], ys[:0])}, "no rows"),
        ({"source": (Xs, ys[1:])}, "one label for each of 150 rows"),
        ({"source": (Xs, ys * 0)}, "one class"),
        ({"source": (Xs, Xs[:, 0])}, "needs classes, but the labels are read as values"),
        ({"source": (Xs, np.arange(150))}, "Are they classes or values"),
        ({"source": (Xs, np.eye(3)[ys])}, "Only values can be several"),
        ({"source": (Xs, ys.astype(str)), "response": "values"}, "values must be numbers"),
        ({"response": "value"}, "Did you mean 'values'"),
        ({"pairs": (Xs, Xt)}, "does not use samples that were measured in both"),
        ({"source": {"a": (Xs, ys), "b": (Xs[:, :3], ys)}}, "b has other features"),
        ({"source": {"a": (Xs, ys), "b": (Xs, ys.astype(str))}}, "another kind of label"),
        ({"source": scipy_with_gap()}, "row 3, column 2 is nan"),
        ({"source": (Xs, [None, *ys[1:]])}, "row 0 has no usable label"),
        ({"source": (Xs, [*["a"] * 149, np.nan])}, "row 149 has no usable label"),
        ({"source": (Xs, ["a", *ys[1:]])}, "mix text and numbers"),
        ({"shots": PROBLEM.shots}, "does not use labelled target rows.*em-slgmm"),
        ({"shots": (Xt[:2, :3], [0, 1])}, "shots have 3 features"),
        ({"strenght": 1}, "Did you mean 'strength'"),
        ({"strength": -1}, "'strength' must be >= 0"),
        ({"seed": "a"}, "whole number"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.fit(MeanShift, **{"source": (Xs, ys), "target": Xt} | arguments)


def test_other_widths_point_to_the_methods_that_can_take_them():
    with pytest.raises(tlkit.UnsuitableTask, match=r"same features.*em-slgmm"):
        tlkit.fit("pooled", (Xs, ys), shots=(Xt[:3, :4], [0, 1, 2]))


def test_a_model_says_what_it_cannot_do():
    model = tlkit.fit(MeanShift, (Xs, ys), Xt)
    assert model.trace == {}
    with pytest.raises(tlkit.InputError, match="no probabilities"):
        model.predict_proba(Xt)
    with pytest.raises(tlkit.InputError, match="no transformation"):
        model.transform(Xt)
    with pytest.raises(tlkit.InputError, match="has 2 features"):
        model.predict(Xt[:, :2])
