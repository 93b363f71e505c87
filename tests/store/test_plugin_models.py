"""What a stranger's model may hold, and what a model file may name."""

import json
import sys

import attrs
import numpy as np
import pytest
import scipy.sparse
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import tlkit
from tlkit.store.archive import read_archive, write_archive
from tlkit.testing import blobs

PROBLEM = blobs()
PLUGIN = """
import attrs, tlkit

{classes}

class Holder(tlkit.Solver):
    name = "holder"

    def fit(self, task, rng):
        return {model}

@tlkit.hookimpl
def tlkit_solvers():
    return [Holder]
"""


def registry_with(folder, classes="", model="None"):
    (path := folder / "holder.py").write_text(PLUGIN.format(classes=classes, model=model))
    return tlkit.Registry().with_files([path])


def save(folder, registry, **changes):
    model = tlkit.fit("holder", PROBLEM.source, PROBLEM.target, registry=registry)
    attrs.evolve(model, **changes).save(path := folder / "m.tlkit")
    return path


@pytest.mark.parametrize("name", ["Feature", "Schema", "LinearClassifier", "Scaler", "Classes"])
@pytest.mark.parametrize("tag", ["", "@tlkit.stored('scaler')"])
def test_a_class_may_have_any_name_and_any_tag(tmp_path, name, tag):
    classes = f"{tag}\n@attrs.frozen\nclass {name}:\n    inner: object"
    registry = registry_with(tmp_path, classes, f"{name}(tlkit.parts.Scaler(1, 2))")
    fitted = tlkit.load(save(tmp_path, registry), registry).fitted
    assert type(fitted).__module__ == registry.solvers["holder"].__module__
    assert type(fitted.inner) is tlkit.parts.Scaler


def test_namesakes_in_one_package_stay_apart(tmp_path, monkeypatch):
    (package := tmp_path / "namesakes").mkdir()
    for name in "one", "two":
        (package / f"{name}.py").write_text("import attrs\n@attrs.frozen\nclass Part: ...")
    code = PLUGIN.format(classes="from . import one, two", model="[two.Part(), one.Part()]")
    (package / "__init__.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    registry = tlkit.Registry()
    registry.add(__import__("namesakes").Holder)
    found = tlkit.load(save(tmp_path, registry), registry).fitted
    assert [type(part).__module__ for part in found] == ["namesakes.two", "namesakes.one"]


def test_a_tagged_class_can_be_renamed_and_its_fields_upgraded(tmp_path):
    old = "@tlkit.stored('line')\n@attrs.frozen\nclass Old:\n    half: float"
    new = """
@tlkit.stored('line', version=2)
@attrs.frozen
class New:
    whole: float
    notes: list = attrs.Factory(list)

    @classmethod
    def upgraded(cls, version, state):
        return {"whole": 2 * state["half"]}
"""
    path = save(tmp_path, registry_with(tmp_path, old, "Old(1.5)"))
    fitted = tlkit.load(path, registry_with(tmp_path, new)).fitted
    assert (type(fitted).__name__, fitted.whole, fitted.notes) == ("New", 3, [])


def test_any_class_can_say_how_to_save_itself(tmp_path):
    classes = """
class Bag:
    def __init__(self, items):
        self.items = set(items)

    def to_stored(self):
        return {"items": sorted(self.items)}

    @classmethod
    def from_stored(cls, state):
        return cls(state["items"])
"""
    registry = registry_with(tmp_path, classes, "Bag('abca')")
    assert tlkit.load(save(tmp_path, registry), registry).fitted.items == set("abc")


def test_estimators_and_sparse_rows_are_saved_without_a_pickle(tmp_path, monkeypatch):
    registry, (X, y) = registry_with(tmp_path), PROBLEM.source
    steps = (
        SelectKBest(k=3),
        FunctionTransformer(np.tanh),
        HistGradientBoostingClassifier(max_iter=3),
    )
    held = make_pipeline(*steps).fit(X, y), scipy.sparse.csr_array(X * (X > 0))
    path = save(tmp_path, registry, fitted=held)
    for name in "load", "loads", "Unpickler":
        monkeypatch.delattr(sys.modules["pickle"], name)
    pipeline, rows = tlkit.load(path, registry).fitted
    assert np.array_equal(pipeline.predict_proba(X), held[0].predict_proba(X))
    assert np.array_equal(rows.toarray(), held[1].toarray())


@pytest.mark.parametrize("function", [json.loads, sys.modules["sklearn"].show_versions])
def test_an_estimator_that_names_other_code_is_neither_written_nor_read(tmp_path, function):
    registry, foreign = registry_with(tmp_path), FunctionTransformer(function)
    with pytest.raises(tlkit.InputError, match=f"cannot be saved.*{function.__name__}"):
        save(tmp_path, registry, fitted=foreign)
    members = read_archive(path := save(tmp_path, registry, fitted=SVC()), "")
    key = json.loads(members["tlkit-model"].tobytes())["model"]["fitted"]["estimator"]["array"]
    write_archive(path, members | {key: np.frombuffer(skops.io.dumps(foreign), np.uint8)})
    with pytest.raises(tlkit.InputError, match="no installed plugin vouches for"):
        tlkit.load(path, registry)


def test_a_class_may_move_or_give_way_to_an_upgrade(tmp_path, monkeypatch):
    def install(**modules):
        for name in [name for name in sys.modules if name.startswith("moving")]:
            del sys.modules[name]
        (package := tmp_path / min(modules) / "moving").mkdir(parents=True)
        modules["__init__"] = PLUGIN.format(classes="", model="__import__('moving.a').a.Line(2)")
        for name, code in modules.items():
            (package / f"{name}.py").write_text(f"import attrs, tlkit\n{code}")
        monkeypatch.syspath_prepend(package.parent)
        registry = tlkit.Registry()
        registry.add(__import__("moving").Holder)
        return registry

    line = "@tlkit.stored('line')\n@attrs.frozen\nclass Line:\n    slope: float"
    path = save(tmp_path, install(a=line))
    assert type(tlkit.load(path, install(b=line)).fitted).__module__ == "moving.b"
    upgrades = "UPGRADES = {'line@1': lambda slope: tlkit.parts.Clip(slope)}"
    assert tlkit.load(path, install(upgrades=upgrades)).fitted.limit == 2
    with pytest.raises(tlkit.InputError, match="nothing installed is called line"):
        tlkit.load(path, install(c=""))


def test_a_plugins_estimator_stays_whole_and_becomes_parts_if_it_must(tmp_path, monkeypatch):
    classes = """
from sklearn.ensemble import RandomForestClassifier

@attrs.frozen
class Own:
    forest: object

    def predict(self, X):
        return self.forest.predict(X)
"""
    fit = "Own(RandomForestClassifier(3).fit(task.source.X, task.source.y))"
    path = save(tmp_path, registry := registry_with(tmp_path, classes, fit))
    model, X = tlkit.load(path, registry), PROBLEM.test[0]
    assert len(model.fitted.forest.estimators_) == 3
    expected = model.predict(X)
    monkeypatch.setattr("sklearn.__version__", "9.0")
    monkeypatch.setattr(type(model.fitted.forest), "predict", lambda self, X: self.renamed_)
    assert np.array_equal(tlkit.load(path, registry).predict(X), expected)
