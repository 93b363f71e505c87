"""The exact model of any trial can be had again."""

import pickle
import types

import numpy as np
import pandas as pd
import pytest

import tlkit
from support import shell
from tlkit.testing import blobs, slope


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tlkit.Results, "write_report", lambda *_: None)


@pytest.mark.parametrize(
    ("problem", "study"),
    [
        (blobs(shift=4), {"methods": {"name": "em-lgmm", "components": 3}, "seed": [3, 4]}),
        (blobs(shift=4), {"methods": "coral", "preprocessing": ["z-score", "pca-3"]}),
        (blobs(shift=4), {"methods": {"name": "sa", "components": [1, 2]}, "tune": "oracle"}),
        (slope(), {"methods": "pooled", "preprocessing": "unit-length"}),
    ],
)
def test_it_gives_the_trial_s_answers_from_raw_rows_and_can_be_saved(problem, study):
    data = {"source": problem.source, "target": problem.test}
    results = tlkit.compare(**study, **data, baselines=False, repeats=2, out="out")
    found = results.predictions(trial := results.trials[-1])
    rows = problem.test[0][found["rows"]]
    results.model(trial).save("model")
    for model in tlkit.load("model"), tlkit.load_results("out").model(trial, **data):
        np.testing.assert_allclose(model.predict(rows), found["prediction"], rtol=1e-12)
        if "probabilities" in found:
            np.testing.assert_allclose(
                model.predict_proba(rows), found["probabilities"], atol=1e-12
            )
    assert pickle.loads(pickle.dumps(results)) == results


def test_the_shell_saves_one_that_reads_files_with_text_and_gaps():
    problem = blobs(shift=4)
    for name, (X, y) in {"s": problem.source, "t": problem.test}.items():
        table = pd.DataFrame(X).add_prefix("x").mask(X > 3)
        table.assign(kind=np.where(X[:, 0] > 0, "up", "down"), label=y).to_csv(
            f"{name}.csv", index=False
        )
    shell(
        "compare", "coral", "--source=s.csv", "--target=t.csv", "--protocol=inductive", "--out=out"
    )
    assert shell("report", "out", "--model=3").exit_code == 0
    results = tlkit.load_results("out")
    found = results.predictions(results.trials[2])
    again = tlkit.load("out/models/trial-3.tlkit").predict_proba("t.csv")
    np.testing.assert_allclose(again[found["rows"]], found["probabilities"], atol=1e-12)

    pd.read_csv("t.csv")[1:].to_csv("t.csv", index=False)
    assert "has changed" in shell("report", "out", "--model=3").stderr


def test_a_model_that_comes_out_otherwise_is_said_to():
    answers = [0, 1]

    class Fickle(tlkit.Solver):
        name = "fickle"

        def fit(self, task, rng):
            code = answers.pop()
            return types.SimpleNamespace(predict=lambda X: np.full(len(X), code))

    data = {"source": ([[0], [1]], [0, 1]), "target": ([[0], [1], [2]], [0, 1, 1])}
    results = tlkit.compare(Fickle, **data, baselines=False)
    with pytest.warns(UserWarning, match="not quite the trial's model"):
        results.model(results.trials[0])
