"""Each check catches a plugin that is broken in its way."""

import attrs
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import tlkit
from support import Centroids, MeanShift, shell
from tlkit.testing import Problem, blobs, checks_for, slope
from tlkit.testing.problems import Advice
from tlkit_evaluators import Accuracy
from tlkit_protocols import FewShot

NOISE = np.random.default_rng(0)
OUTSIDE = {}


@attrs.frozen
class Recentring(Centroids):
    def predict(self, X):
        return Centroids(self.means).predict(X - X.mean(axis=0))


@attrs.frozen
class Contrary(Centroids):
    def predict_proba(self, X):
        return np.eye(3)[(self.predict(X) + 1) % 3]


@attrs.frozen
class Forgetful(Centroids):
    def predict(self, X):
        return Centroids(OUTSIDE.get(id(self), self.means)).predict(X)


@attrs.frozen
class Projecting(Centroids):
    matrix: np.ndarray

    def transform(self, X):
        return X @ self.matrix


@attrs.frozen
class ByPosition:
    rows: np.ndarray

    def predict(self, X):
        return 3 * Centroids(self.rows).predict(X) // len(self.rows)


@attrs.frozen
class Flat:
    def predict(self, X):
        return np.zeros(len(X))

    def predict_interval(self, X, level):
        return self.predict(X) - 1 / level, self.predict(X) + 1 / level


def estimator(build):
    return type("Broken", (tlkit.Estimator,), {"name": "broken", "build": lambda *_: build()})


def means(task):
    return MeanShift().fit(task, None).means


def forgetful(task):
    model = Forgetful(0 * means(task))
    OUTSIDE[id(model)] = means(task)
    return model


def in_place(task):
    task.target.X[:] = 0


def unlocked(task):
    task.source.X.flags.writeable = True
    task.source.X[0] = 0
    return Centroids(means(task))


def shot_means(task):
    return Centroids(np.array([task.shots.X[task.shots.y == c].mean(axis=0) for c in range(3)]))


def projecting(matrix):
    return lambda task: Projecting(means(task), matrix(task.source.X, task.source.y))


def broken(fit, **needs):
    body = {"name": "broken", "needs": tlkit.Needs(**needs), "fit": lambda _, task, rng: fit(task)}
    return type("Broken", (tlkit.Solver,), body | {"__module__": __name__})


def protocol(change):
    def splits(self, source, target, rng):
        yield change(next(FewShot().splits(source, target, rng)), source, target)

    return type("Broken", (tlkit.Protocol,), {"name": "broken", "splits": splits})


def dataset(load):
    return type("Broken", (tlkit.Dataset,), {"name": "broken", "load": lambda _: load()})


def scorer(score):
    return type("Broken", (tlkit.Scorer,), {"name": "broken", "score": lambda _, *a: score(*a)})


def errors_on_shots(solver, task, rng):
    return np.mean(solver.fit(task, rng).predict(task.shots.X) != task.shots.y)


def random_domain():
    return tlkit.Domain(NOISE.random((2, 2)), [0, 1])


noisy = broken(lambda task: Centroids(means(task) + NOISE.normal(size=6)))
CASES = [
    ("repeatable", noisy, "failed", "`rng`"),
    ("leaves_inputs_alone", broken(in_place), "failed", "Do not write"),
    ("leaves_inputs_alone", broken(unlocked), "failed", "Do not write"),
    ("ignores_the_batch", broken(lambda t: Recentring(means(t))), "failed", "Estimate nothing"),
    ("probabilities_agree", broken(lambda t: Contrary(means(t))), "failed", "likeliest"),
    ("survives_saving", broken(forgetful), "failed", "attrs fields"),
    ("survives_saving", broken(lambda t: Projecting(means(t), {1})), "advice", "cannot be saved"),
    ("learns_an_easy_shift", broken(lambda t: Centroids(means(t)[::-1])), "failed", "scored"),
    ("takes_any_labels_and_arrays", noisy, "failed", "same arrays"),
    ("uses_its_shots", broken(lambda t: Centroids(means(t)), shots="optional"), "failed", "shots"),
    ("absent_class", broken(shot_means, shots="required"), "failed", "empty"),
    (
        "class_with_one_row",
        broken(projecting(lambda X, y: np.cov(X[y == 0].T))),
        "failed",
        "spread",
    ),
    (
        "more_features_than_rows",
        broken(projecting(lambda X, y: np.linalg.cholesky(np.cov(X.T)))),
        "failed",
        "Shrink",
    ),
    (
        "few_features",
        broken(projecting(lambda X, y: np.eye(X.shape[1])[:, range(5)])),
        "failed",
        "Cap",
    ),
    (
        "degenerate_rows_and_columns",
        broken(projecting(lambda X, y: np.diag(1 / X.std(0)))),
        "failed",
        "division",
    ),
    (
        "other_features",
        broken(lambda t: Centroids(means(t)), same_features=False),
        "failed",
        "widths",
    ),
    ("many_rows", broken(projecting(lambda X, y: np.empty((len(X), len(X))))), "failed", "blocks"),
    ("any_units", MeanShift, "advice", "Standardise"),
    ("new_class_shares", MeanShift(strength=1.5), "advice", "equal shares"),
    ("no_shift", broken(lambda t: Centroids(means(t) * [[3], [1], [1]])), "advice", "vanish"),
    ("loads_its_tasks", dataset(lambda: tlkit.Suite({"a": 1, "b": 2})), "failed", "tlkit.Domain"),
    (
        "loads_its_tasks",
        dataset(lambda: tlkit.Suite({n: random_domain() for n in "ab"})),
        "failed",
        "Seed",
    ),
    (
        "splits_repeatably",
        protocol(lambda s, _, t: tlkit.Split(s.task, t.take(NOISE.permutation(300)))),
        "failed",
        "`rng`",
    ),
    (
        "leaks_no_labels",
        protocol(lambda s, source, t: tlkit.Split(tlkit.Task(source, t), t)),
        "failed",
        "unlabelled()",
    ),
    ("ignores_the_order_of_rows", broken(lambda t: ByPosition(t.target.X)), "failed", "positions"),
    ("takes_sparse_rows", broken(lambda t: Centroids(means(t)), sparse=True), "failed", ""),
    ("one_wild_row", MeanShift, "advice", "resists"),
    ("one_target_row", MeanShift, "advice", "so few"),
    ("learns_easy_values", broken(lambda t: Flat(), responses={"values"}), "failed", "R²"),
    ("intervals_widen", broken(lambda t: Flat(), responses={"values"}), "failed", "level"),
    ("fits_and_saves", estimator(DummyClassifier), "failed", "scored"),
    (
        "fits_and_saves",
        estimator(lambda: make_pipeline(FunctionTransformer(lambda X: X), SVC())),
        "advice",
        "cannot be saved",
    ),
    (
        "leaks_no_labels",
        protocol(lambda s, *_: tlkit.Split(s.task, s.task.shots.take(np.arange(5)))),
        "failed",
        "no shot",
    ),
    (
        "prefers_the_truth",
        type("Upside", (Accuracy,), {"higher_is_better": False}),
        "failed",
        "higher_is",
    ),
    ("scores_repeatably", scorer(lambda *_: NOISE.random()), "failed", "`rng`"),
    ("prefers_a_sound_solver", scorer(errors_on_shots), "failed", "Higher must be better"),
    ("hides_unwanted_shots", scorer(errors_on_shots), "failed", "needs.visible"),
    (
        "judges_tiny_tasks",
        scorer(lambda _, task, rng: 1.0 if len(task.target) > 20 else np.nan),
        "failed",
        "Cap folds",
    ),
]


