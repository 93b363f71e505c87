"""The user's own estimator as the last step."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import tlkit
from support import shell
from tlkit.testing import blobs


@pytest.mark.parametrize("method", ["coral", "sa", "tca", "jda", "combat"])
def test_it_learns_from_the_adapted_source_and_is_left_unfitted(method):
    problem, own = blobs(shift=4), KNeighborsClassifier(3)
    model = problem.fit(method, classifier=own)
    assert not hasattr(own, "classes_")
    own.fit(model.transform(problem.source[0], "source"), problem.source[1])
    expected = own.predict_proba(model.transform(problem.test[0]))
    np.testing.assert_allclose(model.predict_proba(problem.test[0]), expected)


def test_the_seed_reaches_a_step_unless_the_user_fixed_it():
    problem = blobs()

    def answers(seed, own_seed=None):
        own = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=own_seed))
        model = tlkit.fit("source-only", problem.source, classifier=own, seed=seed)
        return model.predict_proba(problem.target)

    assert np.array_equal(answers(0), answers(0))
    assert not np.array_equal(answers(0), answers(1))
    assert np.array_equal(answers(0, own_seed=7), answers(1, own_seed=7))


def test_a_pipelines_last_step_gets_the_importance_weights():
    problem, own = blobs(), make_pipeline(StandardScaler(), LogisticRegression())
    model = problem.fit("reweight", classifier=own)
    assert model.importance_weights.std() > 0.1
    own.fit(*problem.source, logisticregression__sample_weight=model.importance_weights)
    np.testing.assert_allclose(
        model.predict_proba(problem.target), own.predict_proba(problem.target)
    )


def test_a_classifier_without_weights_gets_rows_in_proportion_to_them():
    class Counting(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.counts_ = np.bincount(y)
            return self

        def predict(self, X):
            return np.zeros(len(X), int)

    y = np.arange(100) % 2
    source = tlkit.Domain(np.arange(100.0)[:, None], y, weights=np.where(y, 1.5, 0.5))
    model = tlkit.fit("source-only", source, classifier=Counting())
    assert model.fitted.estimator.counts_.tolist() == [50, 150]  # No row is dropped.


@pytest.mark.parametrize("present", [[0, 2], [1]])
def test_classes_without_shots_keep_their_columns(present):
    problem = blobs()
    X, y = (part[np.isin(problem.shots[1], present)] for part in problem.shots)
    model = tlkit.fit("target-only", problem.source, shots=(X, y), classifier=LogisticRegression())
    assert np.flatnonzero(model.predict_proba(X).sum(axis=0)).tolist() == present
    assert np.array_equal(model.predict(X), y)


@pytest.mark.parametrize("own", [LinearRegression(), SVR(kernel="linear")], ids=["joint", "each"])
def test_a_regressor_predicts_several_outputs_with_intervals_that_cover(own):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    Y = X[:, :2] + rng.normal(size=(2000, 2)) * [0.2, 1]
    low, high = tlkit.fit("source-only", (X[:300], Y[:300]), regressor=own).predict_interval(X)
    assert np.mean((low < Y) & (high > Y), axis=0) == pytest.approx([0.9, 0.9], abs=0.04)


@pytest.mark.parametrize("name", ["forest", "boosting", "svm"])
@pytest.mark.parametrize("role", ["classifier", "regressor"])
def test_a_named_estimator_is_fitted_saved_and_applied_in_the_shell(name, role, tmp_path):
    x = np.random.default_rng(0).permutation(60) / 10 + 0.05
    y = 100 * x + 0.5 if role == "regressor" else 1.0 * (x > 3)
    table, model = tmp_path / "t.csv", tmp_path / "m.tlkit"
    np.savetxt(table, np.column_stack([x, y]), "%g", ",", header="x,label", comments="")
    setting = f"source-only.{role}={name}"
    run = shell("fit", "source-only", "--source", table, "--set", setting, "--out", model)
    assert run.exit_code == 0, run.output
    assert np.corrcoef(tlkit.load(model).predict(x[:, None]).astype(float), y)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "forrest"}, "forest"),
        ({"classifier": SVC}, "takes a name or an estimator"),
        ({"classifier": SVR()}, "which is a regressor"),
        ({"regressor": "forest"}, "the labels are classes"),
        ({"classifier": KNeighborsClassifier(-1)}, "KNeighborsClassifier cannot be fitted"),
        (
            {"classifier": "forest", "registry": tlkit.Registry.discover(disable=["estimators"])},
            "forest",
        ),
    ],
)
def test_a_choice_that_cannot_work_is_refused_with_the_cause(settings, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.fit("source-only", blobs().source, **settings)
