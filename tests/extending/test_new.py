import contextlib
import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import shell

KINDS = "solver", "dataset", "protocol", "evaluator", "scorer", "estimator"
KINDS += "solver-values", "dataset-values", "evaluator-values"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for kind in KINDS:
        options = map("--{}={}".format, ("kind", "response"), kind.split("-"))
        with contextlib.chdir(folder):
            assert shell("new", f"my-{kind}", *options).exit_code == 0
    return folder


def test_generated_plugins_install_pass_their_checks_and_compare(folder):
    """In a new environment that borrows this one's packages, so that no network is needed."""
    venv.create(home := folder / "env")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    borrowed = "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    (Path(paths["purelib"]) / "borrowed.pth").write_text(borrowed)
    python = Path(paths["scripts"]) / "python"
    offline = "--no-index", "--no-build-isolation", "--disable-pip-version-check"
    run(python, "-m", "pip", "install", *offline, *(folder / f"my-{kind}" for kind in KINDS))
    for kind in KINDS:
        assert "failed" not in run(python, "-m", "tlkit", "check", f"my-{kind}")
    options = [f"--{kind}=my-{kind}" for kind in KINDS[1:4]]
    output = run(
        python,
        "-m",
        "tlkit",
        "compare",
        "my-solver",
        "rtl",
        *options,
        "--no-baselines",
        "--format=json",
    )
    scores = [trial["scores"]["my-evaluator"] for trial in json.loads(output)["trials"]]
    assert len(scores) == 6
    assert min(scores) > 0.9
    options = [f"--{kind}=my-{kind}-values" for kind in ("dataset", "evaluator")]
    output = run(python, "-m", "tlkit", "compare", "my-solver-values", *options, "--format=json")
    summary = json.loads(output)["summary"]
    errors = {row["method"]: row["scores"]["my-evaluator-values"] for row in summary}
    assert errors["my-solver-values"] < 0.6 * errors["source-only"]


@pytest.mark.parametrize("kind", KINDS)
def test_generated_plugins_pass_ruff_mypy_and_their_own_tests(folder, kind):
    environment = os.environ | {"MYPY_CACHE_DIR": str(folder / "cache")}
    for tool in "ruff check .", "ruff format --check .", "pytest -q", "mypy --strict .":
        run(sys.executable, "-m", *tool.split(), cwd=folder / f"my-{kind}", env=environment)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rtl"], "is taken"),
        (["../up"], "will not do"),
        (["3d"], "will not do"),
        (["fine", "--kind", "solvr"], "Did you mean 'solver'"),
        (["there"], "exists"),
    ],
)
def test_a_bad_name_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "there").mkdir()
    result = shell("new", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.rglob("*")] == ["there"]


def test_the_shell_completes_method_names():
    words = {
        "_TLKIT_COMPLETE": "complete_bash",
        "COMP_WORDS": "tlkit compare em-l",
        "COMP_CWORD": "2",
    }
    offered = run(sys.executable, "-m", "tlkit", env=os.environ | words).split()
    assert sorted(offered) == ["em-lgmm", "em-local-lvq", "em-lvq"]
