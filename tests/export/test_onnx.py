"""Exported models answer in onnxruntime as they do in tlkit."""

import json
import sys
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import tlkit
from support import EM_VARIANTS, MeanShift, shell
from tlkit import parts
from tlkit.export import to_onnx
from tlkit.preprocessing import Preprocessed, UnitRows
from tlkit.testing import blobs, slope

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

PROBLEM = blobs(shift=2, classes=4).map_labels(lambda y: np.array(["é", "b", "c", "a"])[y])
ROWS = np.vstack([PROBLEM.test[0], 30 * PROBLEM.test[0][:20], np.zeros(6)])
RELEASED = Path(__file__).parents[1] / "released/0.1.0/models"
rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def session(model=None, **options):
    if model:
        to_onnx(model, "m.onnx", **options)
    onnx.checker.check_model("m.onnx", full_check=True)
    return onnxruntime.InferenceSession("m.onnx")


def assert_same_answers(model, X):
    labels, probabilities = session(model).run(None, {"X": X})
    assert labels.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        *((name, {}) for name in [*EM_VARIANTS, "source-mixture", "source-lvq", "recentred-lda"]),
        *((name, {}) for name in ["source-only", "target-only", "pooled", "coral", "linear-ot"]),
        *((name, {}) for name in ["sa", "gfk", "tca", "jda", "meda", "reweight"]),
        ("em-slgmm", {"paper": True}),
        ("em-lgmm", {"components": 5, "per_class": False}),
        ("em-local-lvq", {"prototypes": 2}),
    ],
)
def test_classifiers(method, parameters):
    assert_same_answers(PROBLEM.fit(method, **parameters), ROWS)


@pytest.mark.parametrize("method", EM_VARIANTS)
def test_em_with_other_features_and_a_class_without_shots_also_in_single_precision(method):
    X, y = PROBLEM.shots
    model = tlkit.fit(method, PROBLEM.source, shots=(X[y != "b", :5], y[y != "b"]))
    rows = np.ascontiguousarray(ROWS[:, :5])
    assert_same_answers(model, rows)
    found = session(model, single=True).run(["probabilities"], {"X": rows[:300].astype("f4")})[0]
    np.testing.assert_allclose(found, model.predict_proba(rows[:300]), atol=1e-4)


@pytest.mark.parametrize("name", ["em-lvq-unseen", "auto-shots", "target-only-missing-class"])
def test_models_of_format_1(name):
    assert_same_answers(tlkit.load(RELEASED / f"{name}.tlkit"), np.ascontiguousarray(ROWS[:, :4]))


@pytest.mark.parametrize("labels", [[-1, 0, 7, 9], [True, False, True, False], [1.0, 2, 3, 4]])
def test_labels_keep_their_type(labels):
    assert_same_answers(blobs(classes=4).map_labels(np.array(labels).take).fit("coral"), ROWS)


def test_a_model_of_values():
    problem = slope()
    model, X = problem.fit("source-only"), problem.test[0]
    np.testing.assert_allclose(session(model).run(None, {"X": X})[0][:, 0], model.predict(X))


def forest(kind, y, **options):
    return parts.Trees.of(kind(7, random_state=0, **options).fit(PROBLEM.source[0], y))


LINEAR = parts.Affine(rng.normal(size=(6, 4)), rng.normal(size=4))
MAPS = [
    UnitRows(1),
    parts.Banded(np.array([0, 0, 1, 2, 3, 3]), rng.normal(size=(6, 3)), rng.normal(size=6)),
    parts.Clip(np.arange(6.0), -1.0),
    parts.KernelExpansion(ROWS[:9], 0.1, rng.normal(size=(9, 6))),
    parts.LowRank(rng.normal(size=(6, 2)), np.array([0.5, 0.1]), 0.3),
    parts.Scaler(np.ones(6), np.array([1, 2, 3, np.inf, 5, 6])),
    parts.SignedRoots(np.array([4, 1]), np.array([0.5, -1])),
    parts.SignedRoots(np.empty(0, int), np.empty(0)),
    parts.SparseScaler(np.arange(6)[::-1], parts.Scaler(np.ones(6), np.full(6, 2.0)), 1.5),
    parts.Sphere(),
    parts.Chain((parts.Sphere(2.0), parts.Affine(rng.normal(size=(7, 6)), np.zeros(6)))),
    parts.Sum((parts.Sphere(), parts.Clip(1.0))),
    forest(ExtraTreesRegressor, PROBLEM.source[0]),
    forest(ExtraTreesRegressor, np.ones((150, 6))),
]


