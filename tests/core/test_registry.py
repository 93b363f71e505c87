import copy
import sys

import attrs
import pytest

import tlkit
from support import SOLVERS, MeanShift
from tlkit.testing import blobs

GOOD = """
import attrs, tlkit

@attrs.frozen(kw_only=True)
class Mine(tlkit.Solver):
    name = "mine"
    def fit(self, task, rng): ...

@tlkit.hookimpl
def tlkit_solvers():
    return [Mine]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(code):
        (tmp_path / "stranger.py").write_text(code)
        info = tmp_path / "a_stranger-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: a-stranger\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text("[tlkit]\nstranger = stranger\n")
        monkeypatch.syspath_prepend(tmp_path)
        return tlkit.Registry.discover()

    yield write
    sys.modules.pop("stranger", None)


def test_built_ins_arrive_through_entry_points():
    registry = tlkit.Registry.discover()
    assert set(SOLVERS) <= set(registry.solvers)
    assert [registry.origin(name).name for name in SOLVERS[:5]] == SOLVERS[:5]
    assert {"transductive", "inductive", "few-shot"} <= set(registry.protocols)
    assert not any(plugin.problems for plugin in registry.plugins)


def test_an_installed_plugin_is_found(install):
    assert str(install(GOOD).origin("mine")) == "stranger (a-stranger 1.2)"


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("import absent_module", "absent_module"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "hookimpl"),
        (GOOD.replace("tlkit_solvers", "tlkit_solver"), "Did you mean 'tlkit_solvers'"),
        (GOOD.replace("solvers()", "solvers(config)"), "tlkit_solvers must take no arguments"),
        (GOOD.replace("[Mine]", "Mine"), "list of classes"),
        (GOOD.replace("[Mine]", "[int]"), "not a subclass of tlkit.Solver"),
        (GOOD.replace("def fit", "def train"), "must define fit"),
        (GOOD.replace('"mine"', '"rtl"'), "(a-stranger 1.2) cannot add 'rtl': rtl (tlkit"),
    ],
)
def test_a_broken_plugin_is_reported_and_stops_nothing(install, code, problem):
    registry = install(code)
    [broken] = [plugin for plugin in registry.plugins if plugin.problems]
    assert problem in broken.problems[0]
    assert all(registry.origin(name).distribution == "tlkit" for name in SOLVERS)


def test_adding_to_one_registry_changes_no_other():
    registry, problem = tlkit.Registry.discover(), blobs()
    registry.add(MeanShift)
    model = tlkit.fit("mean-shift", problem.source, problem.target, registry=registry)
    assert problem.accuracy(model) > 0.95
    with pytest.raises(tlkit.InputError, match="Unknown solver"):
        tlkit.fit("mean-shift", problem.source, problem.target)


def test_a_taken_name_is_replaced_only_on_request():
    @attrs.frozen(kw_only=True)
    class Rival(MeanShift):
        name = "rtl"

    registry = tlkit.Registry.discover()
    with pytest.raises(tlkit.InputError, match="has that name"):
        registry.add(Rival)
    registry.add(Rival, replace=True)
    assert registry.solvers["rtl"] is Rival


def test_a_forgotten_decorator_is_named():
    class Undecorated(MeanShift):
        size: int = tlkit.param(1, "")

    with pytest.raises(tlkit.InputError, match=r"attrs\.frozen"):
        tlkit.Registry().add(Undecorated)


@pytest.mark.parametrize("name", ["stranger", "a-stranger"])
def test_a_disabled_plugin_is_not_imported(install, monkeypatch, name):
    monkeypatch.setenv("TLKIT_DISABLE", f"rtl, {name}")
    registry = install("raise RuntimeError")
    assert [p.name for p in registry.plugins if p.disabled or p.problems] == ["rtl", "stranger"]
    assert not any(plugin.problems for plugin in registry.plugins)
    assert "rtl" not in registry.solvers
    assert "pooled" not in tlkit.Registry.discover(disable=["baselines"]).solvers


def test_the_registry_answers_questions():
    registry, problem = tlkit.Registry.discover(), blobs()
    narrow = tlkit.make_task(problem.source, shots=(problem.shots[0][:, :2], problem.shots[1]))
    assert set(registry.solvers_for(narrow)) == {*SOLVERS[1:5], "target-only", "auto"}
    described = registry.describe("pooled")
    assert (described["plugin"], described["needs"]["shots"]) == ("baselines", "required")
    assert [(p["name"], p["default"]) for p in described["parameters"]] == [
        ("classifier", "logistic"),
        ("penalty", None),
        ("regressor", "linear"),
    ]


def test_every_component_keeps_its_parameters_when_copied():
    for component in tlkit.Registry.discover().components.values():
        assert copy.deepcopy(component()).settings() == component().settings()
