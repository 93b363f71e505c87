"""EM transfer beside the authors' package, which is used as a black box.

pip install em-transfer-learning==1.0.0
"""

import itertools
import types
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from common import (
    HELD_OUT_EMG,
    accuracies,
    gaussian_classes,
    main,
    print_ratios,
    print_table,
    seconds,
    splits,
    variant,
)

import tlkit

VARIANTS = "em-slgmm", "em-lgmm", "em-lvq", "em-local-lvq"
SLGMM = tlkit.Registry.discover().solvers["em-slgmm"]
FEATURES = "logvar", "hudgins"
SETTINGS = {"2 shots": (2, 0), "8 shots": (8, 0), "8, one withheld": (8, 1)}


def fit_package(shared: bool, source: Any, shots: Any) -> tuple[Any, Any]:
    from em_transfer_learning import lgmm, transfer_learning

    model = (lgmm.SLGMM if shared else lgmm.LGMM)().fit(*map(np.array, source))
    kind = (
        transfer_learning.SLGMM_transfer_model if shared else transfer_learning.LGMM_transfer_model
    )
    return model, kind(model).fit(*map(np.array, shots))


@attrs.frozen(kw_only=True)
class Package(tlkit.Solver):
    """The authors' package with its defaults, on standardised input where it fails on raw."""

    name = "package"
    needs = tlkit.Needs(shots="required")

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> Any:
        def attempt(scale: Any) -> Any:
            np.random.seed(rng.integers(2**31))  # noqa: NPY002  It draws from the global generator.
            source, shots = ((scale(rows.X), rows.y) for rows in (task.source, task.shots))
            model, mapping = fit_package(True, source, shots)
            return types.SimpleNamespace(predict=lambda X: model.predict(mapping.predict(scale(X))))

        try:
            return attempt(np.asarray)
        except np.linalg.LinAlgError:
            return attempt(tlkit.numerics.Scaler.fit(task.source.X))


def error_rows(methods: list[Any], repeats: int) -> Iterator[list[object]]:
    """Mean errors on the splits where the package, which is the first method, ran."""
    for features in FEATURES:
        for name, (shots, withheld) in SETTINGS.items():
            settings = {"few-shot": {"shots": shots, "withheld": withheld}}
            settings |= HELD_OUT_EMG | {"emg-shift.features": features}
            results = tlkit.compare(
                methods, dataset="emg-shift", settings=settings, repeats=repeats, baselines=False
            )
            trials = results.by_method().values()
            errors = np.array([[1 - t.scores.get("accuracy", np.nan) for t in ts] for ts in trials])
            ran = ~np.isnan(errors[0])
            yield [features, name, f"{ran.sum()}/{len(ran)}", *100 * errors[:, ran].mean(axis=1)]


def shots_alone(name: str) -> tlkit.Solver:
    return variant(tlkit.Registry.discover().solvers[name](unlabelled_weight=0), f"{name}-alone")


def accuracy() -> None:
    """First the methods that get only shots, and then those that also get unlabelled rows."""
    methods = [Package(), "recentred-lda", "target-only", shots_alone("em-slgmm"), "em-slgmm"]
    names = [getattr(method, "name", method) for method in methods]
    print_table(["Features", "Shots", "Splits", *names], error_rows(methods, repeats=10))