@pytest.mark.parametrize("step", MAPS, ids=lambda step: type(step).__name__)
def test_maps(step):
    fitted = Preprocessed(None, parts.Chain([step]), parts.Softmax(LINEAR))
    assert_same_answers(attrs.evolve(PROBLEM.fit("source-only"), fitted=fitted), ROWS)


def test_a_vote_of_heads():
    codes = np.unique(PROBLEM.source[1], return_inverse=True)[1]
    members = {
        "trees": forest(RandomForestClassifier, codes, min_samples_leaf=2),
        "nearest": parts.NearestNeighbour(PROBLEM.source[0], codes, 4),
        "linear": parts.Softmax(LINEAR),
    }
    weights = {"trees": 0.5, "nearest": 0.2, "linear": 0.3}
    vote = parts.Vote(members, weights, np.arange(1.0, 5), preferences=np.array([9.0, 1, 1, 1]))
    assert_same_answers(attrs.evolve(PROBLEM.fit("source-only"), fitted=vote), ROWS)


def test_the_shell_exports_a_model_of_a_table_with_text_and_gaps():
    def table(X, y):
        frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).mask(rng.random((len(X), 3)) < 0.1)
        frame.insert(1, "ward", np.where(y == "b", "Süd", rng.choice(["north", "Süd", ""], len(y))))
        return frame.assign(sex=rng.choice(["f", "m"], len(y)), label=y)

    table(*PROBLEM.source).to_csv("source.csv", index=False)
    new = table(*PROBLEM.test)
    new.loc[::9, "sex"] = "x"
    shell("fit", "source-only", "--source", "source.csv", "--out", "m.tlkit")
    for _ in range(2):  # It may replace its own file.
        assert shell("export", "m.tlkit").exit_code == 0
    run = session()
    notes = run.get_modelmeta().custom_metadata_map
    inputs = {name: new[list(json.loads(notes[name]))].to_numpy() for name in ("X", "text")}
    expected = tlkit.load("m.tlkit").predict_proba(new)
    np.testing.assert_allclose(run.run(["probabilities"], inputs)[0], expected, atol=1e-9)
    assert json.loads(notes["classes"]) == ["a", "b", "c", "é"]


@attrs.frozen(eq=False)
class Contrary(parts.Softmax):
    def scores(self, X):
        return -self.function(X)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (lambda: PROBLEM.fit(MeanShift()), "mean-shift .* Centroids"),
        (lambda: PROBLEM.fit("coral", classifier=GaussianNB()), "coral .* GaussianNB"),
        (lambda: attrs.evolve(PROBLEM.fit("coral"), fitted=Contrary(LINEAR)), "Contrary"),
    ],
)
def test_anything_else_is_refused_by_name(model, name):
    with pytest.raises(tlkit.InputError, match=name):
        to_onnx(model(), "m.onnx")
    assert not list(Path().iterdir())


def test_the_shell_overwrites_no_other_file_and_names_the_missing_extra(monkeypatch):
    PROBLEM.fit("coral").save("m.tlkit")
    Path("mine.onnx").write_text("mine")
    for out in "mine.onnx", "m.tlkit":
        result = shell("export", "m.tlkit", "--out", out)
        assert (result.exit_code, "would overwrite" in result.stderr) == (2, True)
    monkeypatch.delitem(sys.modules, "tlkit.export.document", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in shell("export", "m.tlkit").stderr