def find(name, component):
    return next(check for check in checks_for(component) if check.name == name)


@pytest.mark.parametrize(("name", "component", "status", "remedy"), CASES)
def test_a_check_catches_its_fault_and_says_what_to_change(name, component, status, remedy):
    finding = find(name, component).run()
    assert (finding.status, remedy in finding.message) == (status, True), finding.message


def test_every_check_has_a_broken_example():
    solver = broken(None, responses={"classes", "values"})
    kinds = solver, "digits", "few-shot", "brier", scorer(errors_on_shots), estimator(SVC)
    every = {check.function.__name__ for kind in kinds for check in checks_for(kind)}
    assert every == {case[0] for case in CASES}


def test_under_pytest_a_failure_raises_and_advice_warns():
    with pytest.raises(AssertionError, match="The same seed"):
        find("repeatable", noisy)()
    with pytest.warns(Advice, match="Units"):
        find("any_units", MeanShift)()


def test_built_ins_of_the_other_kinds_pass():
    registry = tlkit.Registry.discover()
    others = *registry.protocols, *registry.evaluators, *registry.scorers, *registry.estimators
    for name in "digits", *others, *registry.readers:
        assert {check.run().status for check in checks_for(name)} == {"passed"}


def test_the_shell_fails_on_a_broken_contract(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell("new", "mine")
    [file] = tmp_path.glob("mine/tlkit_*/__init__.py")
    file.write_text(file.read_text().replace("argmin", "argmax"))
    result = shell("check", "mine", "--plugin", file)
    assert (result.exit_code, "failed   An easy shift is learned" in result.stdout) == (1, True)


@attrs.frozen(kw_only=True)
class ForCounts(tlkit.ClassifyingSolver):
    name = "for-counts"
    forgets: bool = False

    def fit(self, task, rng):
        if (task.source.X < 0).any():
            raise tlkit.UnsuitableTask("Rows must be counts.")
        y = 0 * task.source.y if self.forgets else task.source.y
        return self.fit_classifier(task.source.X, y, task.n_classes)


def test_a_solver_for_special_rows_is_checked_on_its_authors_own():
    assert {check.run().status for check in checks_for(ForCounts)} <= {"skipped", "passed"}
    counts = blobs(width=4).map_rows(lambda X: np.rint(X + 20))
    own = Problem.of(counts.source, counts.target)
    sound, broken = (
        {check.name: check.run().status for check in checks_for(ForCounts(forgets=flag), own)}
        for flag in (False, True)
    )
    assert sound["survives_saving"] == sound["learns_its_rows"] == "passed"
    assert set(sound.values()) == {"passed", "skipped"}
    assert broken["learns_its_rows"] == "advice"


def test_the_shell_checks_a_solver_on_files(tmp_path):
    X, y = slope(width=3).source
    path = tmp_path / "s.csv"
    np.savetxt(path, np.c_[X, y], delimiter=",", header="a,b,c,y", comments="")
    result = shell("check", "gp-correction", "--source", path, "--label", "y")
    assert "gp-correction: 7 passed, 1 skipped" in result.stdout


def test_a_problem_of_your_own_keeps_its_response_when_its_rows_are_mapped():
    problem = Problem.of(blobs().source, response="values").map_rows(np.negative)
    assert problem.fit("source-only").response.kind == "values"
