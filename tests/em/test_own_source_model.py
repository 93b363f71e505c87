"""Recalibrating a trained model, without source rows."""

import types

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture

import tlkit
from tlkit.testing import blobs

UNITS = np.logspace(-1, 3, 6)
NAMES = np.array(["fist", "open", "rest"])
PROBLEM = blobs(shift=6, per_class=10).map_rows(lambda X: X * UNITS).map_labels(lambda y: NAMES[y])
ROWS = np.random.default_rng(0).normal(scale=3, size=(400, 6)) * UNITS


@pytest.mark.parametrize(
    "estimator",
    [
        LinearDiscriminantAnalysis(),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.6, 0.3, 0.1]),
        LinearDiscriminantAnalysis(solver="eigen"),
        QuadraticDiscriminantAnalysis(reg_param=0.01),
    ],
)
def test_discriminant_analysis_keeps_its_probabilities(estimator):
    estimator.fit(*PROBLEM.source)
    model = tlkit.fit("em-lgmm", source=estimator, shots=PROBLEM.shots)
    kept = model.fitted.source.predict_proba(ROWS)
    np.testing.assert_allclose(kept, estimator.predict_proba(ROWS), atol=1e-6)
    assert PROBLEM.accuracy(model) > 0.93
    X = PROBLEM.test[0]
    alone = tlkit.fit("em-lgmm", source=estimator, shots=PROBLEM.shots, correct=False)
    assert np.array_equal(estimator.predict(model.transform(X)), alone.predict(X))


@pytest.mark.parametrize("attribute", [None, "lambda_", "omega_", "both", "omegas_", "classwise"])
def test_lvq_models_keep_their_decisions(attribute):
    """The distances are those of sklearn-lvq 1.1.1's GLVQ, GRLVQ, GMLVQ, GRMLVQ and LGMLVQ."""
    rng, (X, y) = np.random.default_rng(0), PROBLEM.source
    relevances, matrices = np.arange(6) / UNITS**2, rng.normal(size=(9, 3, 6)) / UNITS
    scales = np.arange(1.0, 7)
    attributes, omegas = {
        None: ({}, [np.eye(6)] * 9),
        "lambda_": ({"lambda_": relevances}, [np.diag(relevances**0.5)] * 9),
        "omega_": ({"omega_": matrices[0]}, [matrices[0]] * 9),
        "both": ({"omega_": matrices[0], "lambda_": scales}, [matrices[0] @ np.diag(scales)] * 9),
        "omegas_": ({"omegas_": list(matrices)}, matrices),
        "classwise": ({"omegas_": list(matrices[:3])}, matrices[np.searchsorted(NAMES, y[:9])]),
    }[attribute]
    lvq = types.SimpleNamespace(w_=X[:9], c_w_=y[:9], **attributes)
    distances = [
        np.sum(((ROWS - w) @ o.T) ** 2, axis=1) for w, o in zip(lvq.w_, omegas, strict=True)
    ]
    model = tlkit.fit("em-local-lvq", source=lvq, shots=PROBLEM.shots)
    kept = model.classes[model.fitted.source.predict(ROWS)]
    assert np.array_equal(kept, lvq.c_w_[np.argmin(distances, axis=0)])


