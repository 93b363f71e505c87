"""Results folders: what they hold, what they reuse, and what they never reuse."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs

FIXTURE = Path(__file__).parents[1] / "released/0.1.0/results" / "few-shot-sweep"
PLUGIN = """
import types, attrs, numpy as np, tlkit

@attrs.frozen(kw_only=True)
class Constant(tlkit.Solver):
    name = "constant"
    step: int = tlkit.param(0, "Added to the answer.")

    def fit(self, task, rng):
        from neighbour import OFFSET
        with open("fits", "a") as log:
            log.write("x")
        return types.SimpleNamespace(predict=lambda X: np.full(len(X), OFFSET + self.step + 0))

@tlkit.hookimpl
def tlkit_solvers():
    return [Constant]
"""
FILES = "--source", "s.npz", "--target", "t.npz"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    problem = blobs(shift=2)
    for name, (X, y) in {"s": problem.source, "t": problem.test}.items():
        np.savez(name, X=X, y=np.array(["ant", "bee", "cat"])[y])
    Path("mine.py").write_text(PLUGIN)
    Path("neighbour.py").write_text("OFFSET = 0\n")
    yield
    sys.modules.pop("neighbour", None)


def scores(*arguments):
    result = shell("compare", *arguments, "--format", "json")
    assert result.exit_code == 0, result.stderr
    return [(t["method"], t["chosen"], t["scores"]) for t in json.loads(result.stdout)["trials"]]


def fits(*options):
    Path("fits").write_text("")
    scores("constant", "--plugin", "mine.py", *FILES, "--out", "out", "--repeats", 2, *options)
    return len(Path("fits").read_text())


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(tlkit.Results, "write_report", lambda *_: None)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    "options",
    [
        "em-lvq constant --plugin mine.py --set few-shot.shots=1,3 --set constant.step=0,1",
        "rtl --seed 7 --seed 8 --repeats 2 --protocol inductive --evaluator brier",
        "coral --tune circular --set coral.classifier=logistic --preprocess pca-3 --no-baselines",
    ],
)
def test_a_folder_runs_again_elsewhere_to_the_same_scores(options, tmp_path, monkeypatch):
    first = scores(*options.split(), *FILES, "--out", "out")
    assert str(tmp_path) not in Path("out/study.toml").read_text()
    monkeypatch.chdir("out/splits")
    assert scores("--config", "..") == first


def test_a_folder_holds_every_trial_with_its_predictions():
    X, y = blobs(shift=2).test
    labelled = np.arange(len(y)) % 5 > 0
    target = tlkit.Domain(X, y[labelled] * 10, labelled=labelled)
    source = blobs(shift=2).source
    results = tlkit.compare("pooled", source=(source[0], source[1] * 10), target=target, out="out")
    loaded = tlkit.load_results("out")
    assert loaded == results
    assert {"python", "tlkit", "numpy"} <= set(loaded.versions)
    assert len(set(loaded.data_hashes.values())) == 2
    for trial in loaded.trials:
        found = loaded.predictions(trial)
        assert np.array_equal(found["truth"], y[found["rows"]] * 10)
        assert np.mean(found["truth"] == found["prediction"]) == trial.scores["accuracy"]
        assert np.array_equal(
            found["classes"][found["probabilities"].argmax(1)], found["prediction"]
        )
    assert "given in Python" in shell("compare", "--config", "out").stderr


@pytest.mark.usefixtures("no_report")
def test_only_unchanged_trials_are_reused():
    assert [fits(), fits(), fits("--repeats", 3), fits("--evaluator", "brier")] == [2, 0, 1, 0]
    for change in "--set constant.step=1", "--seed 1", "--preprocess z-score":
        assert fits(*change.split()) == 2, change
    Path("mine.py").write_text(PLUGIN.replace("+ 0", "+ 1"))
    assert fits() == 2
    Path("neighbour.py").write_text("OFFSET = 1\n")
    assert fits() == 2
    data = dict(np.load("t.npz"))
    data["X"][5, 0] += 1e-9
    np.savez("t.npz", **data)
    assert "target has changed" in shell("compare", "--config", "out").stderr
    assert fits() == 2


@pytest.mark.usefixtures("no_report")
def test_a_class_from_a_notebook_is_not_reused_once_what_it_refers_to_changes():
    cell, found = {"__name__": "notebook"}, []
    exec(PLUGIN.replace("from neighbour import OFFSET", ""), cell)
    source, target = ([[0], [1]], [0, 1]), ([[0], [1], [2]], [0, 1, 1])
    for cell["OFFSET"] in 0, 1:
        results = tlkit.compare(cell["Constant"], source=source, target=target, out="out")
        found.append(results.trials[0].scores["accuracy"])
    assert found == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.usefixtures("no_report")
def test_a_damaged_split_or_outcome_is_made_again():
    fits()
    trial = tlkit.load_results("out").trials[0]
    for damaged in (Path("out", name) for name in trial.files):
        damaged.write_bytes(damaged.read_bytes()[:200])
    assert fits() == 1
    assert len(tlkit.load_results("out").predictions(trial)["truth"]) == 300


@pytest.mark.usefixtures("no_report")
def test_after_an_interrupted_run_the_earlier_study_is_not_shown_as_its_own():
    def interrupt(done, total):
        raise KeyboardInterrupt

    fits()
    with pytest.raises(KeyboardInterrupt):
        tlkit.compare("coral", source="s.npz", target="t.npz", out="out", progress=interrupt)
    result = shell("report", "out")
    assert (result.exit_code, "has not finished" in result.stderr) == (2, True)
    assert "constant" in Path("out/previous-results.json").read_text()
    assert tlkit.compare(config="out", out="out").trials[0].method == "coral"
    assert not list(Path("out").glob("previous-*"))


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("start", [fits, lambda: shutil.copytree(FIXTURE, "out")])
def test_a_study_file_that_was_edited_is_kept(start):
    start()
    study = Path("out/study.toml")
    study.write_text(edited := study.read_text().replace("seed = [\n    0,", "seed = [\n    5,"))
    Path("out/references.bib").write_text("mine")
    for options in ("--config", "out"), ("coral", *FILES):
        scores(*options, "--out", "out")
        assert (study.read_text(), Path("out/references.bib").read_text()) == (edited, "mine")
    assert "coral" in Path("out/study-as-run.toml").read_text()


@pytest.mark.usefixtures("no_report")
def test_no_input_is_replaced():
    fits()
    Path("out/trials.csv").write_text(table := "a,label\n0,x\n1,y\n2,x\n3,y\n")
    Path("t.csv").write_text(table + "4,x\n")
    result = shell("compare", "coral", "--source=out/trials.csv", "--target=t.csv", "--out=out")
    assert (result.exit_code, Path("out/trials.csv").read_text()) == (2, table)


@pytest.mark.usefixtures("no_report")
def test_data_on_another_drive_is_recorded_by_its_whole_path(monkeypatch):
    def as_on_windows(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", as_on_windows)
        first = tlkit.compare("coral", source="s.npz", target="t.npz", out="out")
    assert tlkit.compare(config="out").trials[0].scores == first.trials[0].scores


@pytest.mark.usefixtures("no_report")
def test_an_estimator_s_parameters_however_deep_decide_what_is_reused():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import SVC

    def outcome(step=np.tanh, C=1):
        pipeline = make_pipeline(FunctionTransformer(step), SVC(C=C))
        study = {"source": "s.npz", "target": "t.npz", "out": "out", "baselines": False}
        return tlkit.compare(pipeline, **study).trials[0].files[1]

    names = [outcome(), outcome(C=2), outcome(lambda X: X), outcome(lambda X: -X), outcome()]
    assert (len(set(names)), names[0]) == (4, names[-1])
    assert "given in Python" in shell("compare", "--config", "out").stderr


@pytest.mark.usefixtures("no_report")
def test_a_full_disk_is_named_and_loses_no_finished_trial(monkeypatch):
    replace = Path.replace

    def fill_up(draft, path):
        if len(list(Path("out/outcomes").glob("*.npz"))) >= 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fill_up)
        result = shell(
            "compare", "constant", "--plugin=mine.py", *FILES, "--out=out", "--repeats=2"
        )
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
    assert "To resume" in shell("report", "out").stderr
    assert fits() == 1


@pytest.mark.usefixtures("no_report")
def test_a_file_that_windows_holds_open_is_named_and_costs_no_results(monkeypatch):
    def refusing(act):
        def on(path, *arguments, **options):
            if path.name in is_open:
                raise PermissionError(errno.EACCES, "It is being used by another process")
            return act(path, *arguments, **options)

        return on

    fits()
    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    is_open = ["trials.csv"]
    with pytest.raises(tlkit.InputError, match=r"trials\.csv.*close it"):
        tlkit.compare("coral", source="s.npz", target="t.npz", out="out")
    assert tlkit.load_results("out").trials[0].method == "constant"
    is_open = ["previous-trials.csv"]
    tlkit.compare("coral", source="s.npz", target="t.npz", out="out")
    assert tlkit.load_results("out").trials[0].method == "coral"


@pytest.mark.usefixtures("no_report")
def test_the_folder_s_latex_follows_the_report_until_it_is_edited():
    tlkit.compare("coral", source="s.npz", target="t.npz", out="out")
    tables = Path("out/tables.tex")
    assert "over source-only" in tables.read_text("utf-8")
    assert "Gains are over coral" in shell("report", "out", "--against=coral").stderr
    assert "over coral" in tables.read_text("utf-8")
    tables.write_text("mine")
    assert "tables-as-run.tex" in shell("report", "out").stderr
    assert tables.read_text() == "mine"


def test_two_runs_in_one_folder_share_the_work():
    command = [sys.executable, "-m", "tlkit", "compare", "constant", "--plugin=mine.py", *FILES]
    command += ["--out=out", "--repeats=30", "--format=json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(run.communicate(timeout=120)[0]) for run in runs)
    assert first == second
    assert (len(Path("fits").read_text()), len(tlkit.load_results("out").trials)) == (30, 60)


def test_a_folder_with_someone_s_own_files_is_left_alone():
    Path("results.json").write_text("mine")
    assert "of its own" in shell("compare", "rtl", *FILES, "--out", ".").stderr
    assert Path("results.json").read_text() == "mine"
    assert shell("compare", "rtl", *FILES, "--out", "s.npz").exit_code == 2


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("tlkit-results.json", '{"format": 99}', "newer tlkit"),
        ("tlkit-results.json", "", "not a results folder"),
        ("results.json", '{"trials": [', "damaged"),
        ("results.json", '{"trials": [1]}', "damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_gets_a_message(file, text, message):
    shutil.copytree(FIXTURE, "old")
    Path("old", file).write_text(text)
    result = shell("report", "old")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_script_s_own_class_runs_again_as_nothing_says_what_it_depends_on():
    run = "tlkit.compare(Constant, source='s.npz', target='t.npz', out='out')"
    code = PLUGIN.replace("from neighbour import OFFSET", "")
    code += f"tlkit.Results.write_report = print\nOFFSET = 0\n{run}\n{run}"
    Path("script.py").write_text(code)
    subprocess.run([sys.executable, "script.py"], check=True, capture_output=True)
    assert len(Path("fits").read_text()) == 2
