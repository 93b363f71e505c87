"""Fit `tlkit.adapt.evidence.LOG_ODDS`, and judge it with each collection left out.

python benchmarks/auto_weights.py [weights] [kinds] [ablation]

The first run fits every candidate on every task, and keeps their probabilities on disk, in the
data cache's folder auto-candidates. Delete that after changing a candidate.
"""

import collections
import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import attrs
import field
import joblib
import numpy as np
import scipy
from auto_tasks import Case, cases
from common import main, print_table

import tlkit
from tlkit import Array
from tlkit.adapt.evidence import LOG_ODDS, Evidence, weigh
from tlkit.numerics import unit_rows
from tlkit_auto.unlabelled import LEAST_WEIGHT, Candidates, by_evidence, notable
from tlkit_datasets.files import folders

LogOdds = Mapping[str, Mapping[str, float]]

_SEEDS = 2  # The signs are measured on samples, so each task is read more than once.
_ONE_IN, _LARGE = 10, 2000  # See `_enlarged`.
_RIDGE = 0.003
# Beside the Brier score, the loss counts the error rate, harm, and misnaming a simulated shift.
_ERRORS, _HARM, _NAMING = 0.3, 1.5, 0.2
_SOFTNESS = 0.005  # Of the hinge at which harm begins.
# Each real collection weighs 1 in the fit, and so does each simulated kind, except for these.
_REAL = "field", "suite", "raw suite", "values"
_WEIGHTS = {
    "values": 0.4,
    "covariate shift": 2.0,
    "label shift": 2.0,
    "drift and label shift": 1.5,
    "real and label shift": 1.5,
}
# Whether it is a measurement shift, and if not whether a label shift, where that is known.
_TRUTH = dict.fromkeys(["drift", "offset", "common gain", "mixed columns"], (1, np.nan))
_TRUTH |= {"label shift": (0, 1), "covariate shift": (0, np.nan)}


@joblib.Memory(folders("auto-candidates")[-1], verbose=0).cache
def answers(case: Case) -> Array:
    """The probabilities of the unadapted, the harmonised and the self-trained model."""
    task = tlkit.Task(tlkit.Labelled(case.Xs, case.ys), tlkit.Unlabelled(case.Xt))
    candidates = Candidates(task, 2000, np.random.default_rng(0))
    models = candidates.plain, candidates.harmonised(), candidates.self_trained()
    return np.array([model.predict_proba(case.Xt) for model in models])


class Reading(NamedTuple):
    """`errors` holds the mean products of the errors of five models, and `rates` their error rates.

    They are the unadapted model under three priors, the harmonised and the self-trained one.
    """

    case: Case
    answers: Array
    evidence: Evidence
    errors: Array
    rates: Array

    def probabilities(self, log_odds: LogOdds, **changes: float) -> Array:
        found = Evidence.of(self.evidence.signs, self.evidence.source_shares, log_odds)
        found = attrs.evolve(found, **changes)
        weights = notable(by_evidence(found), LEAST_WEIGHT)
        models = unit_rows(self.answers[0] * found.class_factors, order=1), *self.answers[1:]
        return np.tensordot([weights.get(name, 0) for name in by_evidence(found)], models, 1)


@functools.cache
def readings() -> list[Reading]:
    found = []
    for case in cases():
        plain, *adapted = all_three = answers(case)
        for seed in range(_SEEDS):
            evidence = weigh(case.Xs, case.ys, case.Xt, np.random.default_rng(seed)).informed(plain)
            factors = evidence.priors() / evidence.source_shares
            models = np.array([*(unit_rows(plain * f, order=1) for f in factors), *adapted])
            errors = (models - np.eye(plain.shape[1])[case.yt]).reshape(len(models), -1)
            rates = np.mean(models.argmax(axis=2) != case.yt, axis=1)
            found.append(Reading(case, all_three, evidence, errors @ errors.T / len(plain), rates))
    return [_enlarged(r) if at % _ONE_IN == 0 else r for at, r in enumerate(found)]


def _enlarged(reading: Reading) -> Reading:
    """Simulated sources are small. Unless some pass for large, size would rule out label shift."""
    if reading.case.kind != "label shift":
        return reading
    signs = attrs.evolve(reading.evidence.signs, log_rows=np.log(_LARGE))
    return reading._replace(evidence=attrs.evolve(reading.evidence, signs=signs))


