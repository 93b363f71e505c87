"""Judging a solver without the target's labels."""

from __future__ import annotations

from typing import ClassVar

import attrs
from attrs.validators import ge, gt, le

import tlkit
from tlkit import Paper, param


class _Scorer(tlkit.Scorer):
    """Calls the `function` of that name in `scores`, with its parameters as keywords."""

    function: ClassVar[str]
    sparse = True

    def score(self, solver: tlkit.Solver, task: tlkit.Task, rng: tlkit.Rng) -> float:
        from tlkit_scorers import scores

        if reason := self.unmet(task):
            raise tlkit.UnsuitableTask(f"The scorer {self.name} {reason}.")
        return float(getattr(scores, self.function)(solver, task, rng, **self.settings()))


class Plausibility(_Scorer):
    """How plausible the predicted labels are, given the evidence of what changed.

    The score weighs three merits as `auto` weighs its models: the labels' mean probability under an
    unadapted model that is corrected for label shift; the same once the target's columns have the
    source's means and spreads; and their `consistency`. With different features in the two domains,
    the score is the last alone.

    It is only as good as that evidence, and favours methods that resemble it, as `auto` does.
    """

    name = function = "plausibility"


class Consistency(_Scorer):
    """How well the predicted labels suit both the target's neighbourhoods and the source's classes.

    The score is √(κ·a). κ is the labels' agreement along three-step walks on the target's neighbour
    graph, and a is the accuracy on the source of a kernel regression trained on them, with each
    domain standardised. With different features in the two domains, it is κ alone.

    It takes the classes to be clusters with the source's shares, and so misleads on most tables.
    It favours methods that smooth over neighbours.
    """

    name = function = "consistency"


@attrs.frozen(kw_only=True)
class _OnHeldOutSource(_Scorer):
    held_out: float = param(0.25, "Share of the source to score on.", gt(0), le(0.5))


class Circular(_OnHeldOutSource):
    """Circular validation: transfer to the target and back, and score on held-out source rows.

    It fits twice. A method that makes the same mistake in both directions looks right.
    """

    name = function = "circular"
    papers = (
        Paper(
            authors="Lorenzo Bruzzone and Mattia Marconcini",
            title="Domain adaptation problems: a DASVM classification technique and a circular "
            "validation strategy",
            venue="IEEE Transactions on Pattern Analysis and Machine Intelligence",
            year=2010,
        ),
    )


class ImportanceWeighted(_OnHeldOutSource):
    """Accuracy on held-out source rows, each weighted by how much it looks like the target.

    The weights are the odds of a classifier between the domains, cut off at √n times their mean.
    It assumes a covariate shift, and so punishes methods that move the target.
    """

    name, function = "importance-weighted", "importance_weighted"
    papers = (
        Paper(
            authors="Masashi Sugiyama and Matthias Krauledat and Klaus-Robert Müller",
            title="Covariate shift adaptation by importance weighted cross validation",
            venue="Journal of Machine Learning Research",
            year=2007,
        ),
    )

    def unmet(self, task: tlkit.Task) -> str | None:
        if mismatch := task.feature_mismatch():
            return f"needs the same features in both domains, but {mismatch}"
        return super().unmet(task)


class Entropy(_Scorer):
    """How sure the solver is on the target: 1 less its mean entropy as a share of the greatest.

    It favours a solver that is sure and wrong, and refuses one that gives only labels.
    """

    name = function = "entropy"
    papers = (
        Paper(
            authors="Pietro Morerio and Jacopo Cavazza and Vittorio Murino",
            title="Minimal-entropy correlation alignment for unsupervised deep domain adaptation",
            venue="ICLR",
            year=2018,
        ),
    )


@attrs.frozen(kw_only=True)
class NeighbourhoodDensity(_Scorer):
    """Soft neighbourhood density: how closely the target's probabilities gather in clusters.

    The score is the mean entropy of softmax(cosine between rows' probabilities / temperature), over
    log(n − 1). It favours a solver that predicts few classes, and refuses one that gives only
    labels.
    """

    name, function = "neighbourhood-density", "density"
    papers = (
        Paper(
            authors="Kuniaki Saito and Donghyun Kim and Piotr Teterwak and Stan Sclaroff and "
            "Trevor Darrell and Kate Saenko",
            title="Tune it the right way: unsupervised validation of domain adaptation via soft "
            "neighborhood density",
            venue="ICCV",
            year=2021,
        ),
    )

    temperature: float = param(0.05, "Divides the cosine similarities.", gt(0))


@attrs.frozen(kw_only=True)
class ShotsCv(_Scorer):
    """Cross-validated accuracy on the shots, or for values 1 − squared error / source's variance.

    A solver that uses no shots is fitted once. The score is coarse with few shots, and shots from
    one recording flatter methods that use them.
    """

    name, function = "shots-cv", "shots_cv"
    needs_shots = True
    responses = frozenset({"classes", "values"})

    folds: int = param(4, "Parts to divide the shots into.", ge(2))


@tlkit.hookimpl
def tlkit_scorers() -> list[type[tlkit.Scorer]]:
    return [
        Plausibility,
        Consistency,
        Circular,
        ImportanceWeighted,
        Entropy,
        NeighbourhoodDensity,
        ShotsCv,
    ]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"scorer:classes": [Plausibility], "scorer:values": [ShotsCv]}
