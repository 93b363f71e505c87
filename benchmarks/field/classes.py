"""The tasks with classes, their reference, and the five measures on them.

A `method` is a solver or its name. Gains are in points of accuracy.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tlkit
from tlkit import Array, Codes
from tlkit_datasets.files import folders

from .domains import collections, ordered_pairs
from .report import Report, Row

_REFERENCE_LABELS = 20


class ClassTask(NamedTuple):
    collection: str
    name: str
    Xs: Array
    ys: Codes
    Xt: Array
    yt: Codes

    @property
    def source(self) -> tuple[Array, Codes]:
        return self.Xs, self.ys


def class_tasks(only: Collection[str] = (), most: int = 6) -> Iterator[ClassTask]:
    """Up to `most` pairs a collection, in which the source's classes cover 80% of the target.

    Target rows of other classes are left out.
    """
    for collection, domains in collections("classes", only):
        tasks = []
        for ours, theirs in ordered_pairs(domains):
            source, target = domains[ours], domains[theirs]
            classes, ys = np.unique(source["y"], return_inverse=True)
            known = np.isin(target["y"], classes)
            if len(classes) > 1 and known.mean() >= 0.8:
                Xs, Xt = source["X"].astype(float), target["X"][known].astype(float)
                yt = np.searchsorted(classes, target["y"][known])
                tasks.append(ClassTask(collection, f"{ours}:{theirs}", Xs, ys, Xt, yt))
        yield from tasks[:most]


@joblib.Memory(folders("field/references")[-1], verbose=0).cache
def by_hand(X: Array, y: Codes, rows: Array, weights: Array | None = None) -> Array:
    """The reference: the mean probabilities of a logistic regression and a forest, unadapted."""
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    linear.fit(X, y, logisticregression__sample_weight=weights)
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=0).fit(X, y, weights)
    return (linear.predict_proba(rows) + forest.predict_proba(rows)) / 2


def gains(probabilities: Array, reference: Array, y: Codes) -> dict[str, float]:
    """One task's figures."""

    def judged(P: Array) -> Array:
        right = P.argmax(axis=1) == y
        recalls = [right[y == code].mean() for code in np.unique(y)]
        brier = np.sum((P - np.eye(P.shape[1])[y]) ** 2, axis=1).mean()
        return np.array([100 * right.mean(), 100 * np.mean(recalls), brier])

    ours, theirs = judged(probabilities), judged(reference)
    figures = *(ours - theirs)[:2], ours[2], theirs[2]
    return dict(zip(("gain", "balanced gain", "Brier", "reference Brier"), figures, strict=True))


def summarise_gains(rows: list[Row]) -> Report:
    report = Report(rows)
    return report.summarised(
        {
            "gain": report.overall("gain"),
            "balanced gain": report.overall("balanced gain"),
            "% losing 3": 100 * np.mean(report.by_task("gain") < -3),
            "% losing 10": 100 * np.mean(report.by_task("gain") < -10),
            "worst collection": min(report.by_collection("gain").values()),
            "Brier ratio": report.overall("Brier") / report.overall("reference Brier"),
        }
    )


def unlabelled(method: Any, only: Collection[str] = ()) -> Report:
    """The gain over no adaptation, without target labels."""
    rows = []
    for task in class_tasks(only):
        ours = tlkit.fit(method, task.source, task.Xt).predict_proba(task.Xt)
        rows.append((task.collection, gains(ours, by_hand(*task.source, task.Xt), task.yt)))
    return summarise_gains(rows)


def shots(method: Any, only: Collection[str] = ()) -> Report:
    """The gain with 20 random labels, over pooling the same labels with the source."""
    return _with_labels(method, only, lambda source, pool: np.arange(_REFERENCE_LABELS))


def suggested(method: Any, only: Collection[str] = ()) -> Report:
    """The gain with 10 labels that `tlkit.suggest` asked for, over pooling 20 random ones."""
    return _with_labels(method, only, lambda source, pool: tlkit.suggest(source, pool, 10))


def _with_labels(method: Any, only: Collection[str], choose: Callable[..., Codes]) -> Report:
    """Half of the target is a pool that may be labelled, and the other half is scored."""
    rows = []
    for collection, _, Xs, ys, Xt, yt in class_tasks(only, most=3):
        if len(Xt) < 4 * _REFERENCE_LABELS:
            continue
        pool, test = np.array_split(np.random.default_rng(0).permutation(len(Xt)), 2)
        ours, theirs = pool[choose((Xs, ys), Xt[pool])], pool[:_REFERENCE_LABELS]
        model = tlkit.fit(method, (Xs, ys), Xt[np.setdiff1d(pool, ours)], (Xt[ours], yt[ours]))
        # Together, the reference's labels weigh half as much as the source.
        weights = np.r_[np.ones(len(ys)), np.full(len(theirs), len(ys) / (2 * len(theirs)))]
        pooled = by_hand(np.r_[Xs, Xt[theirs]], np.r_[ys, yt[theirs]], Xt[test], weights)
        rows.append((collection, gains(model.predict_proba(Xt[test]), pooled, yt[test])))
    return summarise_gains(rows)


def estimates(method: Any, only: Collection[str] = ()) -> Report:
    """The errors of `tlkit.diagnose`, beside taking the reference's probabilities at face value."""
    rows = []
    for collection, _, Xs, ys, Xt, yt in class_tasks(only):
        model, naive = tlkit.fit(method, (Xs, ys), Xt), by_hand(Xs, ys, Xt)
        found = tlkit.diagnose((Xs, ys), Xt, model=model)
        accuracy = np.mean(model.predict(Xt) == yt)
        shares = np.bincount(yt, minlength=ys.max() + 1) / len(yt)
        figures = {
            "accuracy error": abs(found.accuracy.value - accuracy),
            "naive accuracy": abs(naive.max(axis=1).mean() - np.mean(naive.argmax(axis=1) == yt)),
            "accuracy covered": found.accuracy.low <= accuracy <= found.accuracy.high,
            "accuracy width": found.accuracy.high - found.accuracy.low,
            "shares error": abs(found.shares.value - shares).sum() / 2,
            "naive shares": abs(naive.mean(axis=0) - shares).sum() / 2,
            "shares covered": np.mean((found.shares.low <= shares) & (shares <= found.shares.high)),
        }
        rows.append((collection, {name: 100 * float(value) for name, value in figures.items()}))
    report = Report(rows)
    return report.summarised({column: report.overall(column) for column in report.columns})


def sources(method: Any, only: Collection[str] = ()) -> Report:
    """The gain from keeping several sources apart, over giving the same method their pool.

    Each of a collection's first three domains is the target of all the others, cut to 600 rows.
    """
    rows = []
    for collection, domains in collections("classes", only):
        for left_out in list(domains)[:3] if len(domains) > 2 else ():
            X, y = domains[left_out]["X"], domains[left_out]["y"]
            apart = {n: (d["X"][:600], d["y"][:600]) for n, d in domains.items() if n != left_out}
            pooled = tuple(map(np.concatenate, zip(*apart.values(), strict=True)))
            ours, theirs = (tlkit.fit(method, s, X).predict(X) == y for s in (apart, pooled))
            rows.append((collection, {"gain": 100 * (ours.mean() - theirs.mean())}))
    report = Report(rows)
    worst = min(report.by_collection("gain").values())
    return report.summarised({"gain": report.overall("gain"), "worst collection": worst})
