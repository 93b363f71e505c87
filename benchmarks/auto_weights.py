"""Fit `tlkit.adapt.evidence.LOG_ODDS`, and judge it with a quarter of the collections left out.

python benchmarks/auto_weights.py

The tasks are the development tier's, its collections of values cut into classes, a few of the
standard suites', and halves of one domain with and without a simulated offset. Most also come with
resampled class shares. It takes about six minutes.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import field
import numpy as np
from common import TINY, gaussian_classes, main, print_table, splits
from scipy.ndimage import map_coordinates
from scipy.special import expit

import tlkit
from tlkit import Array, Codes
from tlkit.adapt.evidence import LOG_ODDS, Evidence
from tlkit.adapt.evidence.weights import CAUTION
from tlkit.numerics import unit_rows
from tlkit_auto.candidates import Candidates
from tlkit_protocols.field_draws import reshared

GRID = [np.linspace(0, 1, steps) for steps in (9, 4, 6)]  # For each of the three weights.
WORTH = {"field": 1.0, "suite": 3.0, "values": 0.5, "simulated": 0.15}
SUITES = {"office-caltech-surf": 3, "amazon-reviews": 6, "emg-shift": 5}  # Every so manyth task.
SUITES |= {"usps-mnist": 1, "coil20": 1, "digits": 1}
ROWS, RIDGE, STEPS, JITTER = 700, 0.02, 150, 0.5
NUDGES = 0.1 * np.r_[np.eye(3), -np.eye(3)]


class Case(NamedTuple):
    kind: str
    collection: str
    source: tuple[Array, Codes]
    target: tuple[Array, Codes]
    is_cut: bool


class Reading(NamedTuple):
    """The points of accuracy that each setting of the weights `gains` over the reference."""

    kind: str
    collection: str
    is_reshared: bool
    evidence: Evidence
    gains: Array


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for name, tasks in itertools.groupby(field.class_tasks(), lambda task: task.collection):
        tasks = list(tasks)
        yield from (Case("field", name, t.source, (t.Xt, t.yt), n < 2) for n, t in enumerate(tasks))
        yield from simulated(name, *max(tasks, key=lambda t: len(t.ys)).source, rng)
    for name, tasks in itertools.groupby(field.value_tasks(), lambda task: task.collection):
        for task, levels in zip(tasks, ([0.5], [1 / 3, 2 / 3], [0.75]), strict=False):
            ends = np.quantile(np.r_[task.source[1], task.test[1]], levels)
            step = task.test[0].shape[1] // 100 or 1
            pair = [(X[:, ::step], ends.searchsorted(y)) for X, y in (task.source, task.test)]
            if np.bincount(pair[0][1], minlength=len(ends) + 1).min() >= 5:
                yield Case("values", name, *pair, levels == [0.5])
    for name, step in SUITES.items():
        found = itertools.islice(splits(methods="source-only", dataset=name), 0, 12, step)
        for n, split in enumerate(itertools.islice(found, 2 if name == "emg-shift" else 4)):
            pair = [(rows.X, rows.y) for rows in (split.task.source, split.scored)]
            yield Case("suite", name, *pair, n == 0)


def simulated(name: str, X: Array, y: Codes, rng: tlkit.Rng) -> Iterator[Case]:
    rows = rng.permutation(len(y))[:800]
    ours, theirs = rows[::2], rows[1::2]
    if len(rows) < 200 or len(set(y[ours])) <= y.max():
        return
    yield Case("simulated", name, (X[ours], y[ours]), (X[theirs], y[theirs]), True)
    width, centre = X.shape[1], X.mean(axis=0)
    drifts = [len(set(column)) > 3 for column in X.T] & (rng.random(width) < rng.choice([0.3, 1]))
    gains, offsets = rng.lognormal(0, 0.25, width), rng.normal(0, rng.choice([1, 4]), width)
    moved = np.where(drifts, centre + gains * (X - centre) + offsets * X.std(axis=0), X)
    yield Case("simulated", name, (X[ours], y[ours]), (moved[theirs], y[theirs]), True)


def readings(case: Case) -> Iterator[Reading]:
    (X, y), rng, plain = case.target, np.random.default_rng(0), None
    is_right = field.by_hand(*case.source, X).argmax(axis=1) == y
    parts = [rng.permutation(len(y))[:ROWS], *(reshared(y) if case.is_cut else ())]
    for n, rows in enumerate(parts):
        offer = Candidates(tlkit.make_task(case.source, X[rows]), ROWS, rng)
        offer.plain = plain = plain or offer.plain
        if not offer.can_adapt:
            continue
        evidence, models = offer.evidence, (plain, offer.harmonised(), offer.self_trained())
        unadapted, harmonised, trained = (model.predict_proba(X[rows]) for model in models)
        factors = evidence.likeliest_shares / evidence.source_shares
        corrected = np.array([unit_rows(unadapted * factors**e, order=1) for e in GRID[2]])
        adapted = np.array([(1 - s) * harmonised + s * trained for s in GRID[1]])[:, None]
        votes = (((1 - a) * corrected + a * adapted).argmax(axis=-1) for a in GRID[0])
        gains = np.array([(v == y[rows]).mean(axis=-1) for v in votes]) - is_right[rows].mean()
        yield Reading(case.kind, case.collection, n > 0, evidence, 100 * gains)


def at(grids: Array, weights: Array) -> Array:
    """Each reading's grid, interpolated at its three weights."""
    places = weights.clip(0, 1) * (np.array(grids.shape[1:]) - 1)
    return map_coordinates(grids, np.c_[np.arange(len(grids)), places].T, order=1)


