"""Studies on made-up predictions whose true scores are known, without fitting anything."""

import types

import numpy as np

import tlkit
from tlkit.study.ranking import summarised
from tlkit.study.records import Condition, Entry, Findings, Metric, Trial
from tlkit.study.scoring import Jackknife, Judge
from tlkit.study.trial import Answer

EVALUATORS = tlkit.Registry.discover().evaluators


def study(tasks, evaluator="accuracy"):
    """`tasks` holds (truth, groups, repeats), and each repeat a prediction for each method."""
    evaluator, trials, found = EVALUATORS[evaluator](), [], {}
    for number, (truth, groups, repeats) in enumerate(tasks):
        place = {"dataset": "", "source": "s", "target": str(number), "condition": ""}
        response = tlkit.Values() if truth.ndim == 2 else tlkit.Classes(np.arange(2))
        rows = tlkit.Labelled(np.zeros((len(truth), 1)), truth, groups)
        judge = Judge(evaluator, truth, response)
        jackknife = Jackknife(tlkit.Domain(rows.X, truth, groups=groups))
        for repeat, predictions in enumerate(repeats):
            split = types.SimpleNamespace(id=repeat, scored=rows, positions=np.arange(len(truth)))
            for method, prediction in zip("abcdef", predictions, strict=False):
                answer = Answer(prediction, prediction if evaluator.needs_probabilities else None)
                score = judge.score(answer)
                jackknife.add(method, split, judge, answer, score)
                run = {"seed": 0, "repeat": repeat, "fold": 0, "status": "ok"}
                trials += [Trial(method=method, **place, **run, scores={evaluator.name: score})]
        found |= {("", trials[-1].task, m): s for m, s in jackknife.by_method()}
    methods = dict.fromkeys(trial.method for trial in trials)
    findings = Findings(
        **dict.fromkeys(["data", "protocol", "preprocessing", "seeds", "estimated"], ""),
        **{name: {} for name in ("settings", "versions", "data_hashes", "agreement")},
        metrics=[Metric(evaluator.name, evaluator.higher_is_better, False, evaluator.has_units)],
        entries=[Entry(label=m, kind="solver", name=m, family=m, parameters={}) for m in methods],
        conditions=[Condition(name="", parameters={})],
        against="a",
        trials=trials,
    )
    findings = summarised(findings, found)
    return {summary.method: summary for summary in findings.summary}, findings


def labelled(rng, accuracies, rows, group=1, rare=0.5, repeats=1, wobble=0.0):
    """A task on which each method is right so often: for each class, if it has two figures.

    The rows of a `group` share their fate. A method's accuracy in a repeat moves by `wobble`.
    """
    truth = (np.arange(rows) < rare * rows).astype(int)

    def prediction(accuracy):
        chance = np.broadcast_to(accuracy, 2)[truth] + wobble * rng.normal()
        return np.where(np.repeat(rng.random(rows // group), group) < chance, truth, 1 - truth)

    groups = np.arange(rows) // group if group > 1 else None
    return truth, groups, [list(map(prediction, accuracies)) for _ in range(repeats)]


def measured(rng, errors, rows, unit=1.0):
    """A task of values of variance 1, on which each method errs by so much, in some `unit`."""
    truth = rng.normal(size=(rows, 1))
    return unit * truth, None, [[unit * (truth + e * rng.normal(size=(rows, 1))) for e in errors]]


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]
