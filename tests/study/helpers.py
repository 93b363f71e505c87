"""Datasets and solvers with which a test decides each row's fate."""

import types

import attrs
import numpy as np

import tlkit

SOURCE = np.array([[0, 0, 0.0], [1, 1, 1.0]]), np.array([0, 1])


def dataset_of(domains, *tasks, name="made", **more):
    suite = tlkit.Suite(domains, *([tasks] if tasks else []), **more)
    return type("Made", (tlkit.Dataset,), {"name": name, "load": lambda _: suite})


@attrs.frozen(kw_only=True)
class Reader(tlkit.Solver):
    """Answers what one column says."""

    name = "reader"
    needs = tlkit.Needs(responses={"classes", "values"})
    column: int = tlkit.param(0, "")

    def fit(self, task, rng):
        read = np.round if task.response.kind == "classes" else np.asarray
        return types.SimpleNamespace(predict=lambda X: read(X[:, self.column]))


@attrs.frozen(kw_only=True)
class Base(Reader):
    name = "base"
    is_baseline = True


METHODS = [Base, {"name": Reader, "column": [1, 2]}]


def target(rng, accuracies, rows=400, group=1):
    """A domain on which each column is right so often, and the mask of where it is."""
    y = np.arange(rows) // group % 2
    right = np.repeat(rng.random((rows // group, 3)) < accuracies, group, axis=0)
    X = np.where(right, y[:, None], 1 - y[:, None]) + rng.random((rows, 3)) / 4
    return tlkit.Domain(X, y, groups=np.arange(rows) // group if group > 1 else None), right


def from_one_source(targets, source=SOURCE, **more):
    domains = {"s": tlkit.Domain(*source)} | {str(n): domain for n, domain in enumerate(targets)}
    return dataset_of(domains, *(("s", str(n)) for n in range(len(targets))), **more)


def compare(methods=METHODS, **study):
    return tlkit.compare(methods, baselines=False, **study)
