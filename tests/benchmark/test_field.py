"""The field benchmark's measures and recipes. Those that need its files skip without them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import DATA

RAW = DATA / "field" / "raw"
PENGUINS = "allisonhorst/palmerpenguins/inst/extdata/penguins.csv"
needs_files = pytest.mark.skipif(not RAW.is_dir(), reason="needs $TLKIT_DATA/field/raw")


@pytest.fixture
def field(monkeypatch, tmp_path):
    """The package, with an empty cache and an empty data folder."""
    pytest.importorskip("pandas")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("TLKIT_DATA", str(tmp_path / "data"))
    import field

    return field


@pytest.fixture
def penguins(tmp_path):
    copy = tmp_path / "data/field/raw" / PENGUINS
    copy.parent.mkdir(parents=True)
    return shutil.copyfile(RAW / PENGUINS, copy)


def test_a_collection_counts_once_however_many_tasks_it_has(field):
    y, sure = np.array([0, 0, 0, 1]), np.eye(2)
    right, majority = sure[y], sure[[0, 0, 0, 0]]
    better, worse = field.gains(right, majority, y), field.gains(majority, right, y)
    assert better == {"gain": 25, "balanced gain": 50, "Brier": 0, "reference Brier": 0.5}
    summary = field.summarise_gains([("a", better)] * 3 + [("b", worse)]).summary
    assert (summary["gain"], summary["% losing 10"], summary["worst collection"]) == (0, 25, -25)


def test_a_tone_lands_in_its_band(field):
    from field.recipes.signals import vibration_features

    features = vibration_features(np.sin(2 * np.pi * 88 / 1024 * np.arange(2500)))
    assert features[:, :32].argmax(axis=1).tolist() == [5, 5]
    np.testing.assert_allclose(features[0, 32:], [0.5**0.5, -1.5, 0, 2**0.5], atol=1e-9)


def test_an_unknown_collection_is_named(field):
    with pytest.raises(ValueError, match="no collection called pengiuns"):
        list(field.class_tasks(["pengiuns"]))


@needs_files
def test_a_collection_is_built_once_from_its_pinned_file(field, penguins):
    tasks = list(field.class_tasks(["penguins-sex"]))
    assert sorted({len(task.ys) for task in tasks}) == [68, 119, 146]
    penguins.unlink()
    assert [task.name for task in field.class_tasks(["penguins-sex"])] == [t.name for t in tasks]


@needs_files
def test_a_changed_file_is_refused(field, penguins):
    penguins.write_bytes(penguins.read_bytes()[:-100])
    with pytest.raises(tlkit.InputError, match="wrong checksum"):
        list(field.class_tasks(["penguins-sex"]))


@needs_files
def test_no_test_sample_has_its_twin_in_the_source(field, monkeypatch):
    monkeypatch.setenv("TLKIT_DATA", str(DATA))
    ((_, instruments),) = field.collections("values", ["corn"])
    sample_of = {
        row.tobytes(): sample
        for domain in instruments.values()
        for row, sample in zip(domain["X"].astype(float), domain["sample"], strict=True)
    }
    for task in field.value_tasks(["corn"]):
        source, pool, test = ([sample_of[row.tobytes()] for row in X] for X, _ in task[2:])
        assert source == pool
        assert sorted(source + test) == list(range(80))
