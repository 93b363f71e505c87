"""The source and the shots as one table."""

import numpy as np

from tlkit.core.arrays import stacked
from tlkit.core.task import Labelled, Task


def pooled(task: Task) -> Labelled:
    """The source's rows and then the shots, all with weights. Each shot is a group of its own."""
    assert task.shots is not None
    domains, groups = (task.source, task.shots), None
    if task.source.groups is not None:
        codes = np.unique(task.source.groups, return_inverse=True)[1]
        groups = np.r_[codes, codes.max() + 1 + np.arange(len(task.shots))]
    weights = [np.ones(len(rows)) if rows.weights is None else rows.weights for rows in domains]
    X, y = stacked([rows.X for rows in domains]), np.concatenate([rows.y for rows in domains])
    return Labelled(X, y, groups, weights=np.concatenate(weights))
