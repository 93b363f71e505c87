"""The classic methods as users meet them. tests/plugins/test_every_solver.py has more."""

import json
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell
from tlkit.parts import Scaler
from tlkit.testing import blobs
from tlkit_classic import tlkit_solvers
from tlkit_classic.combat import Harmonised
from tlkit_classic.spl import MeansAndClusters
from tlkit_classic.weighting import Ballot
from tlkit_values.with_shots import WeightedMedians

NAMES = [solver.name for solver in tlkit_solvers()]
ALIGNING = [name for name in NAMES if name not in ("reweight", "tradaboost")]
SCALING = [name for name in ALIGNING if name != "combat"]
STUDY = Path(__file__).parents[2] / "studies" / "published-surf.toml"


@pytest.mark.parametrize("method", ALIGNING)
@pytest.mark.parametrize("width", [2, 6, 200])
def test_a_shift_that_breaks_the_source_classifier_is_learned(method, width):
    problem = blobs(width=width, shift=8, seed=1, rows=300)
    assert problem.accuracy(problem.fit("source-only")) < 0.8
    assert problem.accuracy(problem.fit(method)) > 0.85


@pytest.mark.parametrize("method", ["discriminator", "kmm"])
def test_reweighting_fits_the_part_of_a_curved_boundary_that_the_target_covers(method):
    rng = np.random.default_rng(0)
    source = rng.normal(size=(2000, 2))
    target = rng.normal(size=(1000, 2)) * [0.4, 1] + [1, 0]
    y, truth = (X[:, 1] > X[:, 0] ** 2 - 1 for X in (source, target))
    plain = tlkit.fit("source-only", (source, y)).predict(target)
    weighted = tlkit.fit("reweight", (source, y), target, method=method).predict(target)
    assert np.mean(weighted == truth) > np.mean(plain == truth) + 0.03


@pytest.mark.parametrize("method", ["coral", "linear-ot"])
def test_columns_that_only_vary_in_the_target_do_not_decide(method):
    problem, rng = blobs(rows=600, shift=0), np.random.default_rng(0)
    source = np.pad(problem.source[0], [(0, 0), (0, 40)]), problem.source[1]
    target = np.hstack([problem.test[0], rng.normal(size=(300, 40))])
    assert np.mean(tlkit.fit(method, source, target).predict(target) == problem.test[1]) > 0.97


def test_reweighting_refuses_a_classifier_that_ignores_weights():
    with pytest.raises(tlkit.InputError, match="classifier '1nn'"):
        blobs().fit("reweight", classifier="1nn")


@pytest.mark.parametrize("solver", tlkit_solvers(), ids=NAMES)
def test_every_setting_that_tuning_tries_learns_and_is_saved(solver, tmp_path):
    problem, candidates = blobs(shift=0.5, rows=60), solver().candidates(fixed=["regressor"])
    assert 1 < len(candidates) <= 12
    for candidate in candidates:
        model = problem.fit(candidate)
        assert problem.accuracy(model) > 0.9, candidate
        model.save(tmp_path / "m.tlkit")
        loaded, X = tlkit.load(tmp_path / "m.tlkit"), problem.test[0]
        assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("method", SCALING)
@pytest.mark.parametrize("scale", ["both", "none"])
@pytest.mark.parametrize("units", [0, 1e-30, 1e6])
def test_other_scalings_stay_finite_on_wide_rows_of_low_rank(method, scale, units):
    problem = blobs(width=3, rows=210).map_rows(lambda X: np.pad(X * units, [(0, 0), (0, 200)]))
    assert np.isfinite(problem.fit(method, scale=scale).predict_proba(problem.test[0])).all()


@pytest.mark.parametrize("method", ALIGNING)
def test_a_method_that_assumes_equal_class_shares_says_so(method):
    assert "the source's class shares" in " ".join(shell("show", method).output.split())


@pytest.mark.parametrize("method", ["tca", "jda", "meda"])
def test_a_rare_class_survives_sampling_the_rows(method):
    problem = blobs(rows=900)
    X, y = np.vstack([problem.source[0], np.full(6, 9.0)]), np.r_[problem.source[1], 3]
    model = tlkit.fit(method, (X, y), problem.target, rows=100)
    assert problem.accuracy(model) > 0.95
    assert model.predict_proba(X)[-1, 3] > 0.01


@pytest.mark.parametrize("method", ["jda", "meda"])
def test_rounds_stop_once_no_pseudo_label_changes(method):
    changes = blobs().fit(method, rounds=50).trace["label_changes"]
    assert changes[-1] == 0
    assert changes[:-1].all()


