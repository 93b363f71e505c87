"""NannyML's drift and CBPE, and QuaPy's EMQ, as black boxes, for their speed.

They pin other versions than tlkit's, so this file imports nothing of it. `diagnosis.py` runs
it with the Python in $PEERS_PYTHON, which has `pip install nannyml statsmodels quapy`.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas
from quapy.method import aggregative
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


def cbpe(held_out, y, target):
    """The estimated accuracy of a model with these probabilities on held-out and target rows."""
    classes = held_out.shape[1]

    def frame(P):
        return pandas.DataFrame(
            {f"p{c}": P[:, c] for c in range(classes)} | {"answer": P.argmax(1)}
        )

    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred="answer",
        y_true="y",
        y_pred_proba="p1" if classes == 2 else {c: f"p{c}" for c in range(classes)},
        problem_type="classification_binary" if classes == 2 else "classification_multiclass",
        chunk_number=1,
    ).fit(frame(held_out).assign(y=y))
    found = estimator.estimate(frame(target)).filter(period="analysis").to_df()
    return float(found["accuracy", "value"].iloc[0])


def quantified(Xs, ys, Xt):
    scaler = StandardScaler().fit(Xs)
    method = aggregative.EMQ(LogisticRegression(max_iter=1000))
    return method.fit(scaler.transform(Xs), ys).predict(scaler.transform(Xt)).tolist()


def attempt(method, *arguments):
    try:
        return method(*arguments)
    except Exception as error:  # Such as a class with too few rows for its folds.
        print(f"{method.__name__} failed: {error}", file=sys.stderr)
        return None


def speed(task):
    """The seconds for each part of a diagnosis. Like tlkit, it examines at most 300 columns."""
    Xs, ys, Xt = task["Xs"], task["ys"], task["Xt"]

    def drift():
        ours, theirs = (pandas.DataFrame(X[:, :300]).add_prefix("x") for X in (Xs, Xt))
        options = {"continuous_methods": ["kolmogorov_smirnov"], "chunk_number": 1}
        return nannyml.UnivariateDriftCalculator(list(ours), **options).fit(ours).calculate(theirs)

    def accuracy():
        held = np.random.default_rng(0).random(len(ys)) < 0.5
        model = LogisticRegression().fit(Xs[~held], ys[~held])
        return cbpe(model.predict_proba(Xs[held]), ys[held], model.predict_proba(Xt))

    def timed(job):
        start = time.perf_counter()
        return None if attempt(job) is None else round(time.perf_counter() - start, 2)

    jobs = {"Drift": drift, "CBPE": accuracy, "EMQ": lambda: quantified(Xs, ys, Xt)}
    return {name: timed(job) for name, job in jobs.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in map(Path, sys.argv[1:]):
        path.with_suffix(".json").write_text(json.dumps(speed(np.load(path))), "utf-8")
