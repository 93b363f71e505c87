"""The scores for classes, as array functions.

scikit-learn's validate their input on every call, which would be most of a bootstrap's time.
"""

import numpy as np

from tlkit import Array, Classes, Codes, InputError, Task


def mean_recall(truth: Codes, predicted: Codes) -> float:
    hits, actual, _ = _class_counts(truth, predicted)
    return float(np.mean(hits[actual > 0] / actual[actual > 0]))


def positive_code(task: Task, label: str | int | None) -> int | None:
    """Of the class with this label, or else of the rarer of the source's two."""
    if label is None:
        sizes = np.bincount(task.source.y, task.source.weights)
        return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None
    assert isinstance(task.response, Classes)
    if str(label) not in (labels := list(map(str, task.response.labels.tolist()))):
        raise InputError(f"positive is {label!r}, but the source's labels are {labels[:20]}.")
    return labels.index(str(label))


def mean_f1(truth: Codes, predicted: Codes) -> float:
    hits, actual, claimed = _class_counts(truth, predicted)
    occurs = actual + claimed > 0
    return float(np.mean(2 * hits[occurs] / (actual + claimed)[occurs]))


def mean_auc(truth: Codes, probabilities: Array) -> float:
    """The chance that a class's row outranks another row, with ties counting half."""
    classes = np.unique(truth)
    if len(classes) < 2:
        return np.nan
    areas = []
    for code in classes:
        own, others = probabilities[truth == code, code], probabilities[truth != code, code]
        others.sort()
        outranked = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(outranked.mean() / (2 * len(others)))
    return float(np.mean(areas))


def squared_errors(truth: Codes, probabilities: Array) -> Array:
    n_classes = probabilities.shape[1]
    errors = probabilities - (truth[:, None] == np.arange(n_classes))
    squares: Array = (errors**2).sum(axis=1) + (truth >= n_classes)
    return squares / (2 if n_classes == 2 else 1)


def open_set_harmonic_mean(truth: Codes, predicted: Codes) -> float:
    """`truth` is masked where a class is unknown, and `predicted` where a row is unfamiliar."""
    unknown, marked = np.ma.getmaskarray(truth), np.ma.getmaskarray(predicted)
    if unknown.all() or not unknown.any():
        return np.nan
    codes = np.ma.getdata(truth)
    answers = np.where(marked, codes.max() + 1, np.ma.getdata(predicted))
    known, caught = mean_recall(codes[~unknown], answers[~unknown]), marked[unknown].mean()
    return float(2 * known * caught / (known + caught)) if known + caught else 0.0


def _class_counts(truth: Codes, predicted: Codes) -> tuple[Codes, Codes, Codes]:
    """For each class: rows rightly given it, rows that have it, and rows given it."""
    size = int(max(truth.max(), predicted.max())) + 1
    return (
        np.bincount(truth[truth == predicted], minlength=size),
        np.bincount(truth, minlength=size),
        np.bincount(predicted, minlength=size),
    )