def test_a_kernel_too_large_for_memory_is_refused():
    problem = blobs(width=2, rows=500_000)
    with pytest.raises(tlkit.InputError, match="Lower the parameter `landmarks`"):
        problem.fit("tca", landmarks=10**6, rows=10**6)


@pytest.mark.parametrize("method", [*ALIGNING, "reweight"])
@pytest.mark.parametrize("where", [np.s_[0], np.s_[0, 0], np.s_[:5]], ids=["row", "cell", "rows"])
def test_wild_values_in_either_domain_do_not_spoil_the_fit(method, where):
    problem = blobs(rows=240)
    source, target = problem.source[0].copy(), problem.target.copy()
    source[where], target[where] = 9999, -999
    model = tlkit.fit(method, (source, problem.source[1]), target)
    assert problem.accuracy(model) > problem.accuracy(problem.fit(method)) - 0.03


@pytest.mark.parametrize("method", [*ALIGNING, "reweight"])
@pytest.mark.parametrize("rows", [[0], [0, 3, 6], [1] * 40], ids=["one", "three", "copies"])
def test_too_few_target_rows_leave_the_source_model_and_say_so(method, rows):
    problem = blobs(shift=0)
    model = tlkit.fit(method, problem.source, problem.target[rows])
    assert problem.accuracy(model) > 0.97
    assert "too few distinct rows" in model.explanation.lower()


@pytest.mark.parametrize("method", ALIGNING)
def test_transform_brings_both_domains_together(method):
    problem = blobs(shift=8, seed=1, rows=300)
    model = problem.fit(method)
    source = model.transform(problem.source[0], domain="source")
    np.testing.assert_allclose(source, model.fitted.adapted_source, atol=1e-6)
    gap = np.linalg.norm(source.mean(axis=0) - model.transform(problem.target).mean(axis=0))
    assert gap < 0.2 * np.sqrt(source.var(axis=0).sum())


@pytest.mark.parametrize("method", ["coral", "linear-ot", "sa", "gfk", "tca", "combat"])
def test_several_values_are_predicted_across_an_offset_and_intervals_cover(method):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(2, 600, 4)), rng.normal(size=(4, 2))
    Y = X @ slopes + rng.normal(size=(2, 600, 2)) / 2
    model = tlkit.fit(method, (X[0], Y[0]), X[1] + 5)
    assert np.sqrt(np.mean((model.predict(X[1] + 5) - Y[1]) ** 2)) < 0.7
    low, high = tlkit.fit(method, (X[0], Y[0]), X[1]).predict_interval(X[1], 0.9)
    assert 0.85 < np.mean((low < Y[1]) & (Y[1] < high)) < 0.95


@pytest.mark.parametrize("method", ["source-only", "coral", "sa", "combat", "reweight"])
def test_a_wild_row_in_each_domain_does_not_spoil_a_regression(method):
    X = np.random.default_rng(0).normal(size=(3, 200, 4))
    y = X.sum(axis=2)
    X[:2, 0] = -999
    assert np.std(tlkit.fit(method, (X[0], y[0]), X[1]).predict(X[2]) - y[2]) < 0.4


@pytest.mark.parametrize("settings", [{}, {"method": "kmm"}])
def test_reweighting_fits_the_part_of_a_curve_that_the_target_covers(settings):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2000, 1)), rng.normal(1, 0.4, size=(500, 1))
    labelled = source, source[:, 0] ** 2
    plain = tlkit.fit("source-only", labelled)
    weighted = tlkit.fit("reweight", labelled, target, effective=0.2, **settings)
    errors = [np.abs(m.predict(target) - target[:, 0] ** 2).mean() for m in (plain, weighted)]
    assert errors[1] < 0.8 * errors[0]
    assert weighted.importance_weights.mean() == pytest.approx(1)
    assert np.corrcoef(weighted.importance_weights, abs(source[:, 0] - 1))[0, 1] < -0.5


@pytest.mark.parametrize("width", [1, 10])
def test_reweighting_by_default_helps_a_target_that_lies_inside_the_source(width):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2, 1000, width))
    target[:, 0] = 0.5 + 0.3 * target[:, 0]
    turn = np.linalg.qr(rng.normal(size=(width, width)))[0]
    labelled, X = (source @ turn, source[:, 0] ** 2), target @ turn
    models = tlkit.fit("source-only", labelled), tlkit.fit("reweight", labelled, X)
    plain, weighted = (np.abs(m.predict(X) - target[:, 0] ** 2).mean() for m in models)
    assert weighted < 0.6 * plain