def fit(left_out: str = "", without: Collection[str] = ()) -> LogOdds:
    """The coefficients with the least loss, under a ridge on standardised signs."""
    kept = [r for r in readings() if r.case.origin != left_out]
    keys = [(c.kind, c.origin if c.kind in _REAL else "") for c, *_ in kept]
    counts = collections.Counter(keys)
    weights = np.array([_WEIGHTS.get(key[0], 1) / counts[key] for key in keys])
    errors, rates = np.array([r.errors for r in kept]), np.array([r.rates for r in kept]).T
    shifted = 1 - np.array([r.evidence.no_shift for r in kept])
    truth = np.array([_TRUTH.get(r.case.kind, (np.nan,) * 2) for r in kept]).T
    terms = [(q, s) for q in LOG_ODDS for s in LOG_ODDS[q] if s not in without]
    values = np.array([[getattr(r.evidence.signs, s) for _, s in terms] for r in kept])
    is_sign = np.array([sign != "constant" for _, sign in terms])
    centre, scale = values.mean(axis=0) * is_sign, np.where(is_sign, values.std(axis=0), 1)
    belongs = np.array([[q == question for q, _ in terms] for question in LOG_ODDS])
    design = belongs[:, None] * (values - centre) / scale

    def losses(logits: Array) -> Array:
        m, s, c = scipy.special.expit(logits)
        mix = np.array([1 - shifted, *shifted * [(1 - m) * s, (1 - m) * (1 - s), m - m * c, m * c]])
        excess = np.einsum("in,nij,jn->n", mix, errors, mix) - errors[:, 0, 0]
        excess += _ERRORS * (np.sum(mix * rates, axis=0) - rates[0])
        harm = _SOFTNESS * np.logaddexp(0, excess / _SOFTNESS)
        naming = np.nansum(np.logaddexp(0, logits[:2]) - truth * logits[:2], axis=0)
        return weights * (excess + _HARM * harm + _NAMING * shifted * naming)

    def objective(theta: Array) -> tuple[float, Array]:
        logits, ridge = design @ theta, _RIDGE * np.where(is_sign, 1, 0.1)
        here = losses(logits)
        slopes = [(losses(logits + 1e-6 * step[:, None]) - here) / 1e-6 for step in np.eye(3)]
        gradient = np.einsum("qn,qnt->t", slopes, design) + 2 * ridge * theta
        return here.sum() + ridge @ theta**2, gradient

    best = scipy.optimize.minimize(objective, np.zeros(len(terms)), jac=True, method="L-BFGS-B").x
    best /= scale
    best[~is_sign] -= belongs @ (best * centre)
    pairs = list(zip(terms, best, strict=True))
    return {name: {s: round(float(c), 2) for (q, s), c in pairs if q == name} for name in LOG_ODDS}


def judged(log_odds: Mapping[str, LogOdds], **changes: float) -> list[str]:
    """The field's measures, with the coefficients given for each collection."""
    rows = []
    for reading in readings():
        if (case := reading.case).kind == "field":
            ours = reading.probabilities(log_odds[case.origin], **changes)
            rows.append((case.origin, field.gains(ours, field.by_hand(*case[2:5]), case.yt)))
    return [f"{field.Report(rows).overall('gain'):.2f}"]


HEADER = "Gain", "Balanced gain", "% losing 3", "% losing 10", "Worst collection", "Brier ratio"


def each_left_out(without: Collection[str] = ()) -> dict[str, LogOdds]:
    return {name: fit(name, without) for name, _ in field.suites("field")}


def weights() -> None:
    print(f"LOG_ODDS = {(fitted := fit())}")
    left_out = each_left_out()
    fits = {"All collections": dict.fromkeys(left_out, fitted), "The others": left_out}
    print_table(["Fitted on", *HEADER], ([name, *judged(f)] for name, f in fits.items()))


def kinds() -> None:
    """Gains over the plain unadapted model, with the collection that a task is made of left out."""
    fits = {origin: fit(origin) for origin in {r.case.origin for r in readings()}}
    gains = collections.defaultdict(list)
    for reading in readings():
        case, plain = reading.case, reading.answers[0]
        ours = reading.probabilities(fits[case.origin])
        kind = f"{case.kind} {case.origin}" if "suite" in case.kind else case.kind
        gains[kind].append(field.gains(ours, plain, case.yt)["gain"])
    rows = (
        [k, len(g) // _SEEDS, np.mean(g), 100 * np.mean(np.less(g, -3))] for k, g in gains.items()
    )
    print_table(["Kind of task", "Tasks", "Gain", "% losing 3"], rows)


def ablation() -> None:
    """Without each candidate, and refitted without each sign. Every collection is left out."""
    full, signs = each_left_out(), dict.fromkeys(s for q in LOG_ODDS.values() for s in q)
    removals = {
        "New priors": {"label_shift": 0, "covariate_shift": 0},
        "The harmonised model": {"clustering": 1},
        "The self-trained model": {"clustering": 0},
        "Both of those": {"measurement_shift": 0},
        "The unadapted model": {"measurement_shift": 1},
    }
    parts = ([name, *judged(full, **changes)] for name, changes in removals.items())
    print_table(["Without", *HEADER], parts)
    refits = ([s, *judged(each_left_out([s]))] for s in signs if s != "constant")
    print_table(["Without the sign", *HEADER], refits)


if __name__ == "__main__":
    main(weights, kinds, ablation)
