import json
import shutil
from pathlib import Path

import attrs
import numpy as np
import pytest

import tlkit
from support import shell

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("*/results/*"))


@pytest.fixture(params=FOLDERS, ids=lambda path: f"{path.parts[-3]}-{path.name}")
def folder(request, tmp_path):
    release, own = request.param.parents[1], f"results/{request.param.name}"
    for name in "tables", "plugins", own:
        shutil.copytree(release / name, tmp_path / name)
    return tmp_path / own


def within(found, stored):
    """What was found, without the fields that later versions added."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: within(found.get(key, "missing"), value) for key, value in stored.items()}
    if isinstance(stored, list) and isinstance(found, list) and len(found) == len(stored):
        return [within(*pair) for pair in zip(found, stored, strict=True)]
    return found


def test_a_folder_opens_whole(folder):
    results, stored = tlkit.load_results(folder), json.loads((folder / "results.json").read_text())
    stored.pop("close_up", None)
    if details := stored.pop("details", None):
        assert within(json.loads(json.dumps(attrs.asdict(results.details))), details) == details
    assert within(json.loads(results.render("json")), stored) == stored
    for trial in results.trials:
        if trial.status == "ok":
            found = results.predictions(trial)
            assert len(found["prediction"]) == len(found["rows"])
            if "accuracy" in trial.scores:
                assert np.mean(found["truth"] == found["prediction"]) == trial.scores["accuracy"]
    assert shell("report", folder).exit_code == 0
    assert results.trials[0].method in (folder / "report.html").read_text("utf-8")


def test_its_study_runs_again_on_the_same_data(folder):
    results = tlkit.load_results(folder)
    again = tlkit.compare(config=folder, out=folder)
    assert again.data_hashes == results.data_hashes
    assert {(t.method, t.status) for t in again.trials} >= {
        (t.method, t.status) for t in results.trials
    }
    if folder.name == "few-shot-sweep":  # Its methods are fixed by their parameters.
        assert [t.scores for t in again.trials] == [pytest.approx(t.scores) for t in results.trials]
