"""The figures of docs/diagnose.md.

pip install skl2onnx
python benchmarks/diagnosis.py [estimates] [labels] [halves] [unfamiliar] [speed]

The parts `peers` and `peer_speed` run only if they are named: see diagnosis_peers.py.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import attrs
import field
import numpy as np
import scipy.stats
from common import documents, gaussian_classes, main, print_table, seconds
from diagnosis_priors import HALVES, Linearised, examples

import tlkit
from tlkit.diagnosis.estimates.intervals import LEVEL, Estimate
from tlkit.diagnosis.estimates.observations import QUANTITIES
from tlkit.diagnosis.estimates.priors import PRIOR_OF, fitted_weights
from tlkit.diagnosis.findings import Shift
from tlkit.diagnosis.references import HeldOut, PredictedRows
from tlkit.diagnosis.sampled import SampledTask
from tlkit.parts.estimators import as_input

SHAPES = {
    "300 × 13": (13, 2, 300, 300),
    "100,000 × 50": (50, 5, 100_000, 100_000),
    "300 × 2,000": (2000, 3, 300, 300),
    "8,000 × 32, 400 classes": (32, 400, 8000, 8000),
}


def scored(estimate, truth, relative_to=None):
    """In points, or in percent of a size. For shares the error is the total variation."""
    size = 100 / (relative_to or 1)
    return {
        "error": size * np.abs(estimate.value - truth).sum() / (2 if np.ndim(truth) else 1),
        "covered": 100 * np.mean((estimate.low <= truth) & (truth <= estimate.high)),
        "width": size * np.mean(estimate.high - estimate.low),
    }


def print_means(title, rows):
    """`rows` holds a list of (collection, figures) for each line of the table."""
    reports = {name: field.Report(found) for name, found in rows.items()}
    columns = next(iter(reports.values())).columns
    lines = ([name, *map(report.overall, columns)] for name, report in reports.items())
    print_table([title, *columns], lines)


def estimates():
    """With the priors fitted without the collection that they are tried on."""
    rows, rng = {}, np.random.default_rng(0)
    for kind, quantities in QUANTITIES.items():
        tasks = examples(kind)
        for quantity in quantities:
            fit = Linearised(tasks, PRIOR_OF[quantity], fitted_weights()[PRIOR_OF[quantity]])
            weights = {name: fit.improved(without=name) for name in set(fit.origins)}
            for one in tasks:
                cases = {quantity: one}
                if quantity == quantities[0]:
                    cases = {f"{quantity} of auto": one}
                    cases[f"{quantity} of source-only"] = one.evaluating("unadapted")
                for name, data in cases.items():
                    own = weights[one.collection.removesuffix(HALVES)]
                    size = data.truth("error") if kind == "values" else None
                    figures = scored(
                        data.observed.estimate(quantity, own, rng), data.truth(quantity), size
                    )
                    name += ", no shift" if HALVES in one.collection else ""
                    rows.setdefault(name, []).append((one.collection, figures))
    print_means("Estimate", dict(sorted(rows.items())))


def labels_alone(right):
    """Wilson's interval."""
    ends = scipy.stats.binomtest(right.sum(), len(right)).proportion_ci(LEVEL, "wilson")
    return Estimate(right.mean(), *ends)


def labels():
    """The accuracy of `auto` on targets of 100 rows or more, given the labels of some."""
    rows, rng, taken = {}, np.random.default_rng(0), Counter()
    for task, (collection, observed, y) in zip(
        field.class_tasks(), examples("classes"), strict=False
    ):
        taken[collection] += 1
        if len(y) < 100 or taken[collection] > 3:
            continue
        right, parts = observed.target.answers == y, attrs.astuple(observed.target)[:4]
        choices = [("40 random", rng.permutation(len(y))[:40]) for _ in range(3)]
        for name, known in *choices, ("10 suggested", tlkit.suggest(task.source, task.Xt, 10)):
            shots = PredictedRows(*(part[known] for part in parts), y[known], True, True)
            ours = attrs.evolve(observed, shots=shots).estimate(
                "accuracy", fitted_weights()["accuracy"], rng
            )
            for label, estimate in (name, ours), (f"{name}, alone", labels_alone(right[known])):
                rows.setdefault(label, []).append((collection, scored(estimate, right.mean())))
    print_means("Labels", rows)


def halves():
    """How often a shift is reported between random halves of one table, split by its groups."""
    counts = {"rows": Counter(), "groups": Counter()}
    for kind in QUANTITIES:
        for _, suite in field.suites("field" if kind == "classes" else "field-values"):
            for seed, domain in enumerate(list(suite.domains.values())[:4] * 8):
                units = np.arange(len(domain.y)) if domain.groups is None else domain.groups
                names = np.random.default_rng(seed).permutation(np.unique(units))
                ours = np.isin(units, names[::2])
                X, y = domain.X, domain.y
                if ours.all() or len(np.unique(y[ours])) < 2:
                    continue
                source = tlkit.Domain(
                    X[ours], y[ours], groups=None if domain.groups is None else units[ours]
                )
                data = SampledTask.read(source, X[~ours], response=kind, seed=seed)
                shift = Shift.of(data, data.sample.source)
                counts["rows" if domain.groups is None else "groups"].update(
                    all=1, shifted=int(shift.shifted)
                )
    lines = ([name, c["all"], 100 * c["shifted"] / c["all"]] for name, c in counts.items())
    print_table(["Split by", "Splits", "Shift reported, %"], lines)


