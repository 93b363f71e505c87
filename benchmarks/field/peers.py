"""skada's methods on the tasks without labels, given every advantage."""

import sys
from collections.abc import Collection

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin

import tlkit

from .classes import by_hand, class_tasks, gains, summarise_gains
from .report import Report

# Those that fit 2,000 + 2,000 rows in about a second.
QUICK = "coral", "linear-ot", "sa", "ot", "ot-labels", "gaussian", "discriminator", "neighbours"
# The three of those that gain most, each with the classifier that suits it better.
BEST = {"neighbours": "logistic", "linear-ot": "both", "coral": "both"}


class Reference(ClassifierMixin, BaseEstimator):
    """`by_hand` as an estimator, so that skada differs from the reference only by adapting."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.rows_, self.weights_ = np.unique(y), (X, y), sample_weight
        return self

    def predict_proba(self, X):
        with sklearn.config_context(enable_metadata_routing=False):  # skada turns it on.
            return by_hand(*self.rows_, X, self.weights_)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def skada(method: str, classifier: str, only: Collection[str] = ()) -> Report:
    """As `unlabelled`, on standardised rows. A task that breaks it counts as no gain.

    `classifier` is `logistic`, or `both` for the reference's own two.
    """
    head = Reference() if classifier == "both" else classifier
    rows = []
    for task in class_tasks(only):
        theirs = reference = by_hand(*task.source, task.Xt)
        try:
            model = tlkit.fit(f"skada-{method}", task.source, task.Xt, classifier=head)
            theirs = model.predict_proba(task.Xt)
        except tlkit.UnsuitableTask as error:
            print(f"{task.collection} {task.name}: {error}", file=sys.stderr)
        rows.append((task.collection, gains(theirs, reference, task.yt)))
    return summarise_gains(rows)
