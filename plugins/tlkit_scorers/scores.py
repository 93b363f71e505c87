"""The scores: by how well a solver's answers suit both domains, or by labels kept from it."""

import functools
from typing import Any

import attrs
import numpy as np
from scipy.special import entr

import tlkit
from tlkit import Array, Codes, Labelled, Rng, Solver, Task, UnsuitableTask, numerics
from tlkit.adapt.evidence import weigh
from tlkit.adapt.ratios import by_discriminator
from tlkit.adapt.scaling import harmoniser, scaled
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted

_MOST_ROWS = 2000  # Of each domain, that a score looks at.
_NEIGHBOURS, _STEPS = 10, 3


def plausibility(solver: Solver, task: Task, rng: Rng) -> float:
    judge = _judge(task, rng)
    return judge.plausibility(_predicted(solver, task, judge.task.target.X, rng))


def consistency(solver: Solver, task: Task, rng: Rng) -> float:
    judge = _judge(task, rng)
    return judge.consistency(_predicted(solver, task, judge.task.target.X, rng))


class Judge:
    """What samples of both domains say of any labels for that of the target."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self._seed = task, seed
        self._is_comparable = bool(len(task.source)) and not task.feature_mismatch()
        source = task.source.X if self._is_comparable else task.target.X[:0]
        self._dense = dense_domains(source, task.target.X, np.random.default_rng(seed))
        rng = np.random.default_rng(seed)
        graph, self._anchors = numerics.Graph.fit(self._dense.target, _NEIGHBOURS, rng)
        self._walk = graph.walk()
        if self._is_comparable:
            each = scaled(self._dense.source, self._dense.target)
            self._ours, self._theirs = (
                numerics.on_sphere(X, numerics.typical_length(X) / 2)
                for X in (each.source, each.target)
            )

    def consistency(self, predicted: Codes) -> float:
        smoothness = numerics.walk_agreement(self._walk, predicted[self._anchors], _STEPS)
        if not self._is_comparable:
            return smoothness
        carried = numerics.kernel_labels(self._ours, self._theirs, predicted)
        return float(np.sqrt(smoothness * np.mean(carried == self.task.source.y)))

    def plausibility(self, predicted: Codes) -> float:
        """The labels' merit under each kind of shift, weighed by the evidence for it."""
        if not self._is_comparable:
            return self.consistency(predicted)
        beliefs, vote = self._beliefs
        merit = beliefs[np.arange(len(predicted)), predicted].mean()
        return float(merit + vote * self.consistency(predicted))

    @functools.cached_property
    def _beliefs(self) -> tuple[Array, float]:
        """The sum of an unadapted model's probabilities for the target as it is and harmonised,
        each times its vote; and the vote that is left for self-training.
        """
        task, rows, rng = self.task, self._dense, np.random.default_rng(self._seed)
        source, X = task.source, task.target.X
        evidence = weigh(rows.source, source.y, rows.target, rng, source.groups, known=task.shares)
        model = fit_unadapted(source.X, source.y, task.n_classes, rng)
        plain = model.predict_proba(X)
        # Harmonising sparse columns would fill them in.
        aligned = plain if rows.steps else model.predict_proba(harmoniser(source.X, X)(X))
        evidence = evidence.informed(plain)
        corrected = numerics.unit_rows(plain * evidence.class_factors, order=1)
        votes = evidence.votes
        return votes["unadapted"] * corrected + votes["harmonised"] * aligned, votes["self-trained"]


_latest: dict[bytes, Judge] = {}  # One judge serves all the solvers that are scored on a task.


def _judge(task: Task, rng: Rng) -> Judge:
    if len(task.target) < 2:
        raise UnsuitableTask("This scorer needs 2 or more unlabelled target rows.")
    source = task.source.resampled()
    if len(source):
        source = source.take(numerics.sample_by_class(source.y, _MOST_ROWS, rng))
    target, seed = task.target.take(_some_target_rows(task, rng)), int(rng.integers(2**63))
    sample = attrs.evolve(task, source=source, target=target, shots=None, pairs=None)
    if not numerics.stays_sparse(source.X, target.X):
        sample = sample.map_rows(tlkit.dense)
    key = _fingerprint(sample, seed)
    judge = _latest.get(key) or Judge(sample, seed)
    _latest.clear()
    return _latest.setdefault(key, judge)


def _fingerprint(task: Task, seed: int) -> bytes:
    source, target = task.source, task.target
    groups = None if source.groups is None else source.groups.tolist()
    form = source.X.shape, tlkit.is_sparse(source.X), source.columns, target.columns
    arrays = source.y, numerics.row_hashes(source.X), numerics.row_hashes(target.X)
    return repr((form, groups, task.shares, seed)).encode() + b"".join(a.tobytes() for a in arrays)


def entropy(solver: Solver, task: Task, rng: Rng) -> float:
    return certainty(_probabilities(solver, task, rng))


def density(solver: Solver, task: Task, rng: Rng, temperature: float) -> float:
    return neighbourhood_density(_probabilities(solver, task, rng), temperature)


def certainty(probabilities: Array) -> float:
    """1 − mean entropy / log(classes)."""
    return float(1 - entr(probabilities).sum(axis=1).mean() / np.log(probabilities.shape[1]))


