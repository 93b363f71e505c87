import tracemalloc
import types

import attrs
import numpy as np
import pytest
import scipy.sparse
import scipy.special
import scipy.stats

import tlkit
from support import Centroids, MeanShift, recording
from tlkit.fitting.fit import estimate
from tlkit.testing import blobs, slope
from tlkit_scorers.scores import certainty, neighbourhood_density, split_source

REGISTRY = tlkit.Registry.discover()
SCORERS = [name for name in REGISTRY.scorers if REGISTRY.origin(name).name == "scorers"]
BY_LABELS = ["plausibility", "consistency", "circular", "shots-cv"]


def task_of(problem):
    return tlkit.make_task(problem.source, problem.target, problem.shots)


SUITED = [
    name
    for name, solver in REGISTRY.solvers.items()
    if not solver().unmet(solver().needs.relevant(task_of(blobs())))
]


def score(scorer, solver, task):
    return REGISTRY.scorers[scorer]().score(solver, task, np.random.default_rng(0))


@attrs.frozen(kw_only=True)
class OneAnswer(tlkit.Solver):
    name = "one-answer"

    def fit(self, task, rng):
        return Centroids(task.target.X[:1])


@attrs.frozen(kw_only=True)
class Fixed(tlkit.Solver):
    """One label for all rows, or else the sign of the second column."""

    name = "fixed"
    answer: int | None = tlkit.param(None, "The label.")

    def fit(self, task, rng):
        def predict(X):
            return X[:, 1] > 0 if self.answer is None else np.full(len(X), self.answer)

        return types.SimpleNamespace(predict=predict)


@attrs.frozen(kw_only=True)
class RemembersShots(tlkit.Solver):
    name = "remembers-shots"
    needs = tlkit.Needs(shots="required")

    def fit(self, task, rng):
        return tlkit.numerics.fit_classifier("1nn", task.shots.X, task.shots.y, task.n_classes)


@pytest.mark.filterwarnings("ignore::tlkit.ConvergenceWarning")
@pytest.mark.parametrize("solver", [n for n in SUITED if not n.startswith("skada-")])
def test_every_solver_with_every_scorer_on_tiny_data(solver):
    for rows, per_class in (3, 1), (12, 2):
        task, judged = task_of(blobs(rows=rows, per_class=per_class)), []
        for scorer in SCORERS:
            try:
                judged.append(score(scorer, REGISTRY.solvers[solver](), task))
            except tlkit.UnsuitableTask:
                continue
        assert judged
        assert all(0 <= value <= 1 + 1e-9 for value in judged)


@pytest.mark.parametrize("scorer", BY_LABELS)
def test_undoing_a_shift_beats_ignoring_it_and_giving_one_answer(scorer):
    task = task_of(blobs(shift=8, seed=1))
    best = score(scorer, MeanShift(), task)
    assert best > 0.9
    assert score(scorer, MeanShift(strength=0), task) < best - 0.1
    assert score(scorer, OneAnswer(), task) < 0.4


@pytest.mark.parametrize("scorer", SCORERS)
def test_scores_repeat_and_need_no_square_matrix(scorer):
    task, solver = task_of(blobs(rows=20_000)), REGISTRY.solvers["source-only"]()
    first = score(scorer, solver, task)
    tracemalloc.start()
    second = score(scorer, solver, task)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first == second
    assert peak < 50e6


