"""Seeded simulations: 95% intervals cover the truth, and tests at 5% seldom reject wrongly."""

import itertools

import numpy as np
import pytest

from study.simulation import covers, labelled, measured, study
from tlkit.study import inference

RUNS = 150
LEAST = 0.95 - 2.5 * np.sqrt(0.95 * 0.05 / RUNS)
MAE = np.sqrt(2 / np.pi)
# Tasks, the evaluator, method b's true score and gain, and the widest mean interval that will do.
CASES = {
    "20 rows at 95%": (lambda r: [labelled(r, [0.9, 0.95], 20)], "accuracy", 0.95, 0.05, 0.26),
    "400 rows": (lambda r: [labelled(r, [0.6, 0.8], 400)], "accuracy", 0.8, 0.2, 0.085),
    "8 groups": (lambda r: [labelled(r, [0.8, 0.9], 160, 20)], "accuracy", 0.9, 0.1, 0.6),
    "3 repeats that differ": (
        lambda r: [labelled(r, [0.7, 0.7], 2000, repeats=3, wobble=0.05)],
        *("accuracy", 0.7, 0, 0.27),
    ),
    "3 tasks of any size": (
        lambda r: [labelled(r, [0.9, 0.95], rows) for rows in (10, 30, 300)],
        *("accuracy", 0.95, 0.05, 0.15),
    ),
    "a rare class": (
        lambda r: [labelled(r, [(0.9, 0.6), (0.95, 0.8)], 60, rare=0.06)],
        *("balanced-accuracy", 0.875, 0.125, 0.45),
    ),
    "10 values": (lambda r: [measured(r, [0.5, 0.3], 10)], "rmse", 0.3, 0.2, 0.37),
    "20 values": (lambda r: [measured(r, [0.5, 0.3], 20)], "mae", 0.3 * MAE, 0.2 * MAE, 0.2),
    "R²": (lambda r: [measured(r, [0.5, 0.3], 40)], "r2", 0.91, 0.16, 0.17),
    "ratios": (
        lambda r: [measured(r, [0.5, 0.3], 20, unit) for unit in (1, 100, 0.01)],
        *("rmse", 0.6, 0.4, 0.37),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_over_rows_cover_the_true_score_and_gain(case):
    tasks, evaluator, score, gain, widest = CASES[case]
    rng = np.random.default_rng(0)
    found = [study(tasks(rng), evaluator)[0]["b"] for _ in range(RUNS)]
    assert np.mean([covers(b.interval, score) for b in found]) > LEAST
    assert np.mean([covers(b.gain_interval, gain) for b in found]) > LEAST
    assert np.mean([np.ptp(b.interval) for b in found]) < widest


def test_intervals_over_tasks_cover_the_true_score_and_gain(monkeypatch):
    monkeypatch.setattr(inference, "friedman", lambda *_: None)
    rng, hits = np.random.default_rng(0), []
    for _ in range(RUNS):
        levels = rng.uniform(0.4, 0.8, 8)
        accuracies = levels[:, None] + [0, 0.05, 0] + 0.03 * rng.normal(size=(8, 3))
        found = study([labelled(rng, row, 100) for row in accuracies])[0]
        b, level = found["b"], np.mean([s.scores["accuracy"] for s in found.values()])
        truths = {b.interval: 0.65, b.gain_interval: 0.05, b.paired_interval: level + 0.05 * 2 / 3}
        hits.append([covers(*pair) for pair in truths.items()])
    assert np.mean(hits, axis=0).min() > LEAST


@pytest.mark.parametrize(("tasks", "ties"), [(6, 0), (14, 0.7), (40, 0.9), (40, 0)])
def test_methods_that_are_alike_are_seldom_told_apart(tasks, ties, monkeypatch):
    """A task has `ties` as its chance that all four methods score the same."""
    monkeypatch.setattr(inference, "_PERMUTATIONS", 199)
    rng, alarms = np.random.default_rng(0), []
    reach = inference.critical_difference(4, tasks)
    for _ in range(400):
        scores = rng.binomial(20, 0.8, (4, tasks)) * (rng.random(tasks) >= ties) / 20
        pairs = [inference.wilcoxon(a - b) for a, b in itertools.combinations(scores, 2)]
        p_values = pairs[0], min(inference.holm(pairs)), inference.friedman(scores)
        alarms.append([*(p < 0.05 for p in p_values), np.ptp(inference.mean_ranks(scores)) > reach])
    assert np.mean(alarms, axis=0).max() < 0.05 + 2.5 * np.sqrt(0.95 * 0.05 / 400)