def rings() -> None:
    """Mean and worst errors with `ring=8`; and what it costs between halves of one session."""

    def error(method: str, source: Any, target: Any, **ring: int) -> float:
        model = tlkit.fit(method, source, target[0], **ring)
        return 100 * float(np.mean(model.predict(target[0]) != target[1]))

    def halves(session: tlkit.Domain) -> list[tuple[tlkit.Array, Any]]:
        early = np.unique(session.groups, return_inverse=True)[1] < len(set(session.groups)) / 2
        return [(session.X[half], session.y[half]) for half in (early, ~early)]

    def row(features: str) -> list[object]:
        pairs, cells = sessions(features), list[object]()
        for method in "auto", "em-slgmm":
            errors = [error(method, before, (after.X, after.y), ring=8) for before, after in pairs]
            cells += [np.mean(errors), max(errors)]
        methods = variant(SLGMM(ring=8, unlabelled_weight=0), "alone"), SLGMM(ring=8)
        settings = HELD_OUT_EMG | {"emg-shift.features": features, "few-shot.shots": 1}
        found = accuracies(
            methods, dataset="emg-shift", protocol="few-shot", settings=settings, repeats=10
        )
        still = [halves(session) for pair in pairs for session in pair]
        cost = max(error("auto", *both, ring=8) - error("auto", *both) for both in still)
        return [features, *cells, *(100 - accuracy for accuracy in found), cost]

    header = "`auto`", "Worst", "`em-slgmm`", "Worst", "One shot", "With unlabelled", "Worst cost"
    print_table(["Features", *header], map(row, FEATURES))


def pictures() -> None:
    methods = ["recentred-lda", "target-only", shots_alone("em-slgmm"), "em-slgmm"]
    settings = ("digits", 2, 10), ("digits", 8, 10), ("office-caltech-surf", 3, 1)
    rows = []
    for dataset, shots, repeats in settings:
        study = {"dataset": dataset, "settings": {"few-shot.shots": shots}, "repeats": repeats}
        rows.append([dataset, shots, *(100 - found for found in accuracies(methods, **study))])
    print_table(["Dataset", "Shots", *(getattr(m, "name", m) for m in methods)], rows)


@attrs.frozen(eq=False)
class Wearer:
    """One subject's repetitions after the shift: four to calibrate on, and the rest to score."""

    model: tlkit.Model
    repetitions: list[tuple[tlkit.Array, Any]]
    test: tuple[tlkit.Array, Any]
    rng: tlkit.Rng

    def shots(self, repetition: int, per_class: int, classes: int = 5) -> tuple[tlkit.Array, Any]:
        X, y = self.repetitions[repetition]
        chosen = self.rng.permutation(self.model.classes)[:classes]
        rows = [self.rng.permutation(np.flatnonzero(y == c))[:per_class] for c in chosen]
        return X[np.concatenate(rows)], y[np.concatenate(rows)]

    def unlabelled(self) -> tlkit.Array:
        """The first three repetitions, shuffled."""
        return self.rng.permutation(np.vstack([X for X, _ in self.repetitions[:3]]))

    def error(self, model: tlkit.Model, turn: int = 0) -> float:
        return 100 * float(np.mean(model.predict(turned(self.test[0], turn)) != self.test[1]))


def turned(X: tlkit.Array, electrodes: int) -> tlkit.Array:
    """As if the armband had turned further."""
    return np.roll(X.reshape(len(X), -1, 8), electrodes, axis=2).reshape(X.shape)


def sessions(features: str) -> list[list[tlkit.Domain]]:
    """Each held-out subject, before and after the shift."""
    dataset = tlkit.Registry.discover().datasets["emg-shift"]
    suite = dataset(subjects=list(HELD_OUT_EMG["emg-shift.subjects"]), features=features).load()
    return [[suite.domains[name] for name in task] for task in suite.tasks]


def wearers(features: str, draws: int) -> Iterator[Wearer]:
    rng = np.random.default_rng(0)
    for before, after in sessions(features):
        model = tlkit.fit("source-mixture", before)
        for _ in range(draws):
            groups = rng.permutation(np.unique(after.groups))
            masks = [
                *(after.groups == group for group in groups[:4]),
                np.isin(after.groups, groups[4:]),
            ]
            *repetitions, test = ((after.X[mask], after.y[mask]) for mask in masks)
            yield Wearer(model, repetitions, test, rng)


