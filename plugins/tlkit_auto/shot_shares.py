"""What shots say of the target's class shares, which is nothing unless they were drawn at random.

Two things betray shots that were picked. Their counts follow a plan: one class only, or equally
many of each. Or the source's model answers them otherwise than it answers the unlabelled rows.
Neither counts against shots that cover the target better than chance would, as those from `suggest`
do. Each shot stands for the rows that lie nearest to it.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from tlkit import Array, Codes, Task
from tlkit.adapt.coverage import coverage, placed
from tlkit.adapt.scaling import too_few_rows
from tlkit.numerics import nearest_mixture
from tlkit_auto.candidates import Candidates

_NARROWLY, _WIDELY = 200, 4  # Shares vary about the expected ones like counts of so many rows.
_PLANNED, _OTHERWISE_PICKED = 1.0, 0.01  # Prior odds against random: of each plan, and of the rest.
_LEAST_VARIANCE = 0.1  # Of a probability within a class, as one imagined shot shows it.
_ROWS = 500  # Unlabelled ones, to judge the coverage on.
_LEVEL = 0.01  # The p-value of the rows at which picking is as likely as not.


class ShotShares(NamedTuple):
    """The target's `shares`, their variance `doubt`, and the chance that the shots are `random`.

    They are `typical` as far as they stand for whole classes, as confirmed cases do and alarms do
    not. `beliefs` are the probabilities of some unlabelled `rows` without the shots.
    """

    shares: Array
    doubt: float
    random: float
    typical: float
    rows: Array
    beliefs: Array

    @classmethod
    def of(cls, task: Task, candidates: Candidates | None, vote: Any, n_rows: int) -> Self:
        """`vote` is what the candidates give without the shots."""
        assert task.shots is not None
        n, counts = len(task.shots), np.bincount(task.shots.y, minlength=task.n_classes)
        sizes = np.bincount(task.source.y, minlength=task.n_classes) + 1
        before, rows, beliefs = sizes / sizes.sum(), task.target.X[:0], np.empty((0, len(sizes)))
        expected = candidates.evidence.shares if candidates else before
        odds, seen = _odds_of_a_plan(counts, before, expected), counts.astype(float)
        if candidates and not too_few_rows(candidates.sample, task.n_classes):
            rows, beliefs = candidates.sample, vote.predict_proba(candidates.sample)
        if candidates and (len(beliefs) or task.source):  # Failing those, beside the source's rows.
            step = len(task.source) // 500 + 1
            usual = beliefs if len(beliefs) else vote.predict_proba(task.source.X[::step])
            answers = vote.predict_proba(task.shots.X)
            odds += (_LEVEL / _p_value(answers, usual)) ** 2
        if candidates and candidates.can_adapt and len(beliefs) and n <= n_rows:
            X = candidates.dense.target[np.r_[:n, n + candidates.order[:_ROWS]]]
            points = placed(X, np.vstack([answers, beliefs[:_ROWS]]), candidates.rng)
            chance, cells = coverage(points, n, candidates.rng)
            odds *= min(chance / _LEVEL, 1) ** 2
            seen = n * np.bincount(task.shots.y, cells, task.n_classes)
        random = float(1 / (1 + odds))
        if len(beliefs):  # Picked shots leave the shares where the vote has them.
            expected = random * expected + (1 - random) * beliefs.mean(axis=0)
        weight = random * _chance_of_a_change(seen, expected) * n / (n + _WIDELY)
        doubt = np.mean(((1 - weight) * (expected - before) / 2) ** 2) + 1e-3
        shares = weight * seen / n + (1 - weight) * expected
        doubt += np.mean(shares * (1 - shares)) / (2 * _WIDELY + random * n)
        if task.shares is not None:
            shares, doubt = task.shares, 0.0
        typical = random + (1 - random) * _follow_a_plan(counts) * shares[counts > 0].sum()
        return cls(shares, doubt, random, typical, rows[:n_rows], beliefs[:n_rows])

    @property
    def explanation(self) -> str:
        if self.random > 0.5:
            return "The shots look like a fair sample, so they inform the class shares."
        return "The shots look picked, so they teach the classes but not their shares."

    def counted(self, members: Array, answers: Array, mean: Array) -> Self:
        """With what a model that learnt from the shots says of the unlabelled rows: their `mean`.

        That is a mixture of its mean held-out `answers` for each class, whose `members` are weights
        of rows. The shares that fit it count as far as those means are sure and typical.
        """
        means = members.T @ answers
        variances = np.maximum(members.T @ answers**2 - means**2, 0).mean(axis=1)
        errors = np.sum(members**2, axis=0)  # One over the number of rows.
        noise = self.shares**2 @ ((variances + _LEAST_VARIANCE * errors) * errors)
        doubt = self.doubt * self.typical**4 + 1e-9
        return self._replace(shares=nearest_mixture(means, mean, self.shares, noise / doubt))


def _log_chance(counts: Array | Codes, concentrations: Array) -> float:
    """Of the counts, if the shares are drawn from a Dirichlet distribution."""
    ways = scipy.special.gammaln(counts + concentrations) - scipy.special.gammaln(concentrations)
    total = np.log(counts.sum()) + scipy.special.betaln(concentrations.sum(), counts.sum())
    return float(np.sum(ways - scipy.special.gammaln(counts + 1)) + total)


def _follow_a_plan(counts: Codes) -> bool:
    return bool(np.ptp(counts[counts > 0]) == 0 and (counts.max() > 1 or counts.all()))


def _odds_of_a_plan(counts: Codes, before: Array, expected: Array) -> float:
    """Against a random sample. Nobody plans to label only the classes that are common anyway."""
    present, k = counts > 0, len(counts)
    picked = _OTHERWISE_PICKED * np.exp(_log_chance(counts, np.ones(k)))
    if _follow_a_plan(counts):
        wanted = 1 if present.all() else before[~present].sum() ** 2
        picked += _PLANNED * wanted / scipy.special.binom(k, present.sum())
    return float(
        picked / (np.exp(_log_chance(counts, _WIDELY * (before + expected) / 2 + 0.05)) + 1e-100)
    )


def _chance_of_a_change(counts: Array, expected: Array) -> float:
    """That random shots come from other shares than expected, with even odds beforehand."""
    other, same = (_log_chance(counts, n * expected + 0.05) for n in (_WIDELY, _NARROWLY))
    return float(scipy.special.expit(other - same))


def _p_value(shots: Array, rows: Array) -> float:
    """That both have the same mean probabilities, by a z-test of each class (Bonferroni)."""
    variances = np.vstack([shots, rows]).var(axis=0) * (1 / len(shots) + 1 / len(rows))
    largest = np.max(np.abs(shots.mean(axis=0) - rows.mean(axis=0)) / np.sqrt(variances + 1e-9))
    return float(np.clip(2 * scipy.special.ndtr(-largest) * (shots.shape[1] - 1), 1e-12, 1))