def neighbourhood_density(probabilities: Array, temperature: float) -> float:
    """The mean entropy of softmax(cosine / temperature) over the other rows, / log(n − 1)."""
    n_rows, directions, total = len(probabilities), numerics.unit_rows(probabilities), 0.0
    if n_rows < 3:
        raise UnsuitableTask("Neighbourhood density needs 3 or more unlabelled target rows.")
    for block in numerics.row_blocks(n_rows, n_rows):
        similarities = directions[block] @ directions.T / temperature
        np.fill_diagonal(similarities[:, block], -np.inf)
        total += entr(numerics.normalise_logs(similarities)[0]).sum()
    return float(total / n_rows / np.log(n_rows - 1))


def circular(solver: Solver, task: Task, rng: Rng, held_out: float) -> float:
    """Label the target, let the solver carry those labels back, and score on the source."""
    kept, held = split_source(task, held_out, rng)
    forward = _predicted(solver, attrs.evolve(task, source=kept), task.target.X, rng)
    classes, codes = np.unique(forward, return_inverse=True)
    if len(classes) == 1:
        return float(np.mean(held.y == classes[0]))
    shots = None
    if task.shots is not None:  # The way back gets as many shots for each class as the way out.
        per_class = -(-len(task.shots) // task.n_classes)
        first = numerics.ranks_in_class(kept.y, rng.random(len(kept))) < per_class
        shots = kept.take(first & np.isin(kept.y, classes))
        shots = attrs.evolve(shots, y=np.searchsorted(classes, shots.y))
    source = Labelled(task.target.X, codes, columns=task.target.columns)
    pairs = None if task.pairs is None else tlkit.Pairs(task.pairs.target, task.pairs.source)
    back = attrs.evolve(task, source=source, target=kept.unlabelled(), shots=shots, pairs=pairs)
    backward = _predicted(solver, attrs.evolve(back, response=tlkit.Classes(classes)), held.X, rng)
    return float(np.mean(classes[backward] == held.y))


def importance_weighted(solver: Solver, task: Task, rng: Rng, held_out: float) -> float:
    """Σ w·[right] / Σ w over held-out source rows, where w = p_target(x) / p_source(x)."""
    kept, held = split_source(task, held_out, rng)
    found = _predicted(solver, attrs.evolve(task, source=kept), held.X, rng)
    # The cap of √n times the mean (Ionides 2008) keeps one row from deciding the score.
    target = task.target.X[_some_target_rows(task, rng)]
    weights = by_discriminator(held.X, target, bound=np.sqrt(len(held)))
    weights = weights if held.weights is None else weights * held.weights
    return float(np.average(found == held.y, weights=weights))


def shots_cv(solver: Solver, task: Task, rng: Rng, folds: int) -> float:
    """Each shot is predicted by a model that had neither its label nor its twin in the source."""
    shots = task.shots
    assert shots is not None
    if shots.y.ndim == 1:
        parts = numerics.folds_by_class(shots.y, folds, rng)
    else:
        parts = numerics.folds_by_group(len(shots), shots.groups, folds, rng)
    pairs = solver.needs.relevant(task).pairs
    twins = np.empty(0, int) if pairs is None else numerics.equal_rows(pairs.target, shots.X)
    if solver.needs.shots == "unused" and (twins < 0).all():
        parts = [np.arange(len(shots))]
    elif len(shots) < 2:
        raise UnsuitableTask("Cross-validation needs 2 or more shots.")
    answers = np.empty_like(shots.y)
    for held in parts:
        rest = attrs.evolve(task, shots=shots.take(np.delete(np.arange(len(shots)), held)))
        if pairs is not None:
            kept = ~np.isin(twins, held)
            rest = attrs.evolve(rest, pairs=pairs.take(kept) if kept.any() else None)
        answers[held] = _predicted(solver, rest, shots.X[held], rng).reshape(answers[held].shape)
    if task.response.kind == "classes":
        return float(np.mean(answers == shots.y))
    variances = (task.source if len(task.source) else shots).y.var(axis=0)
    return float(1 - np.mean((answers - shots.y) ** 2 / np.where(variances > 0, variances, 1)))


def split_source(task: Task, share: float, rng: Rng) -> tuple[Labelled, Labelled]:
    """Rows to fit on, which include every class, and rows to score on."""
    if not len(task.source):
        raise UnsuitableTask("This scorer needs the source's rows, not a trained model.")
    held = numerics.rows_to_hold_out(task.source, share, rng)
    if not held.any():
        raise UnsuitableTask("No source row can be held out, as each class has only one.")
    return task.source.take(~held), task.source.take(held)


def _fitted(solver: Solver, task: Task, rng: Rng) -> Any:
    """The solver gets a generator of its own, so every solver is judged on the same rows."""
    task = solver.needs.visible(task)
    if reason := solver.unmet(task):
        raise UnsuitableTask(f"{solver.name} {reason}.")
    return solver.fit(task, np.random.default_rng(rng.integers(2**63)))


def _predicted(solver: Solver, task: Task, X: Array, rng: Rng) -> Any:
    answers = solver.needs.apply(_fitted(solver, task, rng).predict, X)
    return answers.astype(np.intp) if task.response.kind == "classes" else answers


def _probabilities(solver: Solver, task: Task, rng: Rng) -> Array:
    """For a sample of the target. Bare labels are refused, since they would always win."""
    model = _fitted(solver, task, rng)
    if hasattr(model, "predict_proba"):
        X = task.target.X[_some_target_rows(task, rng)]
        probabilities = solver.needs.apply(model.predict_proba, X).astype(float)
        if not np.isin(probabilities, (0, 1)).all():
            return probabilities
    raise UnsuitableTask(f"This scorer needs probabilities, but {solver.name} gives only labels.")


def _some_target_rows(task: Task, rng: Rng) -> Codes:
    return rng.permutation(len(task.target))[:_MOST_ROWS]
