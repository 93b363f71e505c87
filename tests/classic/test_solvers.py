"""The classic methods as users meet them. tests/plugins/test_every_solver.py has more."""

import json
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs
from tlkit_classic import tlkit_solvers

NAMES = [solver.name for solver in tlkit_solvers()]
ALIGNING = [name for name in NAMES if name != "reweight"]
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
    problem, candidates = blobs(shift=0.5, rows=60), solver().candidates()
    assert 1 < len(candidates) <= 12
    for candidate in candidates:
        model = problem.fit(candidate)
        assert problem.accuracy(model) > 0.9, candidate
        model.save(tmp_path / "m.tlkit")
        loaded, X = tlkit.load(tmp_path / "m.tlkit"), problem.test[0]
        assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("method", ALIGNING)
@pytest.mark.parametrize("scale", ["both", "none"])
@pytest.mark.parametrize("units", [0, 1e-30, 1e6])
def test_other_scalings_stay_finite_on_wide_rows_of_low_rank(method, scale, units):
    problem = blobs(width=3, rows=210).map_rows(lambda X: np.pad(X * units, [(0, 0), (0, 200)]))
    assert np.isfinite(problem.fit(method, scale=scale).predict_proba(problem.test[0])).all()


@pytest.mark.parametrize("method", ALIGNING)
def test_a_method_that_assumes_equal_class_shares_says_so(method):
    assert "equal class shares" in " ".join(shell("show", method).output.split())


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
