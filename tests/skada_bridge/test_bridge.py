import inspect
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.neighbors import KNeighborsClassifier

import tlkit
from tlkit.testing import blobs
from tlkit_skada.solvers import SOLVERS

with sklearn.config_context():  # Undoes what the import does to scikit-learn's settings.
    skada = pytest.importorskip("skada")

every_solver = pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
pytestmark = pytest.mark.filterwarnings("ignore:skada-")

NEED_PYTORCH = {"MMDLSConSMapping", "TransferSubspaceLearning"}
NOT_CLASSIFIERS = {"JDOTRegressor", "PerDomain", "Shared"}
NOT_CLASSIFIERS |= {"SelectSource", "SelectTarget", "SelectSourceTarget"}
# Objects, seeds, logging, and what concerns more than two domains.
NOT_OFFERED = {"base_estimator", "weight_estimator", "domain_classifier", "metric_params", "kwargs"}
NOT_OFFERED |= {"random_state", "n_jobs", "verbose", "save_estimators", "save_indices"}
NOT_OFFERED |= {"auto_fit_new_domain"}


def in_fresh_process(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_every_shallow_classifier_is_bridged():
    public = (name for name in dir(skada) if name[0].isupper())
    estimators = {
        n for n in public if "base_estimator" in inspect.signature(getattr(skada, n)).parameters
    }
    assert {solver.factory for solver in SOLVERS} == estimators - NEED_PYTORCH - NOT_CLASSIFIERS


@every_solver
def test_parameters_and_defaults_are_skadas(solver):
    factory = getattr(skada, solver.factory)
    signature = inspect.signature(factory).parameters
    expected = {name: p.default for name, p in signature.items() if name not in NOT_OFFERED}
    if solver.factory == "OTLabelProp":
        expected["n_iter_max"] = 100_000
    problem = blobs()
    measured = solver().measured(tlkit.make_task(problem.source, problem.target))
    assert solver().arguments() == {k: None if k in measured else v for k, v in expected.items()}
    with sklearn.config_context(enable_metadata_routing=True):
        default = factory()
    last = default[-1] if hasattr(default, "steps") else default
    kinds = {"SVC": "svc", "LogisticRegression": "logistic"}
    assert solver().classifier == kinds[type(last.base_estimator).__name__]


@every_solver
def test_the_label_that_skada_masks_is_an_ordinary_one_and_nothing_is_changed(solver):
    problem = blobs(classes=2, rows=60, shift=0.3).map_labels(lambda y: 2 * y - 1)
    arrays = [*problem.source, problem.target, problem.test[0]]
    copies, config = [array.copy() for array in arrays], sklearn.get_config()
    model = problem.fit(solver(classifier="logistic", standardise=False))
    assert set(model.predict(problem.test[0])) == {-1, 1}
    assert model.predict_proba(problem.test[0]).shape == (300, 2)
    assert all(map(np.array_equal, arrays, copies))
    assert sklearn.get_config() == config


def test_it_answers_as_skada_does_with_the_same_parameters():
    problem = blobs(shift=2)
    (X, y), rows = problem.source, np.random.default_rng(0).normal(2, 3, size=(500, 6))
    with sklearn.config_context(enable_metadata_routing=True):
        direct = skada.SubspaceAlignment(KNeighborsClassifier(1), n_components=2).fit(
            np.vstack([X, problem.target]),
            np.r_[y, np.full(150, -1)],
            sample_domain=np.repeat([1, -1], 150),
        )
        expected = direct.predict(rows)
    settings = {"classifier": "1nn", "standardise": False}
    assert np.array_equal(
        problem.fit("skada-sa", n_components="2", **settings).predict(rows), expected
    )
    assert not np.array_equal(problem.fit("skada-sa", **settings).predict(rows), expected)


def test_a_class_that_gets_no_target_row_keeps_its_column():
    problem = blobs(shift=0)
    X, y = problem.test
    target = np.array([X[y == 0].mean(axis=0), X[y == 2].mean(axis=0)])
    model = tlkit.fit("skada-ot-labels", problem.source, target, classifier="logistic")
    probabilities = model.predict_proba(X[y == 2])
    assert not probabilities[:, 1].any()
    assert probabilities[:, 2].mean() > 0.6


@pytest.mark.parametrize(
    ("method", "problem", "settings", "message"),
    [
        ("skada-tca", blobs(rows=6000), {}, "slow on 12,000 rows; raise `most_rows`"),
        ("skada-dasvm", blobs(), {}, "takes two classes, not 3"),
        ("skada-monge", blobs(width=100, rows=20), {}, "more rows than features"),
        ("skada-class-ot", blobs(), {"reg_e": 1e-4}, "breaks down .* numerical errors"),
    ],
)
def test_what_skada_cannot_do_is_refused_with_the_cause(method, problem, settings, message):
    with pytest.raises(tlkit.UnsuitableTask, match=message):
        problem.fit(method, **settings)


def test_a_repeated_warning_comes_once_and_names_the_method():
    with pytest.warns(UserWarning, match="skada-class-ot: Sinkhorn did not converge") as caught:
        blobs().fit("skada-class-ot", max_inner_iter=1)
    assert len(caught) == 1


def test_listing_imports_nothing_heavy_and_the_first_fit_leaves_global_state_alone():
    printed = in_fresh_process(
        "import sys, tlkit, tlkit_skada\n"
        "print(all(solver().settings() for solver in tlkit_skada.tlkit_solvers()))\n"
        "print('skada' in sys.modules, 'numpy' in sys.modules)\n"
        "import numpy as np, sklearn\n"
        "np.random.seed(0)\n"
        "tlkit.testing.blobs().fit('skada-kliep', classifier='svc').predict(np.zeros((1, 6)))\n"
        "print(sklearn.get_config()['enable_metadata_routing'])\n"
        "print(np.random.random() == np.random.RandomState(0).random())"
    )
    assert printed == ["True", "False", "False", "False", "True"]


def test_without_skada_the_plugin_offers_nothing(monkeypatch):
    monkeypatch.setitem(sys.modules, "skada", None)
    registry = tlkit.Registry.discover()
    assert not [name for name in registry.solvers if name.startswith("skada")]
    assert not any(plugin.problems for plugin in registry.plugins if plugin.name == "skada")


@every_solver
def test_each_has_a_search_space_and_its_own_paper_and_is_saved(solver, tmp_path):
    assert 1 < len(solver().candidates()) <= 12
    assert "SKADA" not in solver.papers[0].citation
    problem = blobs(classes=2, rows=40, shift=0.3)
    model, X = problem.fit(solver(classifier="logistic")), problem.test[0]
    model.save(tmp_path / "m.tlkit")
    # The classifier is saved as tlkit's own parts, which round the last bit in their own way.
    loaded = tlkit.load(tmp_path / "m.tlkit")
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), rtol=0, atol=1e-14)


