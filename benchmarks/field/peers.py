"""skada's methods on the tasks without labels, given every advantage."""

import sys
from collections.abc import Collection

from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression

import tlkit

from .classes import by_hand, class_tasks, gains, summarise_gains
from .report import Report

# Those that fit 2,000 + 2,000 rows in about a second.
QUICK = "coral", "linear-ot", "sa", "ot", "ot-labels", "gaussian", "discriminator", "neighbours"
BEST = "neighbours", "linear-ot", "coral"


def skada(method: str, classifier: str, only: Collection[str] = ()) -> Report:
    """As `unlabelled`, on standardised rows. A task that breaks it counts as no gain.

    `classifier` is `logistic`, or `both` for the reference's own two.
    """
    both = [
        ("logistic", LogisticRegression(max_iter=1000)),
        ("forest", RandomForestClassifier(100, min_samples_leaf=2, random_state=0)),
    ]
    head = VotingClassifier(both, voting="soft") if classifier == "both" else classifier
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
