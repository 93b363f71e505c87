"""Scores that ask how well a solver's answers suit what can be seen of the two domains."""

import functools
from typing import NamedTuple

import attrs
import numpy as np
from scipy.special import entr

from tlkit import Array, Codes, Rng, Solver, Task, UnsuitableTask, dense, is_sparse
from tlkit.adapt.evidence import Evidence, weigh
from tlkit.adapt.scaling import Domains, harmoniser, scaled
from tlkit.adapt.sparse import dense_domains
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import (
    Graph,
    Sparse,
    kernel_labels,
    normalise_logs,
    on_sphere,
    row_blocks,
    row_hashes,
    sample_by_class,
    stays_sparse,
    typical_length,
    unit_rows,
    walk_agreement,
)
from tlkit_scorers.fitting import MOST_ROWS, Fitted, require_target_rows, some_rows

_NEIGHBOURS, _STEPS = 10, 3


class Beliefs(NamedTuple):
    """An unadapted model's probabilities for the target, as it is and with its columns aligned."""

    evidence: Evidence
    plain: Array
    aligned: Array

    def plausibility(self, predicted: Codes, consistency: float) -> float:
        """The labels' merit under each kind of shift, weighed by the evidence for it."""
        votes, chosen = self.evidence.votes, (np.arange(len(predicted)), predicted)
        merits = {
            "unadapted": unit_rows(self.plain * self.evidence.class_factors, order=1)[
                chosen
            ].mean(),
            "harmonised": self.aligned[chosen].mean(),
            "self-trained": consistency,
        }
        return float(sum(votes[name] * merit for name, merit in merits.items()))


@attrs.frozen(slots=False)
class Judge:
    """Samples of both domains. What it learns of them serves every solver that is judged there."""

    fingerprint: bytes
    task: Task = attrs.field(eq=False)
    seed: int

    @classmethod
    def of(cls, task: Task, rng: Rng) -> "Judge":
        source = task.source.resampled()
        source = source.take(sample_by_class(source.y, MOST_ROWS, rng)) if len(source) else source
        target = task.target.take(some_rows(len(task.target), rng))
        sample = attrs.evolve(task, source=source, target=target, shots=None, pairs=None)
        if not stays_sparse(source.X, target.X):
            sample = sample.map_rows(dense)
        return _latest(cls(_fingerprint(sample), sample, int(rng.integers(2**63))))

    def consistency(self, predicted: Codes) -> float:
        walk, anchors = self._neighbourhoods
        smoothness = walk_agreement(walk, predicted[anchors], _STEPS)
        if not self._is_comparable:
            return smoothness
        carried = kernel_labels(*self._standardised, predicted)
        return float(np.sqrt(smoothness * np.mean(carried == self.task.source.y)))

    def plausibility(self, predicted: Codes) -> float:
        consistency = self.consistency(predicted)
        if not self._is_comparable:
            return consistency
        return self.beliefs.plausibility(predicted, consistency)

    @functools.cached_property
    def beliefs(self) -> Beliefs:
        source, target, rng = self.task.source, self.task.target, np.random.default_rng(self.seed)
        rows = self._dense
        evidence = weigh(
            rows.source, source.y, rows.target, rng, source.groups, known=self.task.shares
        )
        model = fit_unadapted(source.X, source.y, self.task.n_classes, rng)
        aligned = plain = model.predict_proba(target.X)
        if not rows.steps:  # Aligning sparse columns would fill them in.
            aligned = model.predict_proba(harmoniser(source.X, target.X)(target.X))
        return Beliefs(evidence.informed(plain), plain, aligned)

    @property
    def _is_comparable(self) -> bool:
        return bool(len(self.task.source)) and not self.task.feature_mismatch()

    @functools.cached_property
    def _dense(self) -> Domains:
        """Both domains as they are, or if they are sparse, on their leading axes."""
        X = self.task.target.X
        source = self.task.source.X if self._is_comparable else X[:0]
        return dense_domains(source, X, np.random.default_rng(self.seed))

    @functools.cached_property
    def _standardised(self) -> tuple[Array, Array]:
        """Each domain by itself, and on a sphere."""
        domains = scaled(self._dense.source, self._dense.target)
        tables = domains.source, domains.target
        ours, theirs = (on_sphere(X, typical_length(X) / 2) for X in tables)
        return ours, theirs

    @functools.cached_property
    def _neighbourhoods(self) -> tuple[Sparse, Codes]:
        rng = np.random.default_rng(self.seed)
        graph, anchors = Graph.fit(self._dense.target, _NEIGHBOURS, rng)
        return graph.walk(), anchors


def judged(solver: Solver, task: Task, rng: Rng) -> tuple[Judge, Codes]:
    """The task's judge, and the solver's labels for that judge's sample of the target."""
    require_target_rows(task, 2)
    judge = Judge.of(task, rng)
    return judge, Fitted.of(solver, task, rng).labels(judge.task.target.X)


@functools.lru_cache(maxsize=1)
def _latest(judge: Judge) -> Judge:
    """An equal judge that has already done its work, if the last one was."""
    return judge


def _fingerprint(task: Task) -> bytes:
    source, target = task.source, task.target
    groups = None if source.groups is None else source.groups.tolist()
    about = source.X.shape, is_sparse(source.X), source.columns, target.columns, groups, task.shares
    arrays = source.y, row_hashes(source.X), row_hashes(target.X)
    return repr(about).encode() + b"".join(array.tobytes() for array in arrays)


def target_probabilities(solver: Solver, task: Task, rng: Rng) -> Array:
    """For a sample of the target. Bare labels are refused, since they would always win."""
    require_target_rows(task, 1)
    fitted = Fitted.of(solver, task, rng)
    if hasattr(fitted.model, "predict_proba"):
        X = task.target.X[some_rows(len(task.target), rng)]
        probabilities = fitted.needs.apply(fitted.model.predict_proba, X).astype(float)
        if not np.isin(probabilities, (0, 1)).all():
            return probabilities
    raise UnsuitableTask(f"This scorer needs probabilities, but {solver.name} gives only labels.")


def certainty(probabilities: Array) -> float:
    """1 − mean entropy / log(classes)."""
    return float(1 - entr(probabilities).sum(axis=1).mean() / np.log(probabilities.shape[1]))


def neighbourhood_density(probabilities: Array, temperature: float) -> float:
    """The mean entropy of softmax(cosine / temperature) over the other rows, / log(n − 1)."""
    n_rows, directions, total = len(probabilities), unit_rows(probabilities), 0.0
    if n_rows < 3:
        raise UnsuitableTask("Neighbourhood density needs 3 or more unlabelled target rows.")
    for block in row_blocks(n_rows, n_rows):
        similarities = directions[block] @ directions.T / temperature
        np.fill_diagonal(similarities[:, block], -np.inf)
        total += entr(normalise_logs(similarities)[0]).sum()
    return float(total / n_rows / np.log(n_rows - 1))
