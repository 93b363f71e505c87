import csv
import functools
import gzip
import io
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell

HERE = Path(__file__).parent
# Their estimators are another library's, so a later version of it may have to be refused.
NOT_PARTS = "skada-", "holds-neighbours", "holds-bayes"
answers = runpy.run_path(str(HERE / "write.py"))["answers"]


def models_in(folder):
    paths = sorted(HERE.glob(f"*/{folder}/*.tlkit"))
    return pytest.mark.parametrize("path", paths, ids=[f"{release_of(p)}-{p.stem}" for p in paths])


def release_of(path):
    return path.relative_to(HERE).parts[0]


@functools.cache
def pinned_answers(folder):
    return json.loads(gzip.decompress((folder / "expected.json.gz").read_bytes()))


def assert_same_answers(model, path):
    prefix, pinned = f"{path.stem}/", pinned_answers(path.parent)
    expected = {
        k.removeprefix(prefix): np.array(v) for k, v in pinned.items() if k.startswith(prefix)
    }
    found = answers(model, expected.pop("rows"))
    # Some kernels of auto have single precision.
    tolerance = 1e-5 if model.solver.name == "auto" else 1e-8
    for name, wanted in expected.items():
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found[name], wanted, tolerance, tolerance, err_msg=name)
        else:
            assert found[name].tolist() == wanted.tolist(), name


@models_in("models")
def test_a_model_gives_the_same_answers_also_once_saved_again(path, registry_of, tmp_path):
    for library in {"lightgbm", "xgboost"}.intersection(path.stem.split("-")):
        pytest.importorskip(library)
    registry = registry_of(release_of(path))
    try:
        model = tlkit.load(path, registry)
    except tlkit.InputError as error:
        if "needs the versions" in str(error) and path.stem.startswith(NOT_PARTS):
            pytest.skip(str(error))
        raise
    assert_same_answers(model, path)
    model.save(tmp_path / "again.tlkit")
    assert_same_answers(tlkit.load(tmp_path / "again.tlkit", registry), path)


@models_in("tables")
def test_a_model_fitted_on_files_reads_new_files_as_it_did(path):
    new = path.with_name(f"{path.stem.partition('-')[0]}-new.csv")
    found = csv.DictReader(io.StringIO(shell("predict", path, new, "--proba").stdout))
    expected = csv.DictReader(io.StringIO(path.with_suffix(".expected.csv").read_text("utf-8")))
    label, *probabilities = expected.fieldnames
    for row, wanted in zip(found, expected, strict=True):
        assert row[label] == wanted[label]
        for name in probabilities:
            assert float(row[name]) == pytest.approx(float(wanted[name]), abs=2e-6)


@pytest.mark.parametrize("name", ["named-mixture", "named-recalibrated"])
@pytest.mark.parametrize("tables", sorted(HERE.glob("*/tables")), ids=release_of)
def test_an_old_model_can_be_recalibrated(tables, name, tmp_path):
    out = tmp_path / "new.tlkit"
    given = "--from", tables / f"{name}.tlkit", "--shots", tables / "named-shots.csv"
    assert shell("fit", "em-slgmm", *given, "--out", out).exit_code == 0
    found = shell("predict", out, tables / "named-shots.csv").stdout.split()[1:]
    truth = [line.rpartition(",")[2] for line in given[3].read_text("utf-8").split()[1:]]
    assert np.mean(np.array(found) == truth) > 0.8


@models_in("earlier/*")
def test_an_earlier_model_gives_the_same_probabilities(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    family, model = path.parent.name, tlkit.load(path)
    rows = np.array(expected["rows"], dtype=object if family == "tables" else float)
    tolerance = 1e-5 if family == "auto" else 1e-9
    np.testing.assert_allclose(model.predict_proba(rows), expected[path.stem], atol=tolerance)


def test_an_rtl_model_keeps_its_relevance_and_outlier_scores():
    """The figures are those that 0.1.0 gives for this file."""
    fitted = tlkit.load(HERE / "0.1.0/models/rtl.tlkit").fitted
    assert fitted.relevance.round(6).tolist() == [0.265366, 0.249981, 0.270625, 0.214029]
    assert fitted.outlier_scores(3 * np.eye(2, 4)).round(6).tolist() == [0.602846, 0.738215]
