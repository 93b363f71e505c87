import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from scipy.spatial.distance import cdist

import tlkit
from support import SOLVERS, shell
from tlkit.adapt.familiarity import Familiarity


def rows(count, width=12, seed=0, offset=0.0):
    """Two classes near a plane, so that most of each column's range is empty."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    plane = np.random.default_rng(99).normal(size=(2, width))
    hidden = rng.normal(size=(count, 2)) + 3 * y[:, None]
    return hidden @ plane + 0.2 * rng.normal(size=(count, width)) + offset, y


def junk_like(X):
    return np.random.default_rng(5).uniform(X.min(axis=0), X.max(axis=0), X.shape)


def familiarity(source, target=None, shots=None):
    return Familiarity.of(tlkit.make_task(source, target, shots))


@pytest.mark.parametrize("method", ["auto", "coral", *SOLVERS])
def test_every_model_keeps_real_rows_and_flags_junk(method, tmp_path):
    needs = tlkit.Registry.discover().resolve(method).needs
    shots = rows(20, seed=2, offset=1) if needs.shots == "required" else None
    model = tlkit.fit(method, rows(120), rows(120, seed=1, offset=1)[0], shots)
    later = rows(300, seed=3, offset=1)[0]
    assert model.unfamiliar(later).mean() < 0.05 < 0.95 < model.unfamiliar(junk_like(later)).mean()
    model.save(tmp_path / "model")
    both = np.r_[later, junk_like(later)]
    assert (tlkit.load(tmp_path / "model").unfamiliar(both) == model.unfamiliar(both)).all()


@pytest.mark.parametrize("width", [12, 300])
def test_units_a_wild_row_and_the_batch_do_not_matter(width):
    X, y = rows(400, width)
    later, units = rows(200, width, seed=1)[0], np.logspace(-6, 6, width)
    both = np.r_[later, junk_like(later)]
    plain = familiarity((X, y)).unfamiliar(both)
    assert plain[:200].mean() < 0.05 < 0.95 < plain[200:].mean()
    X[7] = 1e12
    spoilt = familiarity((X * units, y))
    assert np.mean(spoilt.unfamiliar(both * units) == plain) > 0.97
    alone = [spoilt.unfamiliar(row[None] * units)[0] for row in both[::20]]
    assert alone == spoilt.unfamiliar(both * units)[::20].tolist()


def test_sparse_rows_stay_sparse():
    def documents(words, seed):
        chosen = np.random.default_rng(seed).integers(words, size=(200, 30)) * 13
        where = np.repeat(np.arange(200), 30), chosen.ravel()
        return scipy.sparse.csr_array((np.ones(6000), where), shape=(200, 2**18))

    found = familiarity((documents(20, 0), np.arange(200) % 2))
    assert found.unfamiliar(documents(20, 1)).mean() < 0.05
    assert found.unfamiliar(documents(20_000, 1)).mean() > 0.95
    assert not found.unfamiliar(documents(20, 1)[:3].toarray()).any()
    assert len(pickle.dumps(found)) < 50_000


def test_it_is_small_and_holds_no_row():
    X, y = rows(5000, 40)
    shots = rows(2, 40, seed=1, offset=9)
    found = familiarity((X, y), shots=shots)
    assert len(pickle.dumps(found)) < 100_000
    sketch, regions = (found.to_stored()[part] for part in ("sketch", "regions"))
    for region in regions:
        gaps = np.abs(sketch(np.r_[X, shots[0]])[:, None] - region.centres).max(axis=2)
        assert gaps.min() > 0.01


def test_one_wild_column_among_many_makes_a_row_unfamiliar():
    X, y = np.random.default_rng(0).normal(size=(900, 500)), np.arange(600) % 2
    found, later = familiarity((X[:600], y)), X[600:]
    assert found.unfamiliar(later).mean() < 0.06
    assert found.unfamiliar(later + 14 * (np.arange(500) == 3)).all()


def test_a_new_topic_is_flagged_as_often_as_by_the_nearest_source_row():
    def embeddings(topics, seed):
        rng = np.random.default_rng(seed)
        directions = np.random.default_rng(9).normal(size=(40, 200))[topics]
        X = rng.dirichlet(np.full(len(directions), 0.1), 600) @ directions
        return tlkit.numerics.unit_rows(X + 0.9 * rng.normal(size=X.shape))

    source, later, new = map(embeddings, [range(20), range(20), range(40)], range(3))
    usual, far = (cdist(X, source).min(axis=1) for X in (later, new))
    found = familiarity((source, np.arange(600) % 2))
    assert found.unfamiliar(later).mean() < 0.05
    assert found.unfamiliar(new).mean() >= np.mean(far > np.quantile(usual, 0.98)) > 0.1


def test_stand_in_rows_have_the_sources_columns_and_classes():
    X, y = rows(6000)
    X[:, 0], X[:, 1], y[:2], y[2:30] = np.exp(X[:, 0] / 3), X[:, 1] > 1, 2, 3
    summary = familiarity((X, y)).source
    drawn = summary.draw(3000, np.random.default_rng(0))
    assert summary.n_rows == 6000
    np.testing.assert_allclose(summary.shares, np.bincount(y) / 6000, atol=1e-3)
    assert set(drawn.y) == {0, 1, 2, 3}
    assert set(drawn.X[:, 1]) == {0, 1}
    assert scipy.stats.ks_2samp(drawn.X, X).statistic.max() < 0.04
    assert cdist(drawn.X, X).min() > 0.05
    taught = tlkit.fit("source-only", (drawn.X, drawn.y)).predict(X)
    assert np.mean(taught == y) > np.mean(tlkit.fit("source-only", (X, y)).predict(X) == y) - 0.01


def test_stand_in_rows_keep_the_relation_to_values():
    X = np.random.default_rng(0).normal(size=(500, 6))
    drawn = familiarity((X, X[:, :2] * [1, 100])).source.draw(2000, np.random.default_rng(0))
    assert np.corrcoef(drawn.X[:, 1], drawn.y[:, 1])[0, 1] > 0.95
    np.testing.assert_allclose(drawn.y.std(axis=0), [1, 100], rtol=0.1)


def test_recalibrating_adds_the_new_rows_and_keeps_the_old(tmp_path):
    tlkit.fit("em-slgmm", rows(200), shots=rows(30, seed=1, offset=4)).save(tmp_path / "model")
    first = tlkit.load(tmp_path / "model")
    second = tlkit.fit("em-slgmm", first, shots=rows(30, seed=2, offset=-4))
    old, new = rows(200, seed=3, offset=4)[0], rows(200, seed=3, offset=-4)[0]
    assert first.unfamiliar(new).all()
    assert second.unfamiliar(np.r_[old, new]).mean() < 0.05


def test_it_knows_its_shots_in_any_form():
    shots = rows(30, seed=1)
    found = familiarity(rows(50), shots=shots)
    assert found.were_shots(shots[0]).all()
    assert found.were_shots(scipy.sparse.csr_array(shots[0])).all()
    assert found.were_shots(rows(200, seed=2)[0]).mean() < 0.02


def test_predict_marks_junk_and_says_when_most_of_a_file_is(tmp_path):
    X, y = rows(200)
    tlkit.fit("source-only", (X, y)).save(tmp_path / "model")
    for name, table in {"real": X, "junk": junk_like(X)}.items():
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",")
        result = shell("predict", tmp_path / "model", tmp_path / f"{name}.csv", "--unfamiliar")
        flagged = result.stdout.lower().count("true") / len(X)
        assert flagged > 0.95 if name == "junk" else flagged < 0.05
        assert ("like nothing" in result.stderr) == (name == "junk")


def test_emg_windows_are_kept_and_junk_is_flagged(benchmark_data):
    dataset = tlkit.Registry.discover().datasets[benchmark_data("emg-shift")](subjects=[7])
    before, after = dataset.load().domains.values()
    first, early = after.groups == "trial_1/0", after.groups < "trial_3"
    model = tlkit.fit("em-slgmm", before, after.X[early], (after.X[first], after.y[first]))
    assert model.unfamiliar(after.X[~early]).mean() < 0.05
    assert model.unfamiliar(junk_like(after.X)).mean() > 0.95