def recalibration() -> None:
    """Errors before and after a second calibration, from another repetition."""

    def trial(wearer: Wearer, turn: int, classes: int) -> list[float]:
        unlabelled = wearer.unlabelled() if wearer.rng.random() < 0.5 else None
        first, second = wearer.rng.choice([2, 8], size=2)
        earlier = tlkit.fit("em-slgmm", wearer.model, unlabelled, wearer.shots(0, first))
        X, y = wearer.shots(3, second, classes)
        models = [
            tlkit.fit("em-slgmm", earlier, shots=(turned(X, turn), y), moved=moved)
            for moved in (None, True)
        ]
        return [wearer.error(model, turn) for model in (earlier, *models)]

    everyone, rows = [wearer for name in FEATURES for wearer in wearers(name, 12)], []
    for (place, turn), classes in itertools.product({"Same": 0, "Turned": 1}.items(), (1, 2, 5)):
        errors = np.array([trial(wearer, turn, classes) for wearer in everyone])
        loss = errors[:, 1] - errors[:, 0]
        rows.append([place, classes, *errors.mean(axis=0), 100 * np.mean(loss > 1), loss.max()])
    header = "Placement", "Gestures", "Before", "After", "Afresh", "% losing 1", "Worst loss"
    print_table(header, rows)


def agreement() -> None:
    """The map; and an imported model's labels for shifted rows, beside its own.

    The package's answers depend on the batch, unless that holds the components' means.
    """
    gaps, same = [], []
    for split in splits(dataset="emg-shift", settings={"emg-shift.features": "logvar"}):
        source, shots = ((rows.X, rows.y) for rows in (split.task.source, split.task.shots))
        model, mapping = fit_package(True, source, shots)
        ours = tlkit.fit("em-slgmm", source, shots=shots, paper=True).fitted
        gaps.append(np.abs(ours.H - mapping.predict(np.eye(8)).T).max())
        X = np.array(split.scored.X)
        labels = tlkit.fit("em-slgmm", model, shots=shots).fitted.source.predict(X)
        batches = X, np.vstack([X, model._Mus.T])
        same.append([np.mean(model.predict(batch)[: len(X)] == labels) for batch in batches])
    print(f"\nLargest difference in H over {len(gaps)} logvar splits: {max(gaps):.1e}")
    print("Same labels: {:.1%}, and with the means in the batch {:.1%}".format(*np.mean(same, 0)))


def speed() -> None:
    from em_transfer_learning import lgmm, transfer_learning

    source, shots = gaussian_classes(16, 6, 3000, 200)
    whole = seconds(lambda: tlkit.fit("em-lgmm", source, shots=shots))
    their_whole = seconds(lambda: fit_package(False, source, shots), runs=1)
    model, their_model = tlkit.fit("source-mixture", source), lgmm.SLGMM().fit(*source)

    def step(count: int) -> tuple[str, str, float, float]:
        _, rows = gaussian_classes(16, 6, 3000, count)
        theirs = seconds(lambda: transfer_learning.SLGMM_transfer_model(their_model).fit(*rows), 21)
        ours = seconds(lambda: tlkit.fit("em-slgmm", model, shots=rows, paper=True), 21)
        return f"The published EM transfer step, {count:,} shots", "The same", ours, theirs

    first = "`em-lgmm`, 16 features", "The authors' package", whole, their_whole
    print_ratios([first, step(200), step(100_000)])


def latency() -> None:
    source, shots, (X, _) = gaussian_classes(32, 5, 700, 40, 500)

    def row(name: str) -> list[object]:
        model = tlkit.fit(name, source, X, shots)
        refit = seconds(lambda: tlkit.fit(name, model, shots=shots), runs=21)
        return [name, 1e3 * refit, 1e6 * seconds(lambda: model.predict(X[:1]), runs=501)]

    print_table(["32 features, 40 shots", "Recalibration, ms", "One row, µs"], map(row, VARIANTS))


if __name__ == "__main__":
    main(accuracy, rings, pictures, recalibration, agreement, speed, latency, tiny=[latency])
