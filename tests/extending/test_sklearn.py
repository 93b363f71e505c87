import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import tlkit
from support import MeanShift, recording
from tlkit.sklearn import TransferClassifier, TransferRegressor, TransferTransformer
from tlkit.testing import blobs

PROBLEM = blobs(shift=4).map_rows(lambda X: 100 * X)
X, y = PROBLEM.test


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [TransferClassifier(name) for name in ("rtl", "source-only", "source-lvq")]
    + [TransferRegressor("source-only"), TransferTransformer("coral")],
    expected_failed_checks=lambda estimator: {
        f"check_sample_weight_equivalence_on_{kind}_data": "A weight is no count of copies."
        for kind in ("dense", "sparse")
        if not (isinstance(estimator, TransferClassifier) and estimator.solver != "rtl")
    },
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_parameters_can_be_read_set_and_cloned():
    original = TransferClassifier("em-lvq")
    changed = clone(clone(original).set_params(solver__prototypes=2, random_state=3))
    assert [e.get_params()["solver__prototypes"] for e in (original, changed)] == [1, 2]
    changed.fit(*PROBLEM.source, X_shots=PROBLEM.shots[0], y_shots=PROBLEM.shots[1])
    direct = tlkit.fit("em-lvq", PROBLEM.source, shots=PROBLEM.shots, prototypes=2, seed=3)
    assert np.array_equal(changed.predict_proba(X), direct.predict_proba(X))
    with pytest.raises(ValueError, match="Did you mean 'prototypes'"):
        original.set_params(solver__prototype=2)


def test_a_search_over_a_pipeline_sends_the_target_through_every_step():
    before = sklearn.get_config()
    with sklearn.config_context(enable_metadata_routing=True):
        last = TransferClassifier(MeanShift()).set_fit_request(X_target=True)
        steps = [("scale", StandardScaler()), ("adapt", last)]
        pipeline = Pipeline(steps, transform_input=["X_target"])
        search = GridSearchCV(pipeline, {"adapt__solver__strength": [1.0, 5.0]}, cv=2)
        search.fit(*PROBLEM.source, X_target=X)
    assert search.best_params_ == {"adapt__solver__strength": 1.0}
    assert search.score(X, y) > 0.95
    assert not hasattr(search, "predict_proba")
    assert sklearn.get_config() == before


def test_dataframes_keep_their_column_names():
    frames = PROBLEM.map_rows(lambda rows: pd.DataFrame(rows, columns=list("abcdef")))
    estimator = TransferClassifier().fit(*frames.source, X_target=frames.target.iloc[:, ::-1])
    assert list(estimator.feature_names_in_) == list("abcdef")
    assert estimator.score(frames.test[0].iloc[:, ::-1], y) > 0.95


def test_a_missing_target_is_pointed_out():
    with pytest.warns(UserWarning, match="Without X_target"):
        TransferClassifier().fit(*PROBLEM.source)


SITES = [blobs(shift=0, seed=0).map_rows(lambda X, n=n: X + 9 * n).source for n in range(3)]
POOL = tuple(np.concatenate(part) for part in zip(*SITES, strict=True))
SITE = np.repeat(["a", "b", "c"], 150)


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
@pytest.mark.parametrize(("transductive", "given"), [(True, {}), (False, {"X_target": POOL[0]})])
def test_cross_validation_by_domain_adapts_to_the_held_out_one(transductive, given, scoring):
    estimator = TransferClassifier(MeanShift(), transductive=transductive)
    scores = cross_val_score(
        estimator, *POOL, groups=SITE, cv=LeaveOneGroupOut(), params=given, scoring=scoring
    )
    with pytest.warns(UserWarning, match="transductive=True"):
        unadapted = cross_val_score(
            TransferClassifier(MeanShift()), *POOL, groups=SITE, cv=LeaveOneGroupOut()
        )
    assert scores.min() > 0.95 > 0.8 > unadapted.mean()


def test_domains_and_weights_reach_the_solver():
    seen = []
    weights = np.where(SITE == "a", 2, 1)
    estimator = TransferClassifier(recording(seen)())
    estimator.fit(*POOL, X_target=X, sample_domain=SITE, sample_weight=weights).predict(X)
    [(task, _)] = seen
    assert {name: len(rows) for name, rows in task.sources.items()} == {
        "a": 300,
        "b": 150,
        "c": 150,
    }


