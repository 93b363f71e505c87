import json

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tlkit
from support import SOLVERS, Centroids, MeanShift
from tlkit.store.archive import read_archive, write_archive
from tlkit.testing import blobs

PROBLEM = blobs(shift=3).map_labels(lambda y: np.array(["é", "=1+1", "c"])[y])
REGISTRY = tlkit.Registry.discover()
REGISTRY.add(MeanShift)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.tlkit"
    PROBLEM.fit("em-slgmm").save(path)
    return path


@pytest.mark.parametrize(
    ("method", "parameters"),
    [
        *((name, {}) for name in [*SOLVERS, "source-mixture", "source-lvq"]),
        ("rtl", {"plain": True}),
        ("source-only", {"classifier": "1nn"}),
    ],
)
def test_every_solver_predicts_identically_after_a_round_trip(tmp_path, method, parameters):
    model, X = PROBLEM.fit(method, **parameters), PROBLEM.test[0]
    model.save(tmp_path / "m.tlkit")
    loaded = tlkit.load(tmp_path / "m.tlkit")
    assert loaded.solver == model.solver
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_equal(loaded.trace, model.trace)


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
leaves |= arrays.arrays(
    st.sampled_from(["f8", "f4", "i2", "?", "U3"]), arrays.array_shapes(min_side=0)
)
trees = st.recursive(
    leaves,
    lambda items: (
        st.lists(items, max_size=3)
        | st.tuples(items, items)
        | st.dictionaries(st.sampled_from(["class", "array", "float", 1]), items)
    ),
    max_leaves=6,
)


@given(trees)
def test_a_strangers_model_is_saved_with_no_further_code(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("tree") / "m.tlkit"
    model = tlkit.fit(MeanShift, PROBLEM.source, PROBLEM.target, strength=0.5)
    attrs.evolve(model, fitted=Centroids(value)).save(path)
    loaded = tlkit.load(path, REGISTRY)
    assert (loaded.solver.strength, type(loaded.fitted.means)) == (0.5, type(value))
    np.testing.assert_equal(loaded.fitted.means, value)


def test_a_failed_save_leaves_the_old_file_alone(tmp_path, monkeypatch):
    path, model = tmp_path / "m.tlkit", PROBLEM.fit("source-only")
    path.write_text("old")
    with pytest.raises(tlkit.InputError, match="cannot be saved, as it holds a set"):
        attrs.evolve(model, fitted={1}).save(path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(tlkit.InputError, match="No space left"):
        model.save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("m.tlkit", "old")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format": 3', b'"format": 4', "Upgrade tlkit"),
        (b'"format": 3', b'"other": 1', "not a tlkit model"),
        (b'"solver": "em-slgmm"', b'"solver": "absent"', "needs the solver 'absent'"),
        (b'"tag": "affine"', b'"class": "subprocess.Popen"', "nothing installed is called"),
        (b'"tag": "affine", "version": 1', b'"tag": "affine", "version": 9', "version 9 of affine"),
    ],
)
def test_a_file_from_elsewhere_gets_a_clear_message(saved, tmp_path, old, new, message):
    members = read_archive(saved, "")
    document = members["tlkit-model"].tobytes()
    assert {"tlkit", "numpy"} <= set(json.loads(document)["versions"])
    members["tlkit-model"] = np.frombuffer(document.replace(old, new), np.uint8)
    write_archive(tmp_path / "m.tlkit", members)
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.load(tmp_path / "m.tlkit")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_or_harmless(saved, where, cut):
    content = bytearray(saved.read_bytes())
    position = int(where * len(content))
    content[position] ^= 0x5A
    (path := saved.with_name("damaged")).write_bytes(content[:position] if cut else content)
    try:
        loaded = tlkit.load(path)
    except tlkit.InputError:
        return
    X = PROBLEM.test[0]
    assert np.array_equal(loaded.predict_proba(X), tlkit.load(saved).predict_proba(X))
