"""Choosing parameters and methods without hidden labels, and with them."""

import csv
import json

import attrs
import numpy as np
import pytest

import tlkit
from support import MeanShift, shell
from tlkit.testing import blobs, slope

PROBLEM = blobs(shift=8, seed=1)
DATA = {"source": PROBLEM.source, "target": PROBLEM.test, "baselines": False}


@attrs.frozen(kw_only=True)
class Searched(MeanShift):
    strength: float = tlkit.param(0.0, "Share of the shift to undo.", search=(1, 3))


class Strongest(tlkit.Scorer):
    name = "strongest"

    def score(self, solver, task, rng):
        assert task.shots is None
        return solver.strength


def test_the_scorer_chooses_among_the_declared_values():
    [trial] = tlkit.compare(Searched, **DATA, tune=Strongest).trials
    assert (trial.tuning, trial.chosen) == ("strongest", {"strength": 3})
    assert trial.scores == tlkit.compare(Searched(strength=3), **DATA).trials[0].scores
    model = tlkit.fit(Searched, PROBLEM.source, PROBLEM.target, tune=Strongest)
    assert model.solver.strength == 3


def test_a_value_that_is_set_stays_and_a_list_replaces_the_search():
    def chosen(value):
        settings = {"mean-shift.strength": value}
        return tlkit.compare(Searched, **DATA, tune=Strongest, settings=settings).trials[0].chosen

    assert (chosen(0), chosen([0.5, 2])) == ({}, {"strength": 2})
    model = tlkit.fit(Searched, PROBLEM.source, PROBLEM.target, tune=Strongest, strength=0)
    assert model.solver.strength == 0


def test_only_the_oracle_s_choice_follows_the_hidden_labels():
    X, y = PROBLEM.test
    unadapted = tlkit.fit(Searched, PROBLEM.source, X).predict(X)

    def chosen(labels, tune):
        data = DATA | {"target": (X, labels)}
        return tlkit.compare(Searched, **data, tune=tune).trials[0].chosen["strength"]

    assert (chosen(y, "oracle"), chosen(unadapted, "oracle")) == (1, 0)
    assert (chosen(y, "default"), chosen(unadapted, "default")) == (1, 1)


def test_the_oracle_is_marked_in_every_output(tmp_path):
    results = tlkit.compare(Searched, **DATA, tune="oracle", out=tmp_path)
    texts = [results.render(name) for name in ("table", "json", "csv", "markdown", "latex")]
    texts += [results._repr_html_(), (tmp_path / "trials.csv").read_text()]
    assert all("oracle" in text for text in texts)
    assert "(oracle)" in results.figures()["ranking"].axes[0].get_yticklabels()[0].get_text()
    found = results.predictions(results.trials[0])
    assert np.mean(found["truth"] == found["prediction"]) == results.trials[0].scores["accuracy"]
    with pytest.raises(tlkit.InputError, match="hidden target labels"):
        tlkit.fit(Searched, PROBLEM.source, PROBLEM.target, tune="oracle")


def test_tuning_on_shots_counts_as_using_target_labels():
    results = tlkit.compare(Searched, **DATA, tune="shots-cv")
    assert (results.protocol, results.summary[0].used_target_labels) == ("few-shot", True)
    assert {trial.chosen["strength"] for trial in results.trials} == {1}
    model = tlkit.fit(Searched, PROBLEM.source, PROBLEM.target, PROBLEM.shots, tune="shots-cv")
    assert model.solver.strength == 1


def test_a_scorer_that_can_judge_nothing_leaves_the_defaults_and_says_so():
    [trial] = tlkit.compare(Searched, **DATA, tune="entropy").trials
    assert (trial.status, trial.chosen) == ("ok", {"strength": 0})
    assert "could not judge 3 of 3" in trial.message


def write(path, X, labels=None, name="label"):
    with path.open("w", newline="") as file:
        rows = X.tolist() if labels is None else [[*x, y] for x, y in zip(X, labels, strict=True)]
        csv.writer(file).writerows([[*"abcdef", name][: len(rows[0])], *rows])
    return path