@pytest.mark.parametrize(
    ("source", "parameters", "message"),
    [
        (LinearDiscriminantAnalysis, {}, "fitted scikit-learn LDA"),
        (lambda: PROBLEM.fit("source-only"), {}, "holds no mixture"),
        (lambda: PROBLEM.fit("source-mixture"), {"components": 2}, "components is for training"),
    ],
)
def test_what_cannot_be_recalibrated_is_refused(source, parameters, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.fit("em-slgmm", source=source(), shots=PROBLEM.shots, **parameters)


def parameters(shared=False):
    """Four components, of which two share a class."""
    rng, (X, y) = np.random.default_rng(0), PROBLEM.source
    labels = NAMES[[2, 0, 1, 0]]
    means = np.array([X[y == name].mean(axis=0) for name in labels]) + rng.normal(size=(4, 6)) / 100
    roots = (np.eye(6) + rng.normal(size=(4, 6, 6)) / 10) / UNITS[:, None]
    precisions = roots @ roots.mT
    return {"means": means, "precisions": precisions[0] if shared else precisions, "labels": labels}


def posteriors(given, table, priors):
    covariances = np.broadcast_to(np.linalg.inv(given["precisions"]), (4, 6, 6))
    normals = map(
        scipy.stats.multivariate_normal,
        given["means"] / UNITS,
        covariances / np.outer(UNITS, UNITS),
    )
    joint = priors * np.column_stack([normal.pdf(ROWS / UNITS) for normal in normals]) @ table
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("form", ["labels", "covariances", "probabilities", "frame", "authors"])
def test_a_given_mixture_keeps_its_probabilities(form, shared):
    given, priors = parameters(shared), np.array([0.4, 0.1, 0.3, 0.2])
    table = (given["labels"][:, None] == NAMES).astype(float)
    source = given | {"priors": (10 * priors).tolist()}
    if form == "covariances":
        source["covariances"] = np.linalg.inv(source.pop("precisions"))
    elif form != "labels":
        table = 0.97 * table + 0.01
        source |= {"labels": table[:, ::-1], "classes": NAMES[::-1]}
    if form == "frame":
        frame = pd.DataFrame(source.pop("labels"), columns=source.pop("classes"))
        source["label_probabilities"] = frame
    elif form == "authors":
        precision = {"_Lambda" if shared else "_Lambdas": given["precisions"].T}
        arrays = {"_Mus": given["means"].T, "_P_Y": table.T, "_Pi": priors, "_labels": NAMES}
        source = types.SimpleNamespace(**precision, **arrays)
    model = tlkit.fit("em-lgmm", source=source, shots=PROBLEM.shots)
    found = model.fitted.source.predict_proba(ROWS)
    np.testing.assert_allclose(found, posteriors(given, table, priors), atol=1e-8)
    assert PROBLEM.accuracy(model) > 0.93


def test_a_precision_may_ignore_some_features():
    given = parameters(shared=True)
    given["precisions"] = np.diag([1, 1, 1, 1, 1, 0] / UNITS**2)
    assert PROBLEM.accuracy(tlkit.fit("em-slgmm", source=given, shots=PROBLEM.shots)) > 0.9


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_gaussian_mixtures_components_are_classes_unless_they_are_labelled(kind):
    problem = blobs(width=3, shift=6, per_class=10)
    mixture = GaussianMixture(3, covariance_type=kind, random_state=0).fit(problem.source[0])
    labels = np.array(
        [problem.source[1][mixture.predict(problem.source[0]) == k][0] for k in range(3)]
    )
    X, y = problem.shots
    plain = tlkit.fit("em-lgmm", source=mixture, shots=(X, labels.argsort()[y]))
    np.testing.assert_allclose(
        plain.fitted.source.predict_proba(X), mixture.predict_proba(X), atol=1e-9
    )
    labelled = tlkit.fit("em-lgmm", source={"mixture": mixture, "labels": labels}, shots=(X, y))
    assert np.array_equal(labelled.predict(problem.target), labels[plain.predict(problem.target)])
    assert problem.accuracy(labelled) > 0.95


@pytest.mark.parametrize("given_as", ["target", "shots"])
@pytest.mark.parametrize("gain", [1, 50])
def test_a_mixture_with_one_label_gives_an_unsupervised_map(given_as, gain):
    rng, means = np.random.default_rng(0), np.array([[0.0, 0], [6, 0], [0, 9]])
    original = means[np.arange(600) % 3] + rng.normal(size=(600, 2))
    X = gain * (original @ [[0.9, 0.3], [-0.4, 1.2]] + [2, -1])
    source = {"means": means, "precisions": np.eye(2), "labels": ["any"] * 3}
    rows = X if given_as == "target" else (X, ["any"] * 600)
    model = tlkit.fit("em-slgmm", source=source, **{given_as: rows})
    assert np.abs(model.transform(X) - original).mean() < 0.1
    assert (np.diff(model.trace["objective"]) >= 0).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"precision": 1}, "has no 'precision'"),
        ({"means": [1.0, 2]}, "components × features"),
        ({"means": np.full((4, 6), np.nan)}, "means must be finite"),
        ({"precisions": np.eye(5)}, "6 × 6 or 4 × 6 × 6, not 5 × 5"),
        ({"precisions": -np.eye(6)}, "positive semi-definite"),
        ({"precisions": np.triu(np.ones((6, 6)))}, "symmetric"),
        ({"covariances": np.eye(6)}, "either precisions or covariances"),
        ({"labels": ["a", "b"]}, "each of the 4 means"),
        ({"labels": ["a", "b", None, "a"]}, "every component needs a label"),
        ({"labels": np.ones((4, 3))}, "must sum to 1"),
        ({"labels": np.eye(3)[[0, 0, 1, 1]]}, "no component can have the label 2"),
        ({"labels": np.eye(4), "classes": "aabc"}, "4 distinct labels"),
        ({"priors": [1, -1, 1, 1]}, "priors must be 4 shares"),
    ],
)
def test_a_faulty_mixture_is_refused(change, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.fit("em-slgmm", source=parameters() | change, shots=PROBLEM.shots)
