"""The user's own model: it gets the user's own rows, and serves as a source without them."""

from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import tlkit
from support import shell
from tlkit.parts import Scaler, Vote


def patients(seed, offset=0.0, rows=300):
    """With gaps, two kinds of category, a code, free text and a date."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.3
    frame = pd.DataFrame(
        {
            "level": rng.normal(2 * ill + offset),
            "age": np.where(rng.random(rows) < 0.2 + 0.3 * ill, np.nan, rng.normal(60, 9, rows)),
            "ward": rng.choice(["east", "west"], rows),
            "stage": pd.Categorical(rng.choice(["II", "I"], rows), ["II", "I"]),
            "code": rng.integers(1, 6, rows),
            "note": [
                f"seen {n} {'pale' if flag else 'well'}"
                for n, flag in enumerate(rng.random(rows) < 0.3 + 0.3 * ill)
            ],
            "day": pd.date_range("2020-01-01", periods=rows),
        },
        index=rng.permutation(rows),
    )
    return frame, np.where(ill, "ill", "well")


def pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(), ["ward", "stage", "code"]),
        (SimpleImputer(add_indicator=True), ["level", "age"]),
        (CountVectorizer(vocabulary=["pale"]), "note"),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=500))


SOURCE, (TARGET, TRUTH) = patients(0), patients(1, offset=3)
OWN = pipeline().fit(*SOURCE)


@attrs.frozen(kw_only=True)
class Centring(tlkit.Solver):
    """The model on rows that are moved to the means of the stand-ins, if there are any."""

    name = "centring"
    needs = tlkit.Needs(trained=True, shots="optional", shares=True, new_classes=True)
    tasks: ClassVar[list] = []

    def fit(self, task, rng):
        self.tasks.append(task)
        model = task.pretrained.model
        if len(task.source):
            gap = task.target.X.mean(axis=0) - task.source.X.mean(axis=0)
            model = task.pretrained.after(Scaler(gap, np.ones(len(gap))))
            assert model.predict_proba(task.source.X).shape == (len(task.source), task.n_classes)
        self.tasks.append(model.predict_proba(task.target.X[::-2]))
        return Vote({"model": model}, {"model": 1.0})


@pytest.fixture
def registry():
    (registry := tlkit.Registry.discover()).add(Centring)
    return registry


def test_an_adopted_model_answers_as_it_did_for_frames_records_and_files(tmp_path):
    model, expected = tlkit.adopt(OWN, SOURCE), OWN.predict_proba(TARGET)
    TARGET.to_csv(path := tmp_path / "target.csv", index=False)
    for rows in TARGET, TARGET.iloc[:, ::-1].assign(more=1), path:
        np.testing.assert_allclose(model.predict_proba(rows), expected)
    assert model.predict(TARGET.iloc[3]) == OWN.predict(TARGET.iloc[[3]])
    assert model.unfamiliar(SOURCE[0]).mean() < 0.1


def test_adapting_changes_only_the_measurements_that_the_model_gets(tmp_path):
    model = tlkit.fit(Centring, tlkit.adopt(OWN, SOURCE), TARGET)
    task, while_fitting = Centring.tasks[-2:]
    step = model.fitted.members["model"].steps[0]
    gaps = dict(zip(task.target.columns, step.centre, strict=True))
    moved = TARGET.assign(level=TARGET.level - gaps["level"], age=TARGET.age - gaps["age"])
    assert gaps["level"] == pytest.approx(3, abs=0.3)
    TARGET.to_csv(path := tmp_path / "target.csv", index=False)
    for rows in TARGET, path:
        np.testing.assert_allclose(model.predict_proba(rows), OWN.predict_proba(moved))
    np.testing.assert_allclose(while_fitting, OWN.predict_proba(moved)[::-2])
    np.testing.assert_allclose(model.predict_proba(TARGET[5:6]), OWN.predict_proba(moved[5:6]))


def test_stand_ins_have_the_sources_shares_and_none_of_its_rows():
    tlkit.fit(Centring, tlkit.adopt(OWN, SOURCE), TARGET, shares="source")
    task = Centring.tasks[-2]
    assert task.shares[0] == pytest.approx(np.mean(SOURCE[1] == "ill"))
    assert task.pretrained.n_rows == 300
    assert not np.isin(task.source.X[:, 0], SOURCE[0].level).any()


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_a_bare_estimator_gets_its_gaps(kind, tmp_path, registry):
    X, rows = (frame[["level", "age", "stage"]] for frame in (SOURCE[0], TARGET))
    if kind == "array":
        X, rows = (frame.iloc[:, :2].to_numpy() for frame in (X, rows))
    own = HistGradientBoostingClassifier(max_iter=10).fit(X, SOURCE[1])
    for model in tlkit.fit(Centring, own, rows), tlkit.adopt(own, (X, SOURCE[1])):
        np.testing.assert_allclose(model.predict_proba(rows), own.predict_proba(rows))


def test_an_adopted_model_can_be_saved(tmp_path):
    X, y = SOURCE[0][["level", "code"]], SOURCE[1]
    own = LogisticRegression().fit(X, y)
    tlkit.adopt(own, SOURCE[0].assign(sick=y), label="sick").save(tmp_path / "m")
    model = tlkit.load(tmp_path / "m")
    np.testing.assert_allclose(model.predict_proba(TARGET), own.predict_proba(TARGET[X.columns]))
    assert model.columns == ("level", "code")
    assert model.explanation.startswith("LogisticRegression")
    with pytest.raises(tlkit.InputError, match=r"is a model\. Give it by --from"):
        tlkit.fit("auto", tmp_path / "m", TARGET)
    with pytest.raises(tlkit.UnsuitableTask, match=r"turn of a ring\.(?!.*auto)"):
        tlkit.fit("auto", own, TARGET[X.columns], ring=4)


def test_its_accuracy_is_that_on_rows_that_it_has_not_seen():
    (X, y), (later, truth) = (
        (X[["level"]], y) for X, y in (patients(n, rows=1500) for n in (2, 3))
    )
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    for rows in (X, y), (later, truth):
        held_out = tlkit.adopt(forest, rows).fitted.held_out
        assert held_out == pytest.approx(forest.score(later, truth), abs=0.05)
    assert forest.score(X, y) > 0.95 > 0.85 > held_out


def test_any_object_that_predicts_will_do_and_needs_no_probabilities():
    class Rule:
        def predict(self, frame):
            return np.where((frame.level > 1) | frame.age.isna(), "ill", "well")

    model = tlkit.adopt(Rule(), SOURCE)
    assert model.fitted.held_out is None
    assert (model.predict(TARGET) == Rule().predict(TARGET)).all()
    assert np.mean(tlkit.fit(Centring, model, TARGET).predict(TARGET) == TRUTH) > 0.65


def test_stored_answers_stand_in_for_the_model():
    source, target = (X.assign(risk=OWN.predict_proba(X)[:, 0]) for X in (SOURCE[0], TARGET))
    model = tlkit.adopt({"ill": "risk"}, (source, SOURCE[1]))
    assert "risk" not in model.columns
    guessed, told = tlkit.adopt("risk", (source, SOURCE[1])), tlkit.adopt("ill=risk", SOURCE)
    for found in model, guessed, told, tlkit.fit(Centring, model, target):
        np.testing.assert_allclose(found.predict_proba(target), OWN.predict_proba(TARGET))
    labels = tlkit.adopt("said", SOURCE).predict(TARGET.assign(said=TRUTH))
    assert (labels == TRUTH).all()
    with pytest.raises(tlkit.InputError, match="from 0 to 1"):
        model.predict(target.assign(risk=7))


def test_a_class_of_the_shots_joins_the_models():
    shots = TARGET[:5], ["new"] * 5
    model = tlkit.fit(Centring, tlkit.adopt(OWN, SOURCE), TARGET, shots)
    assert Centring.tasks[-2].new_classes.tolist() == [1]
    assert set(Centring.tasks[-2].source.y) == {0, 2}
    assert not model.predict_proba(TARGET)[:, 1].any()


def test_updates_neither_drift_nor_grow(tmp_path, registry):
    X, y = SOURCE[0][["level"]], SOURCE[1]
    first = model = tlkit.fit("source-only", (X, y))
    sizes = []
    for month in range(8):
        rows, labels = patients(10 + month, offset=month)
        shots = (rows[["level"]][:40], labels[:40]) if month % 2 else None
        tlkit.fit(Centring, model, rows[["level"]], shots).save(path := tmp_path / "m")
        model = tlkit.load(path, registry)
        sizes.append(path.stat().st_size)
    direct = tlkit.fit(Centring, first, rows[["level"]], shots)
    np.testing.assert_allclose(model.predict_proba(rows), direct.predict_proba(rows))
    assert max(sizes[4:]) < 1.1 * max(sizes[:4])


@pytest.mark.parametrize(
    ("fitted", "message"),
    [
        (LinearSVC(), "not fitted"),
        (LinearSVC, "a model that can predict"),
        (LinearSVC().fit(SOURCE[0][["level"]], SOURCE[1] == "ill"), "labelled as the model"),
        (Ridge().fit(pd.DataFrame({"other": [0, 1]}), [0, 1]), "other|numbers"),
    ],
)
def test_a_model_that_does_not_go_with_the_rows_is_refused(fitted, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.adopt(fitted, SOURCE)


def test_scikit_learn_sets_its_threshold_and_calibrates_it():
    rows = TARGET[["level", "ward"]]
    model = tlkit.fit("source-only", (SOURCE[0][rows.columns], SOURCE[1]))
    risk = model.predict_proba(rows)[:, 0]
    fixed = FixedThresholdClassifier(model, threshold=0.9, pos_label="ill").fit(rows, TRUTH)
    assert ((fixed.predict(rows) == "ill") == (risk >= 0.9)).all()
    for tool in (
        CalibratedClassifierCV(FrozenEstimator(model)),
        TunedThresholdClassifierCV(model, cv="prefit", refit=False),
    ):
        assert (
            tool.fit(rows, TRUTH).score(rows, TRUTH) > 0.75 > np.mean(model.predict(rows) == TRUTH)
        )


def test_mapie_gives_it_prediction_sets_and_intervals():
    mapie = pytest.importorskip("mapie.classification"), pytest.importorskip("mapie.regression")
    (X, y), rows = SOURCE, TARGET[["level", "ward"]]
    model = tlkit.fit("source-only", (X[rows.columns], y))
    sets = mapie[0].SplitConformalClassifier(model).conformalize(rows[:150], TRUTH[:150])
    chosen = sets.predict_set(rows[150:])[1][np.arange(150), (TRUTH[150:] == "well") * 1, 0]
    model = tlkit.fit("source-only", (X[["ward", "code"]], X.level))
    rows, level = TARGET[["ward", "code"]], TARGET.level.to_numpy()
    ranges = mapie[1].SplitConformalRegressor(model).conformalize(rows[:150], level[:150])
    low, high = ranges.predict_interval(rows[150:])[1][:, :, 0].T
    for held in chosen, (low < level[150:]) & (level[150:] < high):
        assert held.mean() == pytest.approx(0.9, abs=0.07)


def test_the_shell_describes_a_model_file(tmp_path):
    X, y = SOURCE[0][["level", "ward"]], SOURCE[1]
    tlkit.fit("source-only", (X, y), penalty=2).save(path := tmp_path / "m.tlkit")
    text = " ".join(shell("show", path).stdout.split())
    assert "source-only penalty=2.0 classes ill, well features level, ward (east, west)" in text
    assert f"300 rows; shares {np.mean(y == 'ill'):.0%}" in text


def test_rows_that_need_no_reading_are_answered_alike():
    X = SOURCE[0][["level", "code"]]
    model = tlkit.fit("source-only", (X, SOURCE[1]))
    expected = model.predict_proba(X.to_numpy())
    for rows in X, X.iloc[:, ::-1], SOURCE[0], X.to_dict("records"), X.to_numpy().tolist():
        np.testing.assert_allclose(model.predict_proba(rows), expected)
    np.testing.assert_allclose(model.predict_proba(SOURCE[0].iloc[0].to_dict()), expected[:1])


def test_a_model_whose_predict_gives_probabilities_is_a_classifier():
    class Network:
        def predict(self, frame):
            return OWN.predict_proba(frame)[:, 1]

    model = tlkit.adopt(Network(), SOURCE)
    np.testing.assert_allclose(model.predict_proba(TARGET), OWN.predict_proba(TARGET))


def test_a_model_of_arrays_takes_a_frames_columns_in_order():
    X, rows = (frame[["level", "age"]] for frame in (SOURCE[0], TARGET))
    own = HistGradientBoostingClassifier(max_iter=5).fit(X.to_numpy(), SOURCE[1])
    for model in tlkit.fit(Centring, own, rows), tlkit.adopt(own, (X, SOURCE[1])):
        np.testing.assert_allclose(model.predict_proba(rows), own.predict_proba(rows.to_numpy()))


@pytest.mark.parametrize(
    ("encoder", "is_code"), [(OneHotEncoder(), True), (SimpleImputer(), False)]
)
def test_whole_numbers_are_rescaled_unless_the_model_takes_them_for_codes(encoder, is_code):
    X, y = SOURCE[0][["code"]].to_numpy(), SOURCE[0].code > 3
    own = make_pipeline(encoder, LogisticRegression()).fit(X, y)
    model = tlkit.fit(Centring, tlkit.adopt(own, (X, y)), X[y])
    assert model.predict(X[y]).all() == is_code


def test_auto_mends_a_pipeline_at_a_new_site_by_known_shares():
    model = tlkit.fit("auto", tlkit.adopt(OWN, SOURCE), TARGET, shares={"ill": 0.3})
    assert np.mean(model.predict(TARGET) == TRUTH) > 0.8 > 0.5 > OWN.score(TARGET, TRUTH)