@pytest.mark.parametrize("labels", [None, [""] * 300])
def test_a_target_without_labels_is_ranked_by_an_estimate(tmp_path, labels):
    source, target = (
        write(tmp_path / "s.csv", *PROBLEM.source),
        write(tmp_path / "t.csv", PROBLEM.test[0], labels),
    )
    result = shell(
        "compare", "rtl", "--source", source, "--target", target, "--out", tmp_path / "r"
    )
    assert (result.exit_code, "is an estimate" in result.stdout) == (0, True)
    results = tlkit.load_results(tmp_path / "r")
    assert [(s.method, s.gain) for s in results.summary] == [("rtl", None), ("source-only", None)]
    ours, theirs = (results.predictions(trial)["prediction"] for trial in results.trials)
    assert np.mean(ours == PROBLEM.test[1]) > 0.95
    assert results.agreement["rtl"]["source-only"] == np.mean(ours == theirs) < 0.8
    assert "estimated" in results.render("csv")
    direct = tlkit.compare("rtl", source=PROBLEM.source, target=PROBLEM.test[0])
    assert direct.agreement == results.agreement


def test_labels_under_another_name_are_not_taken_for_no_labels(tmp_path):
    source, target = (
        write(tmp_path / "s.csv", *PROBLEM.source),
        write(tmp_path / "t.csv", *PROBLEM.test, "kind"),
    )
    result = shell("compare", "rtl", "--source", source, "--target", target)
    assert (result.exit_code, "has no column 'label'" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "options", [{"tune": "oracle"}, {"protocol": "inductive"}, {"evaluators": "brier"}]
)
def test_what_needs_labels_is_refused_without_them(options):
    with pytest.raises(tlkit.InputError, match="no labels"):
        tlkit.compare("rtl", source=PROBLEM.source, target=PROBLEM.test[0], **options)


def test_the_shell_tunes_a_fit_and_saves_the_choice(tmp_path):
    source, target = (
        write(tmp_path / "s.csv", *PROBLEM.source),
        write(tmp_path / "t.csv", PROBLEM.target),
    )
    files = "--source", source, "--target", target
    options = "--tune", "circular", "--set", "circular.held_out=0.5", "--out", tmp_path / "m"
    result = shell("fit", "source-only", *files, *options)
    assert (
        f"circular chose classifier={tlkit.load(tmp_path / 'm').solver.classifier}" in result.stderr
    )
    fixed = shell(
        "fit", "source-only", *files, *options, "--set", "source-only.classifier=logistic"
    )
    assert "Nothing to tune" in fixed.stderr
    document = json.loads(
        shell("compare", "coral", *files, "--tune=circular", "--format=json").stdout
    )
    assert [metric["name"] for metric in document["metrics"]] == ["circular"]


def test_all_methods_and_settings_are_judged_on_the_same_folds():
    draws = []

    class Draws(tlkit.Scorer):
        name = "draws"

        def score(self, solver, task, rng):
            draws.append(rng.random())
            return 0.0

    tlkit.compare([Searched, "coral"], source=PROBLEM.source, target=PROBLEM.test[0], tune=Draws)
    assert len(draws) > 6
    assert len(set(draws)) == 1


def test_the_table_says_how_many_settings_each_method_tried():
    results = tlkit.compare(
        [Searched, {"name": MeanShift, "label": "plain"}], **DATA, tune=Strongest
    )
    assert {s.method: s.candidates for s in results.summary} == {"mean-shift": 3, "plain": 1}
    assert " tried " in str(results)
    assert "Not tuned, as no parameter was left to search: plain." in str(results)
    assert list(results.to_frame()["mean-shift.strength"]) == [3, 1]


def test_values_are_tuned_on_the_shots_and_no_classifier_is_searched():
    problem = slope()
    data = {"source": problem.source, "target": problem.test, "baselines": False, "repeats": 1}
    [trial] = tlkit.compare(
        {"name": "pooled", "regressor": ["pls", "ridge"]}, **data, tune="default"
    ).trials
    assert (trial.tuning, trial.candidates, list(trial.chosen)) == ("shots-cv", 2, ["regressor"])