def unfamiliar():
    """`em-slgmm` on EMG. Junk is uniform over each feature's range."""

    def shares(before, after, with_target):
        first, early = after.groups == "trial_1/0", after.groups < "trial_3"
        rows = np.concatenate(
            [np.flatnonzero(first & (after.y == y))[5::3][:8] for y in set(after.y)]
        )
        target = after.X[early] if with_target else None
        model = tlkit.fit("em-slgmm", before, target, (after.X[rows], after.y[rows]))
        junk = np.random.default_rng(0).uniform(after.X.min(0), after.X.max(0), after.X.shape)
        return 1 - model.unfamiliar(after.X[~early]).mean(), model.unfamiliar(junk).mean()

    lines = []
    for features in "hudgins", "logvar":
        suite = tlkit.Registry.discover().datasets["emg-shift"](features=features).load()
        for with_target, seen in enumerate(["8 shots a class", "and unlabelled rows"]):
            found = [shares(*map(suite.domains.get, task), with_target) for task in suite.tasks]
            lines.append([features, seen, *100 * np.mean(found, axis=0)])
    print_table(["Features", "Target rows seen", "Later windows kept, %", "Junk flagged, %"], lines)


def ask_peers(job, **arrays):
    """Run a job of diagnosis_peers.py on the arrays of each task, which are given as lists."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for values in zip(*arrays.values(), strict=True):
            paths.append(Path(folder, f"{len(paths)}.npz"))
            np.savez(paths[-1], **dict(zip(arrays, values, strict=True)))
        python = os.environ.get("PEERS_PYTHON", sys.executable)
        script = Path(__file__).with_name("diagnosis_peers.py")
        subprocess.run([python, script, job, *paths], check=True)
        return [json.loads(path.with_suffix(".json").read_text("utf-8")) for path in paths]


def peers():
    """A peer that fails on a task answers with auto's face value there."""
    tasks, registry = list(field.class_tasks()), tlkit.Registry.discover()
    found = examples("classes")[: len(tasks)]
    held_out = [HeldOut.of("auto", tlkit.make_task(t.source, t.Xt), registry, 0) for t in tasks]
    answers = ask_peers(
        "estimates",
        **{name: [getattr(task, name) for task in tasks] for name in ("Xs", "ys", "Xt")},
        held_out=[one.predictions for one in held_out],
        held_out_y=[one.y for one in held_out],
        target=[one.observed.target.adapted for one in found],
    )
    rows = {}
    for one, theirs in zip(found, answers, strict=True):
        predictions = one.observed.target.adapted
        face = {"accuracy": predictions.max(axis=1).mean(), "shares": predictions.mean(axis=0)}
        theirs |= {f"auto's {quantity} at face value": value for quantity, value in face.items()}
        for name, value in theirs.items():
            quantity = "accuracy" if name == "CBPE" or "accuracy" in name else "shares"
            point = np.array(face[quantity] if value is None else value)
            error = scored(Estimate(point, point, point), one.truth(quantity))["error"]
            figures = {"error": error, "failed, %": 100 * (value is None)}
            rows.setdefault(f"{quantity}: {name}", []).append((one.collection, figures))
    print_means("Peer", rows)


def speed():
    """Seconds once all is imported, beside the nearest tools. For diagnose, see `peer_speed`."""
    from skl2onnx import to_onnx
    from sklearn.cluster import KMeans
    from sklearn.ensemble import IsolationForest
    from sklearn.linear_model import LogisticRegression

    def row(name, source, X):
        model, theirs = tlkit.fit("source-only", source), LogisticRegression(tol=1).fit(*source)
        jobs = [
            lambda: tlkit.diagnose(source, X),
            lambda: tlkit.suggest(source, X, 10),
            lambda: KMeans(10, random_state=0).fit_transform(X).argmin(axis=0),  # Fits no model.
            lambda: model.unfamiliar(X),  # The first call makes the regions.
            lambda: IsolationForest(random_state=0).fit(source[0]).predict(X),
            lambda: tlkit.export.to_onnx(model, path),
            lambda: path.write_bytes(
                to_onnx(theirs, np.zeros((1, X.shape[1]))).SerializeToString()
            ),
        ]
        return [name, *(f"{seconds(job, runs=1):.3f}" for job in jobs)]

    shapes = {name: gaussian_classes(*shape) for name, shape in SHAPES.items()}
    sparse = (documents(seed, 5000, 50_000) for seed in (0, 1))
    shapes["5,000 × 50,000, sparse"] = [(as_input(X, sparse=True), y) for X, y in sparse]
    header = "diagnose", "suggest", "k-means", "unfamiliar", "IsolationForest", "export", "skl2onnx"
    with tempfile.TemporaryDirectory() as folder:
        path, (source, target) = Path(folder, "model.onnx"), gaussian_classes(5, 2, 100, 100)
        row("To warm up", source, target[0])
        print_table(["Rows", *header], (row(name, s, t[0]) for name, (s, t) in shapes.items()))


def peer_speed():
    """NannyML's drift of each column and its CBPE, and QuaPy's EMQ, for a logistic regression."""
    data = [gaussian_classes(*shape) for shape in SHAPES.values()]
    Xs, ys, Xt = zip(*((*source, target[0]) for source, target in data), strict=True)
    found = ask_peers("speed", Xs=Xs, ys=ys, Xt=Xt)
    rows = ([name, *map(str, times.values())] for name, times in zip(SHAPES, found, strict=True))
    print_table(["Rows", *found[0]], rows)


if __name__ == "__main__":
    on_request = [part for part in (peers, peer_speed) if part.__name__ in sys.argv]
    main(estimates, labels, halves, unfamiliar, speed, *on_request, tiny=[speed])
