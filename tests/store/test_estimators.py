"""Models that hold other libraries' estimators."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import tlkit
from estimators import AS_PARTS, AS_THEY_ARE, ROWS, THREE, answers, fitted
from tlkit.parts import conversion
from tlkit.store.estimators import Written, to_bytes

RELEASED = Path(__file__).parents[1] / "released/0.2.0/models"


def saved_and_loaded(model, folder):
    model.save(path := folder / "m.tlkit")
    loaded = tlkit.load(path)
    np.testing.assert_allclose(answers(loaded), answers(model), atol=1e-9)
    with np.load(path) as archive:
        return loaded, json.loads(archive["tlkit-model"].tobytes())["libraries"]


@pytest.mark.parametrize("name", AS_PARTS)
def test_a_common_estimator_is_saved_as_parts_and_exported(name, tmp_path):
    loaded, libraries = saved_and_loaded(model := fitted(*AS_PARTS[name]), tmp_path)
    assert libraries == {}
    runtime = pytest.importorskip("onnxruntime")
    for one in model, loaded:
        tlkit.export.to_onnx(one, path := tmp_path / "m.onnx")
        found = np.column_stack(runtime.InferenceSession(path).run(None, {"X": ROWS}))
        np.testing.assert_allclose(found, answers(model), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in AS_THEY_ARE if not name.endswith("two")])
def test_any_other_records_its_version(name, tmp_path):
    loaded, libraries = saved_and_loaded(fitted(*AS_THEY_ARE[name]), tmp_path)
    assert libraries["sklearn"] == sklearn.__version__
    assert saved_and_loaded(loaded, tmp_path)[1] == libraries


def test_old_and_new_files_predict_without_scikit_learn(tmp_path):
    fitted("three", RandomForestClassifier(3)).save(tmp_path / "new.tlkit")
    kinds = "forest", "boosting", "gradient-boosting", "svm", "pipeline"
    paths = [tmp_path / "new.tlkit", *(p for k in kinds for p in RELEASED.glob(f"holds-{k}*"))]
    code = (
        "import sys, tlkit; sys.modules['sklearn'] = None\n"
        "for model in map(tlkit.load, sys.argv[1:]): model.predict([[0.] * model.n_features])"
    )
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_a_loaded_models_solver_fits_again(tmp_path):
    model = fitted("three", RandomForestClassifier(3))
    solver = saved_and_loaded(model, tmp_path)[0].solver
    assert repr(solver.classifier) == "RandomForestClassifier(n_estimators=3)"
    np.testing.assert_array_equal(answers(THREE.fit(solver)), answers(model))


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
        RandomForestClassifier(5, random_state=0),
        HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3),
    ],
)
def test_parts_take_gaps_and_frames_as_the_estimator_did(estimator):
    rows = pd.DataFrame(np.where(ROWS % 1 < 0.2, np.nan, ROWS)).add_prefix("f")
    estimator.fit(rows[:200], np.array(["a", "b", "c"], object)[THREE.test[1][:200]])
    parts = conversion.converted(estimator)
    np.testing.assert_allclose(parts.predict_proba(rows), estimator.predict_proba(rows))
    assert parts.predict(rows).tolist() == estimator.predict(rows).tolist()
    assert parts.feature_names_in_.tolist() == list(rows)


@pytest.mark.parametrize("first", [None, StandardScaler(with_mean=False)])
def test_parts_take_sparse_rows(first):
    rows = scipy.sparse.csr_array(ROWS * (ROWS > 4))
    estimator = make_pipeline(first, LogisticRegression()).fit(rows, THREE.test[1])
    found = conversion.converted(estimator).predict_proba(rows)
    np.testing.assert_allclose(found, estimator.predict_proba(rows))


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OneHotEncoder(handle_unknown="ignore", drop="first"),
        OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-2, encoded_missing_value=7
        ),
        make_pipeline(
            SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
        ),
    ],
)
def test_parts_encode_text_as_the_pipeline_did(encoder):
    y, towns = THREE.test[1], np.array(["Hull", "York", np.nan, "Leeds"], object)
    table = pd.DataFrame(np.where(ROWS > 6, np.nan, ROWS)[:, :2], columns=["a", "dropped"])
    table = table.assign(town=towns[y], ward=y % 2, kept=ROWS[:, 2])
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    branches = (numbers, ["a"]), (encoder, ["town", "ward"]), ("drop", ["dropped"])
    columns = make_column_transformer(*branches, remainder="passthrough")
    estimator = make_pipeline(columns, LogisticRegression()).fit(table, y)
    new = pd.concat([table.assign(town=towns[np.arange(len(y)) % 4])] * 30)
    for form in estimator, Written(to_bytes(estimator, ())).plain:
        parts = conversion.converted(form)
        assert not parts.transformers
        np.testing.assert_allclose(parts.predict_proba(new), estimator.predict_proba(new))


def test_a_wrong_conversion_is_noticed_and_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "_maps", lambda transformer: [])
    model = fitted("three", make_pipeline(StandardScaler(), LogisticRegression()))
    assert "sklearn" in saved_and_loaded(model, tmp_path)[1]


@pytest.mark.parametrize("on", ["three", "two", "values", "a vote"])
@pytest.mark.parametrize(("library", "prefix"), [("lightgbm", "LGBM"), ("xgboost", "XGB")])
def test_boosting_libraries_need_no_plugin(library, prefix, on, tmp_path, monkeypatch):
    kind = prefix + ("Regressor" if on == "values" else "Classifier")
    quiet = {"verbose": -1, "min_child_samples": 3} if library == "lightgbm" else {}
    estimator = getattr(pytest.importorskip(library), kind)(n_estimators=4, n_jobs=1, **quiet)
    if on == "a vote":
        model = fitted("three", VotingClassifier([("one", estimator)], voting="soft"))
        assert library in saved_and_loaded(model, tmp_path)[1]
        return
    model = fitted(on, make_pipeline(SimpleImputer(), estimator))
    assert list(saved_and_loaded(model, tmp_path)[1]) == [library]
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(tlkit.InputError, match=f"pip install {library}=="):
        tlkit.load(tmp_path / "m.tlkit")


@pytest.mark.parametrize("change", [None, lambda self, X: self.renamed_, lambda self, X: X[:, :3]])
def test_under_another_version_it_answers_as_before_or_names_its_own(change, tmp_path, monkeypatch):
    (model := fitted("three", GaussianNB())).save(path := tmp_path / "m.tlkit")
    expected, version = answers(model), sklearn.__version__
    monkeypatch.setattr(sklearn, "__version__", "9.0")
    if change is None:
        np.testing.assert_array_equal(answers(tlkit.load(path)), expected)
        return
    monkeypatch.setattr(GaussianNB, "_joint_log_likelihood", change)
    with pytest.raises(tlkit.InputError, match=f"pip install scikit-learn=={version}"):
        tlkit.load(path)


def test_an_old_file_whose_estimator_now_fails_names_its_version(monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "9.0")
    assert tlkit.load(RELEASED / "holds-neighbours.tlkit")
    monkeypatch.setattr("sklearn.neighbors.KNeighborsClassifier.kneighbors", lambda s, *_: s.gone)
    with pytest.raises(tlkit.InputError, match=r"pip install scikit-learn==1\.9\.1"):
        tlkit.load(RELEASED / "holds-neighbours.tlkit")


@pytest.mark.skipif("TLKIT_OLDEST" not in os.environ, reason=".ci/run saves these models")
def test_what_the_oldest_versions_saved_opens_or_names_them():
    paths = sorted(Path(os.environ["TLKIT_OLDEST"]).glob("*.tlkit"))
    assert {path.stem for path in paths} > set(AS_PARTS)
    refusals = {}
    for path in paths:
        rows, expected = np.split(np.load(path.with_suffix(".npy")), [ROWS.shape[1]], axis=1)
        try:
            found = answers(tlkit.load(path), rows)
        except tlkit.InputError as error:
            refusals[path.stem] = str(error)
        else:
            np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=path.stem)
    assert refusals.keys().isdisjoint([*AS_PARTS, "auto"])
    assert all("pip install scikit-learn==" in message for message in refusals.values())


def test_an_adopted_pipeline_or_booster_saves_and_loads(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = THREE.test
    table = pd.DataFrame(X).add_prefix("x").assign(town=np.array(["Hull", "York"])[y % 2])
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder=SimpleImputer())
    boosting = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    coded = table.astype({"town": "category"})
    for theirs, rows in [
        (make_pipeline(columns, LogisticRegression()).fit(table, y), table),
        (boosting.fit(coded, y), coded),
        (boosting.booster_, coded),
    ]:
        (model := tlkit.adopt(theirs, (rows, y))).save(path := tmp_path / "m.tlkit")
        np.testing.assert_allclose(answers(tlkit.load(path), rows), answers(model, rows))
        assert b"schema.json" not in path.read_bytes()
