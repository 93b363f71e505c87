"""Plugins claim roles, so that tlkit itself names none of them."""

import ast
import re
from pathlib import Path

import pytest

import tlkit
from tlkit.core.hooks import ROLES
from tlkit.testing import blobs

PROBLEM = blobs()
PLUGIN = """
import attrs, tlkit

@attrs.frozen(kw_only=True)
class Mine(tlkit.ClassifyingSolver):
    name = "mine"

    def fit(self, task, rng):
        return self.fit_classifier(task.source.X, task.source.y, task.n_classes)

@tlkit.hookimpl
def tlkit_solvers():
    return [Mine]

@tlkit.hookimpl
def tlkit_roles():
    return {"ROLE": [Mine]}
"""


def registry_with(role, folder, disable=()):
    (folder / "mine.py").write_text(PLUGIN.replace("ROLE", role))
    return tlkit.Registry.discover(disable).with_files([folder / "mine.py"])


def strings_in_code(path):
    """Without docstrings, which may point the reader to a method."""
    tree = ast.parse(path.read_text("utf-8"))
    prose = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and id(n) not in prose)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_tlkit_names_no_solver():
    names = "|".join(tlkit.Registry.discover().solvers)
    naming = re.compile(rf"^({names})$|(`|tlkit (fit|compare) )({names})[` ]")
    root = Path(tlkit.__file__).parent
    found = {
        (path.name, text)
        for path in root.rglob("*.py")
        if not path.name.startswith(("format_", "upgrades"))  # They hold old names.
        for text in strings_in_code(path)
        if naming.search(text)
    }
    # Namesakes: a parameter left open, an option of Matplotlib, and a preprocessing step.
    assert {text for _, text in found} <= {"auto", "standardise"}
    assert len(found) <= 3, found


def test_the_built_in_plugins_fill_every_role():
    registry = tlkit.Registry.discover()
    assert [role for role in ROLES if not registry.claimants(role)] == []


def test_a_missing_role_is_explained():
    registry = tlkit.Registry.discover(disable=["auto"])
    with pytest.raises(tlkit.InputError, match=r"needs a method that decides.*disabled: auto"):
        tlkit.diagnose(PROBLEM.source, PROBLEM.target, registry=registry)


def test_another_plugin_fills_a_role_only_if_it_is_free(tmp_path):
    assert registry_with("solver:adapted", tmp_path).role("solver:adapted")[0] == "auto"
    registry = registry_with("solver:adapted", tmp_path, disable=["auto"])
    assert len(tlkit.suggest(PROBLEM.source, PROBLEM.target, 3, registry=registry)) == 3


@pytest.mark.parametrize(
    ("role", "message"),
    [("solver:adaptd", "Did you mean 'solver:adapted'"), ("scorer:classes", "tlkit.Scorer")],
)
def test_a_wrong_claim_is_refused(tmp_path, role, message):
    with pytest.raises(tlkit.InputError, match=message):
        registry_with(role, tmp_path)


def test_solvers_are_found_by_ability():
    able = tlkit.Registry.discover().solvers_for
    assert {"auto", "coral"} <= set(able(response="values", shots=False))
    assert not {"rtl", "slope-bias"} & set(able(response="values", shots=False))
    assert {"auto", "ds"} <= set(able(pairs=True))
    assert "coral" not in able(pairs=True) + able(trained=True) + able(other_features=True)


@pytest.mark.parametrize("name", ["kind", "name", "fit", "needs"])
def test_a_parameter_cannot_hide_the_interface(tmp_path, name):
    code = PLUGIN.replace('name = "mine"', f'name = "mine"\n    {name}: str = tlkit.param("", "")')
    (tmp_path / "mine.py").write_text(
        code.replace("ROLE", "solver:adapted").replace("def fit", "def f")
    )
    with pytest.raises(tlkit.InputError, match="reserved"):
        tlkit.Registry().add_file(tmp_path / "mine.py")
