"""The manual's four walk-throughs, as written. Each test then checks what its page only claims."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tlkit
from pages import ROOT, follow, read
from support import DATA


@pytest.fixture
def walk_through(terminal):
    def run_command(*words):
        result = terminal(shlex.join(["tlkit", *words]))
        return result.stderr + result.stdout

    return lambda name: follow(read(ROOT / "docs" / f"{name}.md"), run_command)


def test_a_new_site(benchmark_data, walk_through):
    folder = benchmark_data("field/raw/ChevrollierG/purchasing_intention_data_analysis")
    shutil.copy(DATA / folder / "online_shoppers_intention.csv", "visits.csv")
    new, model = walk_through("new-site").new, tlkit.load("shop.tlkit")
    right = model.predict("new.csv") == new.outcome

    found = tlkit.diagnose(model, "new.csv", shots="labels.csv", by="month")
    assert found.accuracy.low <= right.mean() <= found.accuracy.high
    assert found.shares.low[0] <= np.mean(new.outcome == "buys") <= found.shares.high[0]

    # A month gets as few as two of the labels, so one form is too few to judge its interval by.
    forms = [found]
    for seed in 1, 2, 3:
        rows = tlkit.suggest(model, "new.csv", 60, seed=seed, ignore=["month"])
        new.iloc[rows].rename(columns={"outcome": "label"}).to_csv("other.csv", index=False)
        forms.append(tlkit.diagnose(model, "new.csv", shots="other.csv", by="month"))
    truths = right.groupby(new.month).mean()
    months = [(one.by[str(m)].accuracy, true) for one in forms for m, true in truths.items()]
    assert np.mean([month.low <= true <= month.high for month, true in months]) >= 6 / 7


def test_a_replaced_spectrometer(walk_through):
    page = walk_through("calibration-transfer")
    truth = page.protein[70:]
    low, high = tlkit.load("protein.tlkit").predict_interval("today.xlsx")
    assert np.mean((low <= truth) & (truth <= high)) > 0.8

    as_old = np.asarray(tlkit.load("pds.tlkit").transform("today.xlsx"))
    assert abs(as_old - page.old[page.wavelengths][70:].to_numpy()).mean() < 0.02


def test_a_moved_armband(walk_through):
    pytest.importorskip("onnxruntime")
    page = walk_through("emg-recalibration")
    assert page.labels.tolist() == tlkit.load("tuesday.tlkit").predict(page.test).tolist()

    two_gestures = page.record(8, turned_by=-2.0).query("gesture in ['close', 'open']")
    refined = tlkit.fit("em-slgmm", source=tlkit.load("tuesday.tlkit"), shots=two_gestures)
    assert np.mean(refined.predict(page.test) == page.test.gesture) > 0.95


def test_a_new_method(walk_through, terminal):
    walk_through("new-method")
    summary = json.loads(Path("results/results.json").read_text("utf-8"))["summary"]
    p = {row["method"]: row["p"] for row in summary}
    assert p["recentre"] == pytest.approx(3 * 2 / 2**7)  # Seven wins, and Holm's factor.
    assert Path("results/figures/critical-difference.pdf").read_bytes().startswith(b"%PDF")
    assert "Centring every site" in Path("results/references.bib").read_text("utf-8")

    more = terminal("tlkit compare recentre coral combat sa --config results --out results")
    assert "Reused 28 of 35 trials" in more.stderr
    assert len(pd.read_csv("results/trials.csv")) == 35
