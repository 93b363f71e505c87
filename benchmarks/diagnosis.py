"""The figures of docs/diagnose.md.

`speed` runs its peers in the Python that $PEERS_PYTHON names: see diagnosis_peers.py.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import attrs
import field
import numpy as np
from common import gaussian_classes, main, print_ratios, print_table, seconds
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import tlkit
from tlkit.diagnosis.assessment import Shift
from tlkit.diagnosis.estimates import ClassPrior
from tlkit.diagnosis.models import Panel
from tlkit.diagnosis.sampled import SampledTask, some_of
from tlkit.numerics import rows_to_hold_out

REGISTRY = tlkit.Registry.discover()
SHAPES = {"100,000 × 50": (50, 5, 100_000, 100_000), "300 × 2,000": (2000, 3, 300, 300)}


def scored(estimate, truth, unit=0.01):
    """The score is the width plus 20 times the miss, which honest 90% intervals make least."""
    miss = np.maximum(np.maximum(estimate.low - truth, truth - estimate.high), 0)
    width, error = np.mean(estimate.high - estimate.low), np.mean(np.abs(estimate.value - truth))
    figures = {"error": error / unit, "covered, %": 100 * np.mean(miss < 1e-9)}
    return figures | {"width": width / unit, "score": (width + 20 * miss.mean()) / unit}


def print_means(title, rows):
    """`rows` holds a list of (collection, figures) for each line of the table."""
    reports = {name: field.Report(found) for name, found in rows.items()}
    columns = next(iter(reports.values())).columns
    lines = ([name, *map(report.overall, columns)] for name, report in sorted(reports.items()))
    print_table([title, *columns], lines)


def halves(X, y, groups=None, seed=0):
    held = rows_to_hold_out(tlkit.Labelled(X, y, groups), 0.5, np.random.default_rng(seed))
    return [
        tlkit.Domain(X[at], y[at], groups=None if groups is None else groups[at])
        for at in (~held, held)
    ]


def observed():
    """Each task's observations and the labels of their rows, and those of a source's two halves."""
    seen = set()
    for collection, _, Xs, ys, Xt, yt in field.class_tasks():
        cases = [("auto", (Xs, ys), Xt, yt), ("source-only", (Xs, ys), Xt, yt)]
        if collection not in seen and len(ys) >= 80:
            ours, theirs = halves(Xs, ys)
            cases.append(("no shift", ours, theirs.X, theirs.y))
        seen.add(collection)
        for case, source, X, y in cases:
            model = tlkit.fit("auto", source, X) if case == "auto" else None
            data = SampledTask.read(source, X, None, model, 0, REGISTRY)
            shift = 1 - Shift.of(data, data.distinct[0]).support["no shift"]
            found = Panel.fit(data, REGISTRY).observe(data, shift, lambda X: np.zeros(len(X)))
            rows = some_of(np.arange(len(y)), len(found.unknown.y), data.rng("observations"))
            yield collection, case, found, y[rows]  # The same rows as were observed.


def judged(cases, prior, most=None):
    """The figures without labels, and with 20 that are taken out of the target."""
    rows = {}
    for collection, case, seen, y in cases:
        rng = np.random.default_rng(0)
        target = attrs.evolve(seen.unknown, y=y).take(rng.permutation(len(y)))
        shares = np.bincount(y, minlength=target.reference.shape[1]) / len(y)
        positive = int(shares.argmin()) if len(shares) == 2 else None
        for labels in (0, 20)[: 1 + (len(y) >= 80)]:
            rest, shots = target.take(slice(labels, most)), target.take(slice(labels))
            given = attrs.evolve(seen, unknown=rest, n_unknown=len(rest.y), shots=shots)
            found, right = prior.estimates(given, None, positive, rng), rest.answers == rest.y
            truths = {"accuracy": right.mean()}
            truths["shares"] = np.bincount(rest.y, minlength=len(shares)) / len(rest.y)
            if positive is not None and truths["shares"].all():
                truths["sensitivity"] = right[rest.y == positive].mean()
                truths["specificity"] = right[rest.y != positive].mean()
                truths["auc"] = roc_auc_score(rest.y, rest.opinions[:, 1, -1])
            for name, truth in truths.items():
                line = rows.setdefault(f"{name}, {case}, {labels} labels", [])
                line.append((collection, scored(found[name], truth)))
    return rows


def estimates():
    print_means("Estimate, in points", judged(observed(), ClassPrior()))


def reported(tier="field-test"):
    """The test tier, through the public functions. Run it only for a finished design."""
    rows = {}
    for collection, _, Xs, ys, Xt, yt in field.class_tasks(tier=tier):
        model = tlkit.fit("auto", (Xs, ys), Xt)
        order = np.random.default_rng(0).permutation(len(yt))
        truths = {"accuracy": np.mean(model.predict(Xt) == yt)}
        truths["shares"] = np.bincount(yt, minlength=ys.max() + 1) / len(yt)
        for labels in (0, 20)[: 1 + (len(yt) >= 80)]:
            known = order[:labels]
            shots = (Xt[known], yt[known]) if labels else None
            found = tlkit.diagnose((Xs, ys), np.delete(Xt, known, axis=0), model=model, shots=shots)
            for name, truth in truths.items():
                figures = scored(getattr(found, name), truth)
                rows.setdefault(f"{name}, {labels} labels", []).append((collection, figures))
    print_means("Estimate, in points", rows)


def calibrate():
    """The accuracy's and the shares' mean score with each constant of the prior changed.

    Choose on the first figure. The second is for the third of the collections that is set aside.
    """
    cases, prior = list(observed()), ClassPrior()
    aside = sorted({case[0] for case in cases})[2::3]

    def scores(**change):
        for is_aside in False, True:
            some = [case for case in cases if (case[0] in aside) == is_aside]
            rows = judged(some, attrs.evolve(prior, **change), most=200)
            used = [
                found for name, found in rows.items() if name.startswith(("accuracy", "shares"))
            ]
            yield float(np.mean([field.Report(found).overall("score") for found in used]))

    changes = [{name: k * value} for name, value in attrs.asdict(prior).items() for k in (0.7, 1.4)]
    print_table(["Change", "Score", "Set aside"], ([c, *scores(**c)] for c in [{}, *changes]))


def values():
    """In percent of the true RMSE, for the first three tasks of each collection."""
    rows, tasks = {}, list(field.value_tasks())
    for at, (collection, _, source, pool, (X, y)) in enumerate(tasks):
        if at < 3 or tasks[at - 3].collection != collection:
            model = tlkit.fit("auto", source, X, response="values")
            error = np.sqrt(np.mean((model.predict(X) - y) ** 2))
            for labels in 0, 20:
                shots = (pool[0][:labels], pool[1][:labels]) if labels else None
                found = tlkit.diagnose(source, X, model=model, shots=shots)
                for name, truth in {"error": error, "mean": y.mean()}.items():
                    figures = scored(getattr(found, name), truth, error / 100)
                    rows.setdefault(f"{name}, {labels} labels", []).append((collection, figures))
    print_means("Estimate", rows)


def alarms():
    """How often `--fail-on` fails between halves of one table, which keep groups whole."""
    rows = {}
    for collection, suite in field.suites("field"):
        for seed, domain in enumerate(list(suite.domains.values())[:2] * 2):
            y = np.unique(domain.y, return_inverse=True)[1]
            source, target = halves(domain.X, y, domain.groups, seed)
            model = tlkit.fit("source-only", source)
            for name, given in {"source rows": source, "a model alone": model}.items():
                found = tlkit.diagnose(given, target.X)
                failed = {f"{c}, %": 100 * bool(found.failures(c)) for c in ("shift", "errors")}
                rows.setdefault(name, []).append((collection, failed))
    print_means("From", rows)


def unfamiliar():
    """Sentence embeddings, beside the nearest source row's distance at as many false alarms."""
    [(_, suite)], rows = field.suites("field", ["sentences"]), {}
    for name, domain in suite.domains.items():
        source, later = halves(domain.X, np.unique(domain.y, return_inverse=True)[1])
        new = np.vstack([other.X for key, other in suite.domains.items() if key != name])
        model = tlkit.fit("source-only", source)
        ours = [model.unfamiliar(X).mean() for X in (later.X, new)]
        distances = [cdist(X, source.X).min(axis=1) for X in (later.X, new)]
        nearest = [np.mean(d > np.quantile(distances[0], 1 - ours[0])) for d in distances]
        for method, (own, others) in {"unfamiliar": ours, "nearest row": nearest}.items():
            flagged = {"same topic, %": 100 * own, "other topics, %": 100 * others}
            rows.setdefault(method, []).append((name, flagged))
    print_means("Flagged by", rows)