@pytest.mark.parametrize("classifier", ["logistic", "svm"])
def test_tradaboost_fades_the_source_rows_that_follow_another_rule(classifier):
    gains = []
    for X in np.random.default_rng(0).normal(size=(4, 1420, 4)):  # One draw gains 0.03 to 0.2.
        truth, misleading = X[:, 0] > 0, np.arange(400) < 200
        source = X[:400], np.where(misleading, X[:400, 1] > 0, truth[:400])
        shots = X[400:420], truth[400:420]
        model = tlkit.fit("tradaboost", source, shots=shots, classifier=classifier)
        plain = tlkit.fit("source-only", source, classifier=classifier)
        right = [np.mean(m.predict(X[420:]) == truth[420:]) for m in (model, plain)]
        gains.append(right[0] - right[1])
    assert np.mean(gains) > 0.05
    wrong = source[1] != truth[:400]
    assert model.importance_weights[wrong].mean() < model.importance_weights[~wrong].mean() / 2


def test_combat_harmonises_three_sites_as_neurocombat_does():
    """The file holds neuroCombat 0.2.12's answer, with its defaults, for three random batches."""
    saved = json.loads((Path(__file__).parent / "neurocombat-0.2.12.json").read_text())
    a, b, target = map(np.array, saved["batches"])
    sources = {name: (X, np.arange(len(X)) % 2) for name, X in {"a": a, "b": b}.items()}
    model = tlkit.fit("combat", sources, target)
    found = [model.transform(a, "a"), model.transform(b, "b"), model.transform(target)]
    np.testing.assert_allclose(np.vstack(found), saved["harmonised"], atol=1e-4)


def test_sa_stores_no_large_source_to_search():
    problem = blobs(rows=5100)
    model = problem.fit("sa")
    assert np.array_equal(
        model.predict_proba(problem.test[0]),
        problem.fit("sa", classifier="logistic").predict_proba(problem.test[0]),
    )


def test_the_study_reproduces_the_published_table(benchmark_data):
    benchmark_data("office-caltech-surf")
    result = shell("compare", "--config", STUDY, "--jobs", 1, "--format", "json")
    found = {
        s["method"]: 100 * s["scores"]["accuracy"] for s in json.loads(result.stdout)["summary"]
    }
    for method, published in {"source-only": 31.37, "tca": 43.61, "jda": 46.31}.items():
        assert found[method] == pytest.approx(published, abs=0.2)
    for method, published in {"gfk": 42.95, "coral": 48.8, "meda": 52.7}.items():
        assert found[method] > published - 1.5


@pytest.mark.parametrize("method", ["coral", "combat", "reweight"])
def test_intervals_widen_with_the_shift(method):
    rng = np.random.default_rng(0)
    X, target = rng.normal(size=(2, 400, 3))
    source = X, X[:, 0] + rng.normal(size=400) / 4
    near, far = (
        np.ptp(tlkit.fit(method, source, rows).predict_interval(rows[:1]))
        for rows in (target, target + 1)
    )
    assert near == pytest.approx(2 * 1.645 / 4, rel=0.15)
    assert far > 2 * near


def test_tradaboost_keeps_what_the_source_knows_of_many_classes():
    rng, y = np.random.default_rng(0), np.arange(600) % 60
    source, shots, X = rng.normal(size=(60, 10))[y] + 0.8 * rng.normal(size=(3, 600, 10))
    boosted = tlkit.fit("tradaboost", (source, y), shots=(shots[:240], y[:240]))
    plain = tlkit.fit("source-only", (source, y))
    assert np.mean(boosted.predict(X) == y) > np.mean(plain.predict(X) == y) - 0.12


@pytest.mark.parametrize("method", ["coral", "combat", "tca", "meda", "reweight"])
def test_known_shares_keep_a_label_shift_from_being_undone(method):
    rng = np.random.default_rng(0)
    ys, y = (rng.random(400) < share for share in (0.5, 0.1))
    Xs, X = (rng.normal(size=(400, 4)) + np.outer(labels, [1.5, 1, 0, 0]) for labels in (ys, y))
    told = tlkit.fit(method, (Xs, ys), X, shares={True: 0.1})
    right = [np.mean(m.predict(X) == y) for m in (told, tlkit.fit(method, (Xs, ys), X))]
    assert right[0] > max(0.89, right[1] + 0.02)


@pytest.mark.parametrize(
    "damaged",
    [
        Harmonised((Scaler.times([1, 1]),), None, source_maps={"a": Scaler.times([1, 1, 1])}),
        MeansAndClusters(np.eye(3), np.eye(3)[:1]),
        Ballot(None, 2**40),
        WeightedMedians(((None, None),), (np.ones(3),)),
    ],
)
def test_a_part_of_the_wrong_shape_does_not_load(damaged):
    with pytest.raises(ValueError, match=r"shape|number|ind"):
        damaged.check_stored()
