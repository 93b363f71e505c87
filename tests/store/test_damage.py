"""Damaged model files, under valid checksums, are refused as they load."""

import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import attrs
import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import tlkit
from estimators import THREE, fitted
from tlkit import parts

pytest.importorskip("resource")
from damage import members_of, npy, zipped

TESTS = Path(__file__).parents[1]
RELEASED = TESTS / "released/0.2.0/models"


def refuses(data, folder, cause):
    (path := folder / "damaged.tlkit").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(tlkit.InputError, match=f"damaged.*{cause}"):
            tlkit.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def saved(model, folder, **changes):
    attrs.evolve(model, **changes).save(folder / "m.tlkit")
    return (folder / "m.tlkit").read_bytes()


def with_field(data, field, change):
    """The first array that is stored under this name, changed."""
    members = members_of(data)
    key = members["tlkit-model.npy"].split(f'"{field}": {{"array": "'.encode())[1].split(b'"')[0]
    name = f"{key.decode()}.npy"
    return zipped(members | {name: npy(change(np.load(io.BytesIO(members[name]))))})


@pytest.mark.parametrize(
    ("name", "field", "change", "cause"),
    [
        ("auto-forest", "children", lambda a: a * (a < 0), "leads back"),
        ("auto-forest", "children", lambda a: a - 10**6, "outside"),
        ("auto-forest", "features", lambda a: a + 99, "outside"),
        ("auto-forest", "roots", lambda a: a.astype(float), "float64"),
        ("auto-forest", "thresholds", lambda a: a[1:], "shape"),
        ("source-only-1nn", "y", lambda a: a + 1, "outside"),
        ("coral", "matrix", lambda a: a[1:], "mismatch"),
        ("coral", "labels", lambda a: a[1:], "shape|codes"),
        ("coral", "centre", lambda a: np.zeros((10**5, 1), np.int8), "place of a vector"),
        ("coral", "offset", lambda a: np.zeros((0, 10**9)), "too few bytes"),
        ("pds", "starts", lambda a: a * 10**8, "outside"),
        ("skada-coral", "whitening", lambda a: a[1:], "mismatch"),
        ("holds-boosting", "codes", lambda a: a[1:], "other classes"),
    ],
)
def test_a_wrong_index_or_shape(name, field, change, cause, tmp_path):
    data = with_field((RELEASED / f"{name}.tlkit").read_bytes(), field, change)
    refuses(data, tmp_path, f"({cause})")


@pytest.mark.parametrize(
    ("estimator", "column", "value"),
    [
        (BaggingClassifier(n_estimators=2), "left_child", 10**6),
        (BaggingClassifier(n_estimators=2), "right_child", 0),
        (BaggingClassifier(n_estimators=2), "feature", 6),
        (BaggingClassifier(HistGradientBoostingClassifier(max_iter=1), 1), "feature_idx", -1),
        (KNeighborsClassifier(), "idx_end", 10**6),
        (SVC(kernel="poly"), None, 10**6),
    ],
)
def test_an_index_that_compiled_code_would_follow(estimator, column, value, tmp_path):
    def change(data):
        members = members_of(data.tobytes())
        for name in (name for name in members if name.endswith(".npy")):
            array = np.load(io.BytesIO(members[name]))
            if column in (array.dtype.names or ()) or (not column and array.dtype == np.int32):
                (array[column] if column else array)[0] = value
                members[name] = npy(array)
        return zipped(members)

    data = saved(fitted("three", estimator), tmp_path)
    refuses(with_field(data, "estimator", change), tmp_path, "outside")


@pytest.mark.parametrize(
    ("library", "kind", "words"),
    [
        ("lightgbm", "LGBMClassifier", b"split_feature="),
        ("xgboost", "XGBClassifier", b'"split_indices":['),
    ],
)
def test_a_boosters_index(library, kind, words, tmp_path):
    estimator = getattr(pytest.importorskip(library), kind)(n_estimators=1, n_jobs=1, verbosity=0)
    data = saved(fitted("three", estimator), tmp_path)
    refuses(
        with_field(data, "text", lambda a: a.tobytes().replace(words, words + b"99")),
        tmp_path,
        "outside",
    )


def test_a_small_file_that_unpacks_to_a_large_one(tmp_path):
    members = members_of((RELEASED / "holds-neighbours.tlkit").read_bytes())
    large = {"large.npy": npy(np.zeros(2**23, np.uint8))}
    refuses(zipped(members | large, zipfile.ZIP_DEFLATED), tmp_path, "would unpack")

    def inside(data):
        return zipped(members_of(data.tobytes()) | large, zipfile.ZIP_DEFLATED)

    refuses(with_field(zipped(members), "estimator", inside), tmp_path, "would unpack")


def test_a_part_is_written_once_but_cannot_stand_for_endless_work(tmp_path):
    model, part = THREE.fit("source-only"), parts.Clip(1.0)
    for _ in range(40):
        part = parts.Sum((part, part))
    unused = parts.Adapted((), model.fitted, source_steps=(part,))
    refuses(saved(model, tmp_path, fitted=unused), tmp_path, "stands for over")
    saved(model, tmp_path, fitted=parts.Vote(dict.fromkeys("ab", model.fitted), {"a": 1, "b": 1}))
    first, second = tlkit.load(tmp_path / "m.tlkit").fitted.members.values()
    assert first is second


def test_a_file_cannot_set_a_field_that_is_not_saved(tmp_path):
    members = members_of(saved(fitted("three", SVC()), tmp_path))
    document = json.loads(np.load(io.BytesIO(members["tlkit-model.npy"])).tobytes())
    document["parameters"]["classifier"]["fields"]["packages"] = {"list": ["json"]}
    members["tlkit-model.npy"] = npy(json.dumps(document).encode())
    refuses(zipped(members), tmp_path, "other fields")


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_random_damage_is_refused_or_harmless():
    paths = [RELEASED / f"{name}.tlkit" for name in ("auto-shots", "holds-boosting", "em-lgmm")]
    command = [sys.executable, TESTS / "damage.py", "25", *paths]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == ""
