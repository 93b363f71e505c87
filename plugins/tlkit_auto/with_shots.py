"""Choosing when some target rows have labels: by Bayesian stacking, with the evidence as prior."""

import contextlib
from collections.abc import Mapping

import numpy as np
import scipy

from tlkit import Array, Codes, Rng, Solver, Task, UnsuitableTask
from tlkit.numerics import folds_by_class, one_hot
from tlkit.parts import Vote
from tlkit_auto.candidates import Candidates
from tlkit_auto.choice import Choice, accounts, listed, notable
from tlkit_auto.entrants import Entrant, Entrants

_FOLDS, _DRAWS = 4, 4000
_OPEN_MIND = 0.6  # The part of the prior that all entrants share equally.
_CONCENTRATION = 2.0
_PER_ERROR = 1.25  # The log likelihood that a unit of squared error costs.
_APART = "sources apart"


def choose(
    task: Task,
    candidates: Candidates | None,
    apart: Choice | None,
    solvers: Mapping[str, Solver],
    judges: int,
    rng: Rng,
) -> Choice:
    """The first shots are the `judges`. Without `candidates` the domains have different features.

    `apart` is what several sources give without the shots.
    """
    assert task.shots is not None
    y, field = task.shots.y[:judges], Entrants(task, task.shots, rng)
    entrants = (field.own(candidates) if candidates else {}) | field.of(solvers)
    if apart:
        entrants[_APART] = Entrant.ready(0.5, apart.vote, task.shots)
    if candidates and len(np.unique(task.shots.y)) < task.n_classes:
        entrants.pop("target-only", None)  # It would rule out every class that has no shot.
    answers = _cross_validated(entrants, y, task.n_classes, rng)
    if not answers:
        raise UnsuitableTask("For other features, auto needs em-slgmm, em-lvq or target-only.")

    errors = np.array(list(answers.values())) - one_hot(y, task.n_classes)
    priors = np.array([entrants[name].prior for name in answers])
    weights = notable(dict(zip(answers, stack(errors, priors, rng), strict=True)))
    right = listed({name: np.sum(P.argmax(axis=1) == y) for name, P in answers.items()}, "d")
    sentences = (
        accounts(candidates.evidence) if candidates and candidates.can_adapt else "",
        f"Models: {listed(weights)}.",
        f"Right of {len(y)} shots in cross-validation: {right}." if len(y) > 1 else "",
        apart.explanation if apart and _APART in weights else "",
    )
    vote = Vote({name: entrants[name].fit() for name in weights}, weights)
    sourced = sum(weights.get(name, 0) for name in ("unadapted", "pooled", "harmonised", _APART))
    return Choice(vote, " ".join(filter(None, sentences)), 1.0, 0.1 + 0.9 * sourced)


def stack(errors: Array, priors: Array, rng: Rng) -> Array:
    """The posterior mean of the mixing weights, from errors as models × shots × classes.

    The prior is a Dirichlet, and the likelihood falls exponentially with the mixture's Brier score.
    """
    priors = (1 - _OPEN_MIND) * priors / (priors.sum() or 1) + _OPEN_MIND / len(priors)
    draws, flat = rng.dirichlet(_CONCENTRATION * priors, _DRAWS), errors.reshape(len(errors), -1)
    scores = np.sum(draws @ (flat @ flat.T) * draws, axis=1)
    weights: Array = scipy.special.softmax(-_PER_ERROR * scores) @ draws
    return weights


def _cross_validated(
    entrants: Mapping[str, Entrant], y: Codes, n_classes: int, rng: Rng
) -> dict[str, Array]:
    """Each entrant's held-out probabilities. A single shot gets none, and so tells nothing."""
    folds, answers = folds_by_class(y, _FOLDS, rng) if len(y) > 1 else [], {}
    for name, entrant in entrants.items():
        with contextlib.suppress(UnsuitableTask):
            found = np.zeros((len(y), n_classes))
            for fold in folds:
                found[fold] = entrant.held_out(fold)
            answers[name] = found
    return answers
