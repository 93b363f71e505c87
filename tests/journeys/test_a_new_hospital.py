"""Diagnose, label ten rows, fit with one's own forest, and predict."""

import json

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import tlkit

FILES = "--source old.csv --target new.csv"


def hospital(name, ill_share, offset, seed):
    rng = np.random.default_rng(seed)
    ill = rng.random(400) < ill_share
    signs = rng.normal(size=(400, 4)) + np.outer(ill, [1.8, 1.6, 0.4, 1.2]) + offset
    table = pd.DataFrame(
        (signs * [12, 0.7, 30, 8] + [120, 5, 200, 70]).round(1),
        columns=["pressure", "glucose", "cholesterol", "pulse"],
    )
    patients = [f"{name}-{number}" for number in rng.permutation(400)]
    return table.assign(patient=patients, diagnosis=np.where(ill, "ill", "well"))


def test_from_two_files_to_predictions_that_can_be_trusted(terminal, table_from):
    old, new = hospital("A", 0.4, 0, seed=0), hospital("B", 0.55, [2, 1.5, 0, 1], seed=1)
    new.loc[::4, "cholesterol"] = 0
    old.to_csv("old.csv", index=False)
    new.drop(columns="diagnosis").to_csv("new.csv", index=False)
    truth = new.set_index("patient").diagnosis

    options = f"{FILES} --label diagnosis --ignore patient"
    said = terminal(f"tlkit diagnose {options} --out new.html").stdout
    assert "measurement shift" in said
    assert "'cholesterol' is 0 in 25% of the target's rows" in said

    options += " --set files.missing=0"
    form = table_from(f"tlkit suggest -n 10 {options}")
    assert (form.patient.nunique(), form.diagnosis.count()) == (10, 0)
    form.assign(diagnosis=form.patient.map(truth)).to_csv("labels.csv", index=False)

    fit = f"tlkit fit auto {options} --shots labels.csv --set auto.classifier=forest"
    terminal(f"{fit} --out new.tlkit")
    answers = table_from("tlkit predict new.tlkit new.csv --id patient --unfamiliar")
    accuracy = np.mean(answers.prediction == answers.patient.map(truth))
    features = list(old.columns[:4])
    unadapted = RandomForestClassifier(30, random_state=0).fit(old[features], old.diagnosis)
    assert accuracy > 0.85 > 0.7 > unadapted.score(new[features], new.diagnosis)
    assert answers.unfamiliar.mean() < 0.03

    judge = f"tlkit diagnose {FILES} --model new.tlkit --shots labels.csv --format json"
    found = json.loads(terminal(judge).stdout)
    assert found["accuracy"]["low"] <= accuracy <= found["accuracy"]["high"]
    assert found["shares"]["low"][0] <= np.mean(truth == "ill") <= found["shares"]["high"][0]

    roles = {"label": "diagnosis", "ignore": "patient", "files": {"missing": ["0"]}}
    own = RandomForestClassifier(30, min_samples_leaf=3)
    model = tlkit.fit("auto", old, "new.csv", "labels.csv", classifier=own, **roles)
    assert np.mean(model.predict(new) == new.diagnosis) > 0.85
