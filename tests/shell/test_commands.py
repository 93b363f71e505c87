import json
import subprocess
import sys

import numpy as np
import pytest

from support import SOLVERS, shell
from tlkit.testing import blobs

PLUGIN = """
import attrs, tlkit

@attrs.frozen(kw_only=True)
class Noisy(tlkit.Solver):
    '''Talks, then [bold]fails[/].'''

    name = "noisy"
    size: int = tlkit.param(1, "How loud.")

    def fit(self, task, rng):
        print("chatter")
        raise RuntimeError(f"size {self.size} \\x1b[2J")

@tlkit.hookimpl
def tlkit_solvers():
    return [Noisy]
"""
NEAREST = "source-only", "--set", "source-only.classifier=1nn"


def compare_json(*arguments):
    result = shell("compare", *arguments, "--format", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_list_names_every_part_with_its_plugin():
    entries = json.loads(shell("list", "--format", "json").stdout)
    assert {e["kind"] for e in entries} == {
        "solver",
        "dataset",
        "protocol",
        "evaluator",
        "scorer",
        "estimator",
        "reader",
    }
    assert {e["name"]: e["plugin"] for e in entries}["em-lvq"] == "em-lvq"
    solvers = shell("list", "solvers").stdout
    assert all(name in solvers for name in SOLVERS)
    assert "digits" not in solvers
    assert "source-only, target-only, pooled" in shell("list", "plugins").stdout


def test_show_gives_parameters_needs_and_paper():
    text = " ".join(shell("show", "em-lvq").stdout.split())
    assert "prototypes: int = 1 Prototypes for each class." in text
    assert "labelled target rows (shots) required" in text
    assert "arXiv:1711.09256" in text


def test_every_listed_part_can_be_shown():
    for entry in json.loads(shell("list", "--format", "json").stdout):
        assert entry["summary"] in shell("show", entry["name"]).stdout


@pytest.mark.parametrize("command", ["list", "show rtl", "--help"])
def test_describing_imports_no_numerics(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "tlkit", *command.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not any(heavy in imports for heavy in ("numpy", "scipy", "sklearn"))


def test_the_table_states_its_terms_and_agrees_with_the_json():
    arguments = "source-only", "pooled", "--set", "few-shot.shots=2", "--repeats", "1"
    table, document = shell("compare", *arguments).stdout, compare_json(*arguments)
    assert "Protocol: few-shot (repeats=1, shots=2" in table
    assert "Preprocessing: none" in table
    assert "* used target labels (20 rows)" in table
    [best] = [s["scores"] for s in document["summary"] if s["method"] == "pooled"]
    [row, _] = [line.split() for line in table.splitlines() if line.startswith("pooled *")]
    assert [row[2], row[5]] == [f"{100 * best[k]:.2f}" for k in ("accuracy", "balanced-accuracy")]
    assert "(commonest class)" in table
    assert set(best) == {"accuracy", "balanced-accuracy", "macro-f1", "roc-auc", "brier"}


def test_options_choose_tasks_protocol_and_scores():
    options = "--task", "mfeat:optical", "--protocol", "inductive", "--evaluator", "brier"
    trials = compare_json(*NEAREST, *options, "--repeats", "2")["trials"]
    found = [(t["source"], t["target"], t["repeat"], t["status"], *t["scores"]) for t in trials]
    assert found == [("mfeat", "optical", repeat, "ok", "brier") for repeat in (0, 1)]


def test_a_method_that_cannot_take_the_task_is_skipped_with_a_reason():
    trials = compare_json("em-slgmm", "--no-baselines", "--protocol", "transductive")["trials"]
    assert {(t["status"], t["message"]) for t in trials} == {
        ("skipped", "needs labelled target rows (shots)")
    }


def test_a_failed_trial_gives_status_1_and_the_other_results(tmp_path):
    (tmp_path / "noisy.py").write_text(PLUGIN)
    arguments = "compare", "noisy", *NEAREST, "--plugin", tmp_path / "noisy.py"
    result = shell(*arguments, "--set", "noisy.size=3", "--format", "json")
    assert result.exit_code == 1
    failed, finished = json.loads(result.stdout)["trials"][:2]
    assert (failed["status"], finished["status"]) == ("error", "ok")
    assert failed["message"].startswith("RuntimeError: size 3")
    assert r"size 1 \x1b[2J" in shell(*arguments).stdout


def test_options_override_a_config_file(tmp_path):
    problem = blobs()
    for name, (X, y) in {"s": problem.source, "t": problem.test}.items():
        np.savez(tmp_path / name, X=X, y=y)
    config = tmp_path / "study.toml"
    config.write_text(
        'methods = ["pooled"]\nsource = "s.npz"\ntarget = "t.npz"\nseed = 4\nrepeats = 2\n'
        "baselines = false\n"
        '[set]\nfew-shot.shots = 3\npooled.classifier = "1nn"\n',
        encoding="utf-8-sig",
    )
    document = compare_json("--config", config)
    assert (document["seeds"], [t["shots"] for t in document["trials"]]) == ([4], [9, 9])
    overrides = "--dataset", "digits", "--seed", "0", "--set", "few-shot.repeats=1"
    document = compare_json("--config", config, *overrides, "--set", "few-shot.shots=1")
    assert (document["seeds"], [t["shots"] for t in document["trials"]]) == ([0], [10, 10])
    assert document["settings"]["pooled"]["classifier"] == "1nn"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("list solver", "Did you mean 'solvers'"),
        ("show em-lvk", "Did you mean 'em-lvq'"),
        ("compare RTL", "Did you mean 'rtl'"),
        ("compare digits", "is a dataset, not a solver"),
        ("compare rtl rtl", "given twice"),
        ("compare rtl --all", "not both"),
        ("compare --dataset digit", "Did you mean 'digits'"),
        ("compare --protocol fewshot", "Did you mean 'few-shot'"),
        ("compare --evaluator acuracy", "Did you mean 'accuracy'"),
        ("compare --task optcal:mfeat", "Did you mean 'optical'"),
        ("compare --task optical", "SOURCE:TARGET"),
        ("compare --set rtl.rounds", "NAME.PARAMETER=VALUE"),
        ("compare --set rounds=3", "must start with the name of its method"),
        ("compare --set rlt.rounds=3", "Did you mean 'rtl'"),
        ("compare --set few-shot.shot=3", "Did you mean 'shots'"),
        ("compare --set few-shot.shots=many", "takes int"),
        ("compare --set few-shot.withheld=10", "No shots are left"),
        ("compare --set source-only.classifier=knn", "Did you mean '1nn'"),
        ("compare rtl --set few-shot.shots=2", "does not use it"),
        ("compare em-lvq --set em-lvq.metric=diagonal --set em-lvq.rank=2", "rank needs a matrix"),
        ("compare --repeats 0", "must be >= 1"),
        ("compare --label y", "need files or frames"),
        ("compare --source one.csv", "Give a target too"),
        ("compare --target b.csv", "both a source and a target"),
        ("compare --source a.csv --target b.csv", "a.csv: no such file"),
        ("compare --source a.csv --target b.csv --dataset digits", "not both"),
        ("compare --config absent.toml", "absent.toml"),
        ("compare --plugin absent.py", "no such plugin file"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.csv").write_text("x,label\n0.5,a\n1.5,b\n")
    result = shell(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