def fitted(found: list[Reading]) -> dict[str, dict[str, float]]:
    """By Adam. Large gains count less, and losses beyond a point `CAUTION` times."""
    gains = np.array([r.gains for r in found])
    harm = np.clip(-gains - 1, 0, 30) + 2 * expit(1.5 * (-gains - 3))
    utility = np.where(gains > 0, 20 * np.log1p(gains.clip(0) / 20), gains) - (CAUTION - 1) * harm
    _, group, sizes = np.unique(
        [str(r[:3]) for r in found], return_inverse=True, return_counts=True
    )
    worth = [WORTH[r.kind] / (1 + r.is_reshared) for r in found] / sizes[group] ** 0.7
    terms = [(name, sign) for name in LOG_ODDS for sign in LOG_ODDS[name]]
    signs = np.array([[getattr(r.evidence.signs, sign) for _, sign in terms] for r in found])
    is_constant = np.array([sign == "constant" for _, sign in terms])
    centre, unit = signs.mean(axis=0) * ~is_constant, signs.std(axis=0) + is_constant + 1e-9
    Z, owners = (signs - centre) / unit, np.eye(3)[[[*LOG_ODDS].index(name) for name, _ in terms]]
    changed = np.array([[r.evidence.changed, 1, r.evidence.changed] for r in found])
    (theta, first, second), rng = np.zeros((3, len(terms))), np.random.default_rng(0)
    for step in range(1, STEPS + 1):
        logits = Z * theta @ owners + rng.normal(0, JITTER, (len(Z), 3))
        ends = np.array([at(utility, changed * expit(logits + nudge)) for nudge in NUDGES])
        slopes = (ends[:3] - ends[3:]).T / 0.2 @ owners.T
        gradient = worth @ (slopes * Z) / worth.sum() - 2 * RIDGE * theta * (1 - 0.9 * is_constant)
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        size = np.sqrt(second / (1 - 0.99**step)) + 1e-3
        theta = theta + 0.12 * (1 - step / STEPS) * first / (1 - 0.9**step) / size
    raw = theta / unit - is_constant * (owners @ (theta * centre / unit @ owners))
    rounded = dict(zip(terms, raw.round(2).tolist(), strict=True))
    return {name: {sign: rounded[name, sign] for sign in LOG_ODDS[name]} for name in LOG_ODDS}


def gain(reading: Reading, log_odds: dict[str, dict[str, float]]) -> float:
    found = Evidence.of(reading.evidence.signs, reading.evidence.source_shares, log_odds)
    weights = [[found.adapting, found.clustering, found.resharing]]
    return float(at(reading.gains[None], np.array(weights))[0])


def judge(found: list[Reading]) -> None:
    print(fitted(found))
    folds = np.unique([r.collection for r in found], return_inverse=True)[1] % 4
    without = [fitted(list(itertools.compress(found, folds != fold))) for fold in set(folds)]
    groups: dict[tuple[str, bool], list[tuple[str, dict[str, float]]]] = {}
    for r, fold in zip(found, folds, strict=True):
        row = r.collection, {"gain": gain(r, without[fold])}
        groups.setdefault((r.kind, r.is_reshared), []).append(row)
    reports = {key: field.Report(rows) for key, rows in groups.items()}
    print_table(
        ("Left out of the fit", "Reshared", "Gain", "% losing over 3", "Over 10"),
        (
            [*key, r.overall("gain"), *(100 * np.mean(r.by_task("gain") < -n) for n in (3, 10))]
            for key, r in reports.items()
        ),
    )


def fit() -> None:
    if TINY:
        found = [Case("simulated", name, *gaussian_classes(4, 2, 60, 60), False) for name in "ab"]
    judge([reading for case in (found if TINY else cases()) for reading in readings(case)])


if __name__ == "__main__":
    main(fit, tiny=[fit])