def peer_seconds(source, X):
    """NannyML's drift of each column and its CBPE, and QuaPy's EMQ, for a logistic regression."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "task.npz"), Xs=source[0], ys=source[1], Xt=X)
        script = Path(__file__).with_name("diagnosis_peers.py")
        subprocess.run([os.environ["PEERS_PYTHON"], script, path], check=True)
        return sum(json.loads(path.with_suffix(".json").read_text("utf-8")).values())


def speed():
    """Once all is imported. Given its model, neither command should fit `auto` again."""

    def rows(name, shape):
        source, (X, _) = gaussian_classes(*shape)
        model, alone = tlkit.fit("auto", source, X), {}
        for use in tlkit.diagnose, tlkit.suggest:
            given = seconds(lambda use=use: use(source, X, model=model), runs=2)
            alone[use] = seconds(lambda use=use: use(source, X), runs=1)
            yield f"`{use.__name__}`, {name}, given `auto`'s model", "Without it", given, alone[use]
        if "PEERS_PYTHON" in os.environ:
            peers = peer_seconds(source, X)
            yield f"`diagnose`, {name}", "NannyML with QuaPy", alone[tlkit.diagnose], peers

    print_ratios(row for item in SHAPES.items() for row in rows(*item))


if __name__ == "__main__":
    main(estimates, reported, values, calibrate, alarms, unfamiliar, speed, tiny=[speed])
