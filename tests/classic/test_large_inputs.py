"""Sparse and float32 rows, at sizes where they are not widened."""

import functools
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.naive_bayes import MultinomialNB

import tlkit
from tlkit.numerics import Scaler
from tlkit.parts import SparseScaler
from tlkit.testing import blobs


@functools.cache
def documents(seed, rows=400, width=2**18):
    """Hashed counts of common words, of words that tell the class, and of each domain's own."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 3
    words = rng.integers(40, size=(rows, 30)) + np.repeat([0, 100, 1000 * (seed + 1)], 10)
    words[:, 10:20] += 100 * y[:, None]
    cells = np.arange(rows).repeat(30), words.ravel() * 7919 % width
    return scipy.sparse.csr_array((np.ones(words.size), cells), shape=(rows, width)), y


def peak_bytes(job):
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        *((name, {}) for name in ("source-only", "pooled", "target-only", "reweight")),
        *((name, {}) for name in ("coral", "sa", "gfk", "tca", "spl")),
        *(("source-only", {"classifier": own}) for own in ("1nn", "lda", MultinomialNB())),
        ("reweight", {"method": "kmm"}),
    ],
)
def test_sparse_rows_stay_sparse(method, settings, tmp_path):
    X, y = documents(1)
    shots = (X[:24], y[:24]) if method in ("pooled", "target-only") else None
    model = tlkit.fit(method, documents(0), X, shots, **settings)
    found, peak = peak_bytes(
        lambda: tlkit.fit(method, documents(0), X, shots, **settings).predict(X)
    )
    assert np.mean(found == y) > 0.9
    assert peak < 8 * np.prod(X.shape) / 10
    model.save(tmp_path / "m.tlkit")
    assert np.array_equal(tlkit.load(tmp_path / "m.tlkit").predict(X[:3].toarray()), found[:3])


def test_scaling_sparse_rows_differs_from_scaling_dense_ones_by_an_offset():
    X = scipy.sparse.random_array((50, 8), density=0.3, format="csr", rng=0)
    scaler = Scaler.fit(X.toarray())
    np.testing.assert_allclose(Scaler.fit(X).scale, scaler.scale)
    found = SparseScaler(np.arange(8), scaler, 1.0)(X).toarray()
    np.testing.assert_allclose(
        np.ptp(found - scaler.clipped(X.toarray(), 1.0), axis=0), 0, atol=1e-12
    )


@pytest.mark.parametrize("method", ["source-only", "reweight", "coral", "gfk", "combat"])
def test_large_float32_rows_give_the_same_answers_in_less_memory(method):
    problem = blobs(width=130, rows=33_000).map_rows(np.float32)
    wide = problem.map_rows(np.float64)
    (model, peak), (expected, wide_peak) = (
        peak_bytes(lambda p=p: p.fit(method)) for p in (problem, wide)
    )
    assert peak < 0.75 * wide_peak
    X = problem.test[0]
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=0.02)


def test_predicting_imports_no_library_that_only_fitting_needs(tmp_path):
    for method in "source-only", "coral", "sa", "tca", "meda", "spl", "combat", "tradaboost":
        blobs(rows=300).fit(method).save(tmp_path / f"{method}.tlkit")
    code = (
        "import pathlib, sys, numpy, tlkit\n"
        "for path in pathlib.Path().glob('*.tlkit'):\n"
        "    tlkit.load(path).predict(numpy.ones((9000, 6)))\n"
        "print({'sklearn', 'scipy.linalg', 'scipy.optimize', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"


def test_common_words_do_not_crowd_rarer_telling_ones_out_of_the_axes():
    rng, y = np.random.default_rng(0), np.arange(600) % 2

    def counts():
        common, telling = rng.integers(200, size=(600, 40)), rng.integers(200, 500, size=(600, 12))
        words = np.c_[common, telling + 300 * y[:, None]]
        cells = np.arange(600).repeat(52), words.ravel()
        return scipy.sparse.csr_array((np.ones(words.size), cells), shape=(600, 2**14))

    source, target = counts(), counts()
    assert np.mean(tlkit.fit("tca", (source, y), target).predict(target) == y) > 0.95