@every_solver
def test_keeping_only_the_last_classifier_changes_no_answer(solver):
    problem = blobs(classes=2, rows=40)
    whole = type("Whole", (solver,), {"maps_target": True})
    settings = {"classifier": "logistic", "standardise": False}
    found = [problem.fit(s(**settings)).predict_proba(problem.target) for s in (solver, whole)]
    np.testing.assert_allclose(*found)


def test_a_multi_source_method_sees_each_origin():
    problem = blobs(shift=0)
    X, y = problem.source
    apart = {"near": (X, y), "far": (X * 3 + 20, y)}
    pooled = tuple(map(np.concatenate, zip(*apart.values(), strict=True)))
    right = [problem.accuracy(tlkit.fit("skada-monge", s, problem.target)) for s in (apart, pooled)]
    assert right[0] > 0.97 > right[1] + 0.05


def test_a_pipeline_of_ones_own_is_cloned_fitted_and_saved(tmp_path):
    problem = blobs(shift=6)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = skada.make_da_pipeline(skada.OTMappingAdapter(), KNeighborsClassifier())
    problem.fit("skada-pipeline", pipeline=pipeline).save(tmp_path / "m.tlkit")
    assert problem.accuracy(tlkit.load(tmp_path / "m.tlkit")) > 0.9
    assert not hasattr(pipeline[-1], "base_estimator_")


def test_any_classifier_serves_unless_it_must_take_weights_and_cannot():
    assert blobs().accuracy(blobs().fit("skada-coral", classifier="forest")) > 0.9
    with pytest.raises(tlkit.InputError, match="takes sample_weight"):
        blobs().fit("skada-kmm", classifier=KNeighborsClassifier())


MEASURING = [solver for solver in SOLVERS if "scale" in solver().settings()]


@pytest.mark.parametrize("solver", MEASURING, ids=lambda solver: solver.name)
def test_defaults_follow_the_units(solver):
    problem, method = blobs(rows=60, shift=3), solver(standardise=False, classifier="svc")
    scaled = problem.map_rows(lambda X: 1024 * X)
    same = problem.fit(method).predict(problem.target) == scaled.fit(method).predict(scaled.target)
    assert same.mean() > 0.95


@pytest.mark.parametrize("solver", MEASURING, ids=lambda solver: solver.name)
def test_defaults_suit_wide_rows(solver):
    problem = blobs(rows=60, shift=0).map_rows(lambda X: np.tile(X, 100))
    assert problem.accuracy(problem.fit(solver())) > 0.85


@pytest.mark.parametrize("method", ["skada-ot-labels", "skada-jcpot"])
def test_own_rows_can_keep_the_labels_that_they_received(method):
    """On a target of one class, plain transport keeps the source's shares, and JCPOT does not."""
    problem = blobs(rows=60, shift=0)
    X, y = problem.test
    model = tlkit.fit(method, problem.source, X[y == 0][:60], own_labels=True)
    share = model.predict_proba(X[y == 0][:60]).mean(axis=0)[0]
    assert share > 2 / 3 if method == "skada-jcpot" else share == pytest.approx(1 / 3)
    assert model.predict(X[y == 0][60:]).shape == (40,)


def test_weights_that_are_all_tiny_do_not_silence_the_classifier():
    """A new column puts the target far from every source row."""
    problem = blobs(classes=2, shift=0, rows=300)
    (X, y), noise = problem.source, np.random.default_rng(0).normal(size=(300, 1))
    source, target = np.c_[X, noise], np.c_[problem.target, noise[::-1] + 12]
    for standardise in True, False:
        model = tlkit.fit("skada-gaussian", (source, y), target, standardise=standardise)
        assert (model.predict_proba(source).std() > 0.2) == standardise
