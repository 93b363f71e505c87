"""Choosing when some target rows have labels: by Bayesian stacking, with the evidence as prior."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Labelled, Rng, Solver, Task, UnsuitableTask, stacked
from tlkit.adapt.scaling import too_few_rows
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import folds_by_class, one_hot, sample_by_class, stays_sparse
from tlkit.parts import Adapted, Chain, Map, Vote
from tlkit_auto.candidates import Candidates
from tlkit_auto.choice import Choice, accounts, listed, notable
from tlkit_auto.unlabelled import by_evidence

_FOLDS, _DRAWS = 4, 4000
_MOST_SOURCE_ROWS = 10_000  # For the peers, and in cross-validation.
_OPEN_MIND = 0.6  # The part of the prior that all candidates share equally.
_CONCENTRATION = 2.0
_APART = "sources apart"
_PER_ERROR = 1.25  # The log likelihood that a unit of squared error costs.


class Entrant(NamedTuple):
    """`held_out` gives the probabilities of some shots, from the others."""

    prior: float
    fit: Callable[[], Any]
    held_out: Callable[[Codes], Array]


def choose(
    task: Task,
    candidates: Candidates | None,
    apart: Choice | None,
    peers: Mapping[str, Solver],
    most: int,
    rng: Rng,
) -> Choice:
    """Without `candidates` the domains have different features. The first `most` shots judge.

    `apart` is what several sources give without the shots.
    """
    shots = task.shots
    assert shots is not None
    y, source = (
        shots.y[:most],
        task.source.take(sample_by_class(task.source.y, _MOST_SOURCE_ROWS, rng)),
    )
    entrants = dict(_own(task, shots, source, candidates)) if candidates else {}
    if apart:
        entrants[_APART] = _ready(0.5, apart.vote, shots)
    entrants |= _peers(attrs.evolve(task, source=source), shots, peers, bool(entrants), rng)
    folds = folds_by_class(y, _FOLDS, rng) if len(y) > 1 else []
    answers = {}
    for name, entrant in entrants.items():
        with contextlib.suppress(UnsuitableTask):
            found = np.zeros((len(y), task.n_classes))
            for fold in folds:
                found[fold] = entrant.held_out(fold)
            answers[name] = found
    if not answers:
        raise UnsuitableTask("auto needs em-slgmm, em-lvq or target-only for other features.")

    errors = np.array(list(answers.values())) - one_hot(y, task.n_classes)
    stacking = stack(errors, np.array([entrants[name].prior for name in answers]), rng)
    weights = notable(dict(zip(answers, stacking, strict=True)))
    right = {name: np.sum(found.argmax(axis=1) == y) for name, found in answers.items()}
    sentences = [accounts(candidates.evidence)] if candidates and candidates.can_adapt else []
    sentences.append(f"Models: {listed(weights)}.")
    sentences.append(
        f"Right of {len(y)} shots in cross-validation: {listed(right, 'd')}."
        if folds
        else "One shot cannot tell them apart."
    )
    sentences += [apart.explanation] if apart and _APART in weights else []
    vote = Vote({name: entrants[name].fit() for name in weights}, weights)
    from_source = sum(
        weights.get(name, 0) for name in ("unadapted", "pooled", "harmonised", _APART)
    )
    return Choice(vote, " ".join(sentences), 1.0, 0.1 + 0.9 * from_source)


def stack(errors: Array, priors: Array, rng: Rng) -> Array:
    """The posterior mean of the mixing weights, from errors as models × shots × classes.

    The prior is a Dirichlet, and the likelihood falls exponentially with the mixture's Brier score.
    """
    priors = (1 - _OPEN_MIND) * priors / (priors.sum() or 1) + _OPEN_MIND / len(priors)
    draws, flat = rng.dirichlet(_CONCENTRATION * priors, _DRAWS), errors.reshape(len(errors), -1)
    scores = np.sum(draws @ (flat @ flat.T) * draws, axis=1)
    weights: Array = scipy.special.softmax(-_PER_ERROR * scores) @ draws
    return weights


def _own(
    task: Task, shots: Labelled, sample: Labelled, candidates: Candidates
) -> Iterator[tuple[str, Entrant]]:
    def pooled(steps: tuple[Map, ...], part: float, held: Codes | None = None) -> Adapted:
        """The shots weigh `part` of the source. Cross-validation does without the forest."""
        ours, theirs = (task.source, shots) if held is None else (sample, _without(shots, held))
        weights = np.r_[
            np.ones(len(ours)), np.full(len(theirs), 1 + part * len(ours) / len(theirs))
        ]
        X, y = (
            stacked([ours.X, Chain(steps)(theirs.X).astype(ours.X.dtype)]),
            np.r_[ours.y, theirs.y],
        )
        head = fit_unadapted(
            X, y, task.n_classes, candidates.rng, weights / weights.mean(), held is None
        )
        return Adapted(steps, head)

    def pooling(prior: float, *how: Any) -> Entrant:
        return Entrant(
            prior,
            partial(pooled, *how),
            lambda held: pooled(*how, held).predict_proba(shots.X[held]),
        )

    priors = by_evidence(candidates.evidence)
    half = priors["unadapted"] / 2
    yield "unadapted", _ready(half, candidates.unadapted(), shots)
    yield "pooled", pooling(half, (), 0.5)
    if candidates.can_adapt and not candidates.is_sparse:
        yield "harmonised", pooling(priors["harmonised"], (candidates.harmoniser,), 0.25)
    if not too_few_rows(task.target.X, task.n_classes):
        training, y = candidates.training, shots.y[: candidates.fixed]
        model, alignment = training.fit(np.arange(len(y)), y)

        def held_out(held: Codes) -> Array:
            known = np.delete(np.arange(len(y)), held)
            return training.probabilities(training.label(alignment, known, y[known]))[held]

        yield "self-trained", Entrant(priors["self-trained"], lambda: model, held_out)


def _peers(
    task: Task, shots: Labelled, peers: Mapping[str, Solver], has_others: bool, rng: Rng
) -> Iterator[tuple[str, Entrant]]:
    def fit(solver: Solver, rows: Labelled) -> Any:
        return solver.fit(solver.needs.visible(attrs.evolve(task, shots=rows)), rng)

    def held_out(solver: Solver, held: Codes) -> Array:
        return solver.needs.apply(fit(solver, _without(shots, held)).predict_proba, shots.X[held])

    for name, solver in peers.items():
        # It would rule out every class that has no shot.
        blind = name == "target-only" and has_others and len(set(shots.y)) < task.n_classes
        too_large = stays_sparse(task.source.X, task.target.X) and not solver.needs.sparse
        if not (blind or too_large or solver.unmet(solver.needs.relevant(task))):
            yield name, Entrant(0.0, partial(fit, solver, shots), partial(held_out, solver))


def _ready(prior: float, model: Any, shots: Labelled) -> Entrant:
    """A model that never saw the shots' labels."""
    return Entrant(prior, lambda: model, lambda held: model.predict_proba(shots.X[held]))


def _without(rows: Labelled, held: Codes) -> Labelled:
    return rows.take(np.delete(np.arange(len(rows)), held))