def test_the_transformer_puts_any_estimator_after_the_adaptation():
    pipeline = Pipeline([("adapt", TransferTransformer("coral")), ("svm", SVC())])
    pipeline.fit(*PROBLEM.source, adapt__X_target=PROBLEM.target)
    assert pipeline.score(X, y) > 0.95 > 0.8 > SVC().fit(*PROBLEM.source).score(X, y)
    assert pipeline[0].set_output(transform="pandas").transform(X).shape == X.shape


def test_a_search_reaches_the_parameters_of_the_users_estimator():
    solver = tlkit.Registry.discover().solvers["coral"](classifier=SVC(C=2))
    changed = clone(TransferClassifier(solver)).set_params(solver__classifier__C=5)
    assert (changed.get_params()["solver__classifier__C"], solver.classifier.C) == (5, 2)


def test_the_regressor_is_the_model_of_values():
    values = PROBLEM.map_labels(lambda codes: np.column_stack([codes, codes**2]))
    shots = {"X_shots": values.shots[0], "y_shots": values.shots[1]}
    estimator = TransferRegressor("pooled").fit(*values.source, **shots)
    direct = tlkit.fit("pooled", values.source, shots=values.shots, response="values")
    assert np.array_equal(estimator.predict(X), direct.predict(X))
    assert np.array_equal(estimator.predict_interval(X, 0.8), direct.predict_interval(X, 0.8))


def test_frames_may_hold_text_gaps_and_the_label():
    table = pd.DataFrame({"dose": [1.0, None, 3.0] * 20, "ward": ["a", "b"] * 30})
    table["state"] = table.ward.map({"a": "ill", "b": "well"})
    estimator = TransferClassifier("source-only").fit(table, "state")
    assert estimator.score(table[["ward", "dose"]], table.state) == 1
    assert list(estimator.feature_names_in_) == ["dose", "ward"]


def test_rows_of_a_negative_domain_are_the_target_as_in_skada():
    rows, labels = np.vstack([PROBLEM.source[0], X]), np.r_[PROBLEM.source[1], np.full(len(X), -1)]
    packed = TransferClassifier(MeanShift())
    packed.fit(rows, labels, sample_domain=np.where(labels < 0, -2, 1))
    apart = TransferClassifier(MeanShift()).fit(*PROBLEM.source, X_target=X)
    assert packed.classes_.tolist() == [0, 1, 2]
    assert np.array_equal(packed.predict(X), apart.predict(X))


@pytest.mark.parametrize(
    ("solver", "classifier", "expected"),
    [("source-only", "svm", False), ("coral", LinearSVC(), False), ("coral", "lda", True)],
)
def test_probabilities_are_promised_only_if_they_will_be_there(solver, classifier, expected):
    estimator = TransferClassifier(solver).set_params(solver__classifier=classifier)
    assert hasattr(estimator, "predict_proba") == expected


def test_an_estimator_that_predicts_only_once_fitted_can_be_the_classifier():
    problem, stack = blobs(shift=0), StackingClassifier([("svm", LinearSVC())])
    assert problem.accuracy(problem.fit("source-only", classifier=stack)) > 0.9


def test_the_transformer_checks_the_names_that_it_is_given():
    problem = blobs()
    fitted = TransferTransformer().fit(*problem.source, X_target=problem.target)
    with pytest.raises(ValueError, match="input_features should have length"):
        fitted.get_feature_names_out(["a"])


def test_continuous_labels_are_refused_with_a_frame_too():
    frame = pd.DataFrame(blobs().target, columns=list("abcdef"))
    for X, y in (frame.drop(columns="a"), frame.a), (frame, "a"):
        with pytest.raises(ValueError, match="continuous"):
            TransferClassifier("source-only").fit(X, y)


def test_the_transformer_maps_rows_of_a_negative_domain_as_the_targets():
    rows, labels = np.vstack([PROBLEM.source[0], X]), np.r_[PROBLEM.source[1], np.full(len(X), -1)]
    transformer = TransferTransformer("coral")
    found = transformer.fit_transform(rows, labels, sample_domain=np.where(labels < 0, -2, 1))
    expected = transformer.transform(PROBLEM.source[0], "source"), transformer.transform(X)
    np.testing.assert_allclose(found, np.vstack(expected))


def test_the_transformer_gives_each_of_several_sources_its_own_map():
    order = np.random.default_rng(0).permutation(len(SITE))
    rows, labels, sites = POOL[0][order], POOL[1][order], SITE[order]
    transformer = TransferTransformer("combat")
    found = transformer.fit_transform(rows, labels, X_target=X, sample_domain=sites)
    for site in "abc":
        expected = transformer.model_.transform(rows[sites == site], site)
        np.testing.assert_allclose(found[sites == site], expected)
