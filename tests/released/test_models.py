import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell

HERE = Path(__file__).parent
EXPECTED = json.loads(gzip.decompress((HERE / "models" / "expected.json.gz").read_bytes()))


def models_in(folder):
    return pytest.mark.parametrize(
        "path", sorted(HERE.glob(f"{folder}/*.tlkit")), ids=lambda path: path.stem
    )


def assert_same_answers(model, name):
    prefix = f"{name}/"
    expected = {k.removeprefix(prefix): v for k, v in EXPECTED.items() if k.startswith(prefix)}
    rows = np.array(expected["rows"])
    assert model.classes.tolist() == expected["classes"]
    assert model.explanation == expected["explanation"]
    assert model.predict(rows).tolist() == expected["predict"]
    # auto's kernel had single precision.
    tolerance = 1e-5 if model.solver.name == "auto" else 1e-8
    for method in expected.keys() & {"predict_proba", "transform"}:
        found = getattr(model, method)(rows)
        np.testing.assert_allclose(found, expected[method], tolerance, tolerance, err_msg=method)
    traces = {k.removeprefix("trace/"): v for k, v in expected.items() if k.startswith("trace/")}
    assert {series: values.tolist() for series, values in model.trace.items()} == traces


@models_in("models")
def test_a_model_gives_the_same_answers_also_once_saved_again(path, old_registry, tmp_path):
    model = tlkit.load(path, old_registry)
    assert_same_answers(model, path.stem)
    model.save(tmp_path / "again.tlkit")
    assert_same_answers(tlkit.load(tmp_path / "again.tlkit", old_registry), path.stem)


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
def test_an_old_model_can_be_recalibrated(name, tmp_path):
    tables, out = HERE / "tables", tmp_path / "new.tlkit"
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
    fitted = tlkit.load(HERE / "models" / "rtl.tlkit").fitted
    assert fitted.relevance.round(6).tolist() == [0.265366, 0.249981, 0.270625, 0.214029]
    assert fitted.outlier_scores(3 * np.eye(2, 4)).round(6).tolist() == [0.602846, 0.738215]
