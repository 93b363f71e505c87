"""Fit how the signs set the priors of `tlkit.diagnose`, and write calibration.json.

Run it again after a change to `auto`, to `source-only` or to the evidence of shift. The loss is the
pinball loss of each estimate's median and of both ends of its interval.
"""

import json
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import field
import numpy as np
import scipy.optimize

import tlkit
from tlkit.diagnosis import estimating
from tlkit.diagnosis.case import Case
from tlkit.diagnosis.estimating import Basis
from tlkit.diagnosis.findings import Shift
from tlkit.diagnosis.judged import Judged
from tlkit.diagnosis.opinions import Advisers

LEVELS = np.array([0.5, 0.05, 0.95])
LEVEL_WEIGHTS = np.array([2, 1, 1])
# What the loss lets each end miss. The rare gross misses of the accuracy cannot be foreseen, and
# covering the last few in a hundred would make every interval half as wide again.
TAILS = {"accuracy": 0.075, "shares": 0.05, "values": 0.05}
# Without shots these cannot be told from the slack, but they let shots move the belief.
SPREADS = "sharpness_spread", "answer_spread"
FIXED = {"accuracy": (*SPREADS, "shares_spread"), "shares": SPREADS, "values": ()}
HALVES = " (halves)"
HALVES_WEIGHT = 0.3
RIDGE, DAMPING = 2e-4, 1e-3


class Example(NamedTuple):
    """A task on which the truth is known. `y` holds the labels of `basis.target`."""

    collection: str
    basis: Basis
    y: Any

    def judging(self, method):
        """With the answers of "adapted" or of "unadapted" as the model's."""
        target = self.basis.target
        opinion = getattr(target, method)
        answers = opinion.argmax(axis=1) if self.y.ndim == 1 else opinion
        target = attrs.evolve(target, answers=answers)
        return self._replace(basis=attrs.evolve(self.basis, target=target))

    def truth(self, question):
        target = self.basis.target
        match question:
            case "accuracy":
                return np.mean(target.answers == self.y)
            case "shares":
                return np.bincount(self.y, minlength=target.adapted.shape[1]) / len(self.y)
            case "error":
                return np.sqrt(np.mean((target.answers - self.y) ** 2))
        return self.y.mean()


def example(collection, kind, source, X, y):
    case = Case.read(source, X, response=kind)
    advisers = Advisers.fit(case.sample, tlkit.Registry.discover(), seed=0)
    support = Shift.of(case.evidence(case.sample.source), len(X)).support
    basis = Basis.gather(case, Judged.of(advisers.adapted, case.task), advisers, support)
    if kind == "values":
        basis, y = basis.output(0), y[:, None] / source[1].std()
    return Example(collection, basis, y)


@cache
def examples(kind):
    """The field tasks, and for each collection the random halves of two of its sources."""
    if kind == "classes":
        tasks = [(t.collection, t.source, t.Xt, t.yt) for t in field.class_tasks()]
    else:
        tasks = [(t.collection, t.source, *t.test) for t in field.value_tasks()]
    found, halved = [example(name, kind, *rest) for name, *rest in tasks], Counter()
    for name, (X, y), *_ in tasks:
        ours, theirs = np.array_split(np.random.default_rng(0).permutation(len(y)), 2)
        if halved[name] < 2 and (kind == "values" or set(y[ours]) == set(y)):
            halved[name] += 1
            found.append(example(name + HALVES, kind, (X[ours], y[ours]), X[theirs], y[theirs]))
    return found


class Linearised:
    """How far the examples' quantiles miss the truth, as linear functions of nearby weights."""

    def __init__(self, found, prior, weights):
        self.weights, free = weights, [s for s in weights if s not in FIXED[prior]]
        self.names = [(setting, sign) for setting in free for sign in weights[setting]]
        self.levels = np.array([0.5, TAILS[prior], 1 - TAILS[prior]])
        self.start = np.array([weights[setting][sign] for setting, sign in self.names])
        asked = [
            (one.judging(method), question)
            for question, own in estimating.PRIORS.items()
            for one in (found if own == prior else ())
            for method in ("adapted", "unadapted")[: 1 if question == "shares" else 2]
        ]
        found = [one for one, _ in asked]
        misses, slopes = zip(*(self._rows(*pair, weights) for pair in asked), strict=True)
        self.misses, self.slopes = np.concatenate(misses), np.concatenate(slopes)
        tasks, rows = Counter(one.collection for one in found), list(map(len, misses))
        worth = [(HALVES_WEIGHT if HALVES in c else 1) / tasks[c] for c, *_ in found]
        self.worth = np.repeat(worth, rows)
        self.origins = np.repeat([one.collection.removesuffix(HALVES) for one in found], rows)

    def _rows(self, one, question, weights):
        basis, truth = one.basis, one.truth(question)
        sums, signs = basis.sums(weights), basis.signs()

        def misses(**changes):
            draws = basis.draws(question, sums | changes, np.random.default_rng(0), 120)
            ends = np.quantile(draws.reshape(120, -1), LEVELS, axis=0).T
            if basis.kind == "classes":
                return ends.clip(0, 1) - np.reshape(truth, (-1, 1))
            # To be of the size of the others: an error's log ratio, and a mean's miss in errors.
            if question == "error":
                return np.log(ends / truth) / 4
            return (ends - truth) / one.truth("error") / 4

        here = misses()
        by_setting = {
            name: (misses(**{name: sums[name] + 0.1}) - here) / 0.1 for name in dict(self.names)
        }
        return here, np.stack([by_setting[name] * signs[sign] for name, sign in self.names], axis=2)

    def improved(self, without=None):
        """The best weights, with one collection left out. Damping keeps them near the start."""
        worth = self.worth * (self.origins != without)
        worth = (worth / worth.sum())[:, None] * LEVEL_WEIGHTS
        ridge = RIDGE * np.array([sign != "constant" for _, sign in self.names])

        def loss(weights):
            step = weights - self.start
            misses = self.misses + self.slopes @ step
            size = np.hypot(misses, 0.005)  # The pinball's corner, rounded.
            value = (worth * (size / 2 + (0.5 - self.levels) * misses)).sum()
            slope = np.tensordot(worth * (misses / size / 2 + 0.5 - self.levels), self.slopes, 2)
            penalty = ridge @ weights**2 + DAMPING * step @ step
            return value + penalty, slope + 2 * ridge * weights + 2 * DAMPING * step

        best = scipy.optimize.minimize(loss, self.start, jac=True, method="BFGS").x
        weights = {setting: dict(row) for setting, row in self.weights.items()}
        for (setting, sign), weight in zip(self.names, best.tolist(), strict=True):
            weights[setting][sign] = round(weight, 3)
        return weights


def fitted(found, prior, weights, rounds=4):
    for _ in range(rounds):
        weights = Linearised(found, prior, weights).improved()
    return weights


if __name__ == "__main__":
    priors = dict(estimating.calibration())
    for kind, questions in estimating.QUESTIONS.items():
        found = examples(kind)
        for prior in {estimating.PRIORS[question] for question in questions}:
            priors[prior] = fitted(found, prior, priors[prior])
    path = Path(estimating.__file__).with_name("calibration.json")
    path.write_text(json.dumps(priors, indent=2) + "\n")