@pytest.mark.parametrize("scorer", SCORERS)
def test_wide_sparse_rows_are_scored_without_being_made_dense(scorer):
    def widened(X):
        return scipy.sparse.hstack([X, scipy.sparse.csr_array((len(X), 200_000))], format="csr")

    problem, solver = blobs(shift=0), REGISTRY.solvers["source-only"]()
    task = task_of(problem.map_rows(widened))
    tracemalloc.start()
    found = estimate(REGISTRY.scorers[scorer](), solver, task, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(score(scorer, solver, task_of(problem)), abs=0.15)
    assert peak < 100e6


@pytest.mark.parametrize("scorer", ["entropy", "neighbourhood-density"])
def test_bare_labels_are_not_taken_for_certainty(scorer):
    for solver in MeanShift(), REGISTRY.solvers["source-only"](classifier="1nn"):
        with pytest.raises(tlkit.UnsuitableTask, match="gives only labels"):
            score(scorer, solver, task_of(blobs()))


def test_no_shot_is_predicted_from_its_own_label():
    problem = blobs(per_class=20)
    X, y = problem.shots
    shuffled = attrs.evolve(problem, shots=(X, np.random.default_rng(0).permutation(y)))
    assert score("shots-cv", RemembersShots(), task_of(problem)) > 0.9
    assert score("shots-cv", RemembersShots(), task_of(shuffled)) < 0.6


def test_other_widths():
    narrow = blobs()
    wide = narrow.map_rows(lambda X: np.hstack([X, X**2]))
    task, solver = task_of(attrs.evolve(wide, source=narrow.source)), REGISTRY.solvers["em-slgmm"]()
    assert min(score(scorer, solver, task) for scorer in BY_LABELS) > 0.7
    assert "same features" in REGISTRY.scorers["importance-weighted"]().unmet(task)


def test_formulas_against_scipy():
    P = np.random.default_rng(0).dirichlet(np.ones(4), size=900)
    assert certainty(P) == pytest.approx(1 - scipy.stats.entropy(P, base=4, axis=1).mean())
    cosines = 1 - scipy.spatial.distance.cdist(P, P, "cosine")
    others = cosines[~np.eye(900, dtype=bool)].reshape(900, 899)
    expected = scipy.stats.entropy(scipy.special.softmax(others / 0.05, axis=1), base=899, axis=1)
    assert neighbourhood_density(P, 0.05) == pytest.approx(expected.mean())


def test_importance_weights_favour_the_solver_that_is_right_where_the_target_lies():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1))
    task = tlkit.make_task((X, X[:, 0] > 0), rng.normal(1, size=(2000, 1)))
    found = score("importance-weighted", Fixed(answer=1), task)
    assert found == pytest.approx(scipy.stats.norm.cdf(1), abs=0.04)


def test_plausibility_is_not_taken_in_by_smooth_labels_where_only_the_covariates_shifted():
    """Two clusters hide the classes, and an irrelevant column has moved."""
    rng = np.random.default_rng(0)

    def draw(offset):
        X = rng.normal(size=(600, 4))
        X[:, 1] += 8 * rng.integers(2, size=600) - 4
        X[:, 3] += offset
        return X, X[:, 0] + 0.3 * X[:, 1].clip(-1, 1) + rng.normal(size=600) > 0.8

    task, sound = tlkit.make_task(draw(0), draw(0.7)[0]), REGISTRY.solvers["source-only"]()
    assert score("consistency", Fixed(answer=None), task) > score("consistency", sound, task)
    assert (
        score("plausibility", Fixed(answer=None), task) < score("plausibility", sound, task) - 0.1
    )


def test_a_judge_is_reused_only_for_the_same_rows():
    first, second = (task_of(blobs(shift=shift)) for shift in (8, 0))
    scores = [score("plausibility", MeanShift(strength=0), t) for t in (first, second, first)]
    assert scores[0] == scores[2] < scores[1] - 0.1


@pytest.mark.parametrize("scorer", ["circular", "importance-weighted", "shots-cv"])
def test_candidates_get_the_same_folds_whatever_they_draw(scorer):
    def folds(draws):
        seen = []

        def fit(self, task, rng):
            rng.random(draws)
            seen.append((task.source.X.tolist(), task.shots.X.tolist()))
            return MeanShift().fit(task, rng)

        needs = tlkit.Needs(shots="optional")
        solver = type("Spy", (tlkit.Solver,), {"name": "spy", "needs": needs, "fit": fit})
        score(scorer, solver(), task_of(blobs()))
        return seen

    assert folds(0) == folds(100)


def test_values_are_scored_by_the_squared_error_on_the_shots():
    problem = slope()
    (X, y), solver = problem.shots, REGISTRY.solvers["source-only"]()
    errors = problem.fit(solver).predict(X) - y
    expected = 1 - np.mean(errors**2) / np.var(problem.source[1])
    assert score("shots-cv", solver, task_of(problem)) == pytest.approx(expected)
    assert score("shots-cv", REGISTRY.solvers["slope-bias"](), task_of(problem)) > expected


def test_a_held_out_shot_is_not_among_the_pairs():
    problem, seen = slope(), []
    X, y = problem.shots
    task = tlkit.make_task(problem.source, shots=(X, y), pairs=(X + 1, X))
    spy = recording(seen, pairs="required", unlabelled="unused", responses="values")
    score("shots-cv", spy(), task)
    assert sum(len(asked) for _, asked in seen) == len(X)
    for given, asked in seen:
        assert len(given.pairs) == len(X) - len(asked)
        assert not np.isin(asked, given.pairs.target).any()


def test_groups_stay_on_one_side_of_the_held_out_split():
    X, y = blobs().source
    task = tlkit.make_task(tlkit.Domain(X, y, groups=np.arange(len(y)) % 8), X)
    kept, held = split_source(task, 0.25, np.random.default_rng(0))
    assert len(set(held.groups)) == 2
    assert not set(held.groups) & set(kept.groups)
