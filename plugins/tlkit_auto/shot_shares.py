"""What shots say of the target's class shares, which is nothing unless they were drawn at random.

Two things betray shots that were picked. Their counts follow a plan: one class only, or equally
many of each. Or the source's model answers them otherwise than it answers the unlabelled rows.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from tlkit import Array, Task
from tlkit.adapt.evidence import factors_towards
from tlkit.adapt.scaling import too_few_rows
from tlkit.numerics import nearest_mixture, one_hot, unit_rows
from tlkit_auto.candidates import Candidates

_NARROWLY, _WIDELY = 200, 4  # Shares vary about the expected ones like counts of so many rows.
_PLANNED, _OTHERWISE_PICKED = 0.2, 0.01  # Prior odds against random: of each plan, and of the rest.
_LEAST_VARIANCE = 0.1  # Of a probability within a class, as one imagined shot shows it.
_LEVEL = 0.01  # The p-value of the rows at which picking is as likely as not.


class ShotShares(NamedTuple):
    """The target's `shares`, their variance `doubt`, and the chance that the shots are `random`.

    `beliefs` are the probabilities of some unlabelled `rows` under those shares, without the shots.
    """

    shares: Array
    doubt: float
    random: float
    rows: Array
    beliefs: Array
    explanation: str

    @classmethod
    def of(cls, task: Task, candidates: Candidates | None, n_rows: int) -> Self:
        assert task.shots is not None
        labels = one_hot(task.shots.y, task.n_classes)
        counts, rows = labels.sum(axis=0), task.target.X[:0]
        sizes = np.bincount(task.source.y, minlength=task.n_classes) + 1
        before = sizes / sizes.sum()
        expected = candidates.evidence.shares if candidates else before
        expected = expected if task.shares is None else task.shares
        odds, beliefs = _odds_of_a_plan(counts, (expected + before) / 2), labels[:0]
        if candidates and not too_few_rows(candidates.sample, task.n_classes):
            rows, beliefs = candidates.sample, candidates.evidence.signs.probabilities
        if candidates and (len(beliefs) or task.source):  # Failing those, beside the source's rows.
            answers, step = candidates.plain.predict_proba, len(task.source) // 500 + 1
            usual = beliefs if len(beliefs) else answers(task.source.X[::step])
            odds += (_LEVEL / _p_value(answers(task.shots.X), usual)) ** 2
        random, doubt, said = float(1 / (1 + odds)), 0.0, ""
        if task.shares is None:
            weight = random * _chance_of_a_change(counts, expected)
            weight *= len(labels) / (len(labels) + _WIDELY)
            doubt = np.mean(((1 - weight) * (expected - before) / 2) ** 2) + 1e-3
            expected = weight * counts / len(labels) + (1 - weight) * expected
            doubt += np.mean(expected * (1 - expected)) / (2 * _WIDELY + random * len(labels))
            said = (
                "The shots look like a random sample, so they inform the class shares."
                if random > 0.5
                else "The shots look picked, so they teach the classes but not their shares."
            )
        if len(beliefs):
            beliefs = unit_rows((beliefs + 1e-6) * factors_towards(beliefs, expected), order=1)
        return cls(expected, doubt, random, rows[:n_rows], beliefs[:n_rows], said)

    def counted(self, members: Array, answers: Array, mean: Array) -> Self:
        """With what a model that learnt from the shots says of the unlabelled rows: their `mean`.

        That is a mixture of its mean held-out `answers` for each class, whose `members` are weights
        of rows. The shares that fit it count as far as those means are sure.
        """
        means = members.T @ answers
        variances = np.maximum(members.T @ answers**2 - means**2, 0).mean(axis=1)
        errors = np.sum(members**2, axis=0)  # One over the number of rows.
        noise = self.shares**2 @ ((variances + _LEAST_VARIANCE * errors) * errors)
        return self._replace(shares=nearest_mixture(means, mean, self.shares, noise / self.doubt))


def _log_chance(counts: Array, concentrations: Array) -> float:
    """Of the counts, if the shares are drawn from a Dirichlet distribution."""
    ways = scipy.special.gammaln(counts + concentrations) - scipy.special.gammaln(concentrations)
    total = np.log(counts.sum()) + scipy.special.betaln(concentrations.sum(), counts.sum())
    return float(np.sum(ways - scipy.special.gammaln(counts + 1)) + total)


def _odds_of_a_plan(counts: Array, expected: Array) -> float:
    """Against a random sample. Nobody plans to label only the classes that are common anyway."""
    present, k = counts > 0, len(counts)
    picked = _OTHERWISE_PICKED * np.exp(_log_chance(counts, np.ones(k)))
    if np.ptp(counts[present]) == 0 and (counts.max() > 1 or present.all()):
        wanted = 1 if present.all() else expected[~present].sum() ** 2
        picked += _PLANNED * wanted / scipy.special.binom(k, present.sum())
    return float(picked / (np.exp(_log_chance(counts, _WIDELY * expected + 0.05)) + 1e-100))


def _chance_of_a_change(counts: Array, expected: Array) -> float:
    """That random shots come from other shares than expected, with even odds beforehand."""
    other, same = (_log_chance(counts, n * expected + 0.05) for n in (_WIDELY, _NARROWLY))
    return float(scipy.special.expit(other - same))


def _p_value(shots: Array, rows: Array) -> float:
    """That both have the same mean probabilities, by a z-test of each class (Bonferroni)."""
    variances = np.vstack([shots, rows]).var(axis=0) * (1 / len(shots) + 1 / len(rows))
    largest = np.max(np.abs(shots.mean(axis=0) - rows.mean(axis=0)) / np.sqrt(variances + 1e-9))
    return float(np.clip(2 * scipy.special.ndtr(-largest) * (shots.shape[1] - 1), 1e-12, 1))
