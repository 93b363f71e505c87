"""The posteriors, on predictions that are made up so that the truth is known."""

import attrs
import numpy as np
import pytest
import scipy.special

from tlkit.diagnosis.estimates import ClassPrior, Observations, Predicted, ValuePrior

ROWS = 1000
PRIOR = ClassPrior(sharpness=1, floor=1e-3)


def predicted(opinion, answers, y):
    return Predicted(np.dstack([opinion] * 4), answers, y, np.ones(len(y), bool))


def classes(rng, bias=0.0):
    """The prediction is calibrated but for a `bias` of the log odds."""
    odds = 2 * rng.normal(size=ROWS)
    y = (rng.random(ROWS) < scipy.special.expit(odds + bias)).astype(int)
    return predicted(scipy.special.expit(np.c_[-odds, odds]), (odds > 0).astype(int), y)


def values(rng, bias=0.0, noise=0.5):
    prediction = rng.normal(0, 0.7, (ROWS, 1))
    return predicted(prediction, prediction, prediction + bias + rng.normal(0, noise, (ROWS, 1)))


def observed(target, shots=None, shift=1.0, **rest):
    none = target.take(slice(0))
    return Observations(target, len(target.y), none, shots or none, shift, **rest)


def estimated(target, shots=None, prior=PRIOR, **rest):
    found = prior.estimates(observed(target, shots, **rest), None, 1, np.random.default_rng(0))
    return found["accuracy"], found["shares"]


def width(estimate):
    return np.mean(estimate.high - estimate.low)


def test_the_shift_and_the_disagreement_each_widen_the_intervals():
    target = classes(np.random.default_rng(0))
    opinions = target.opinions.copy()
    opinions[:, :, 1] = opinions[:, ::-1, 1]
    steady = ClassPrior(opinion_spread=1e-9)
    calm, shifted = (estimated(target, prior=steady, shift=shift) for shift in (0, 1))
    torn = estimated(attrs.evolve(target, opinions=opinions), prior=steady, shift=0)
    for narrow, *wide in zip(calm, shifted, torn, strict=True):
        assert min(map(width, wide)) > 1.5 * width(narrow)


def test_without_a_shift_a_model_is_as_good_as_it_was_however_sure_it_is():
    target = classes(np.random.default_rng(0))
    accuracy, _ = estimated(target, shift=0, in_source=0.6, n_source=2000)
    assert accuracy.value == pytest.approx(0.6, abs=0.02)
    assert estimated(target, shift=1, in_source=0.6, n_source=2000)[0].value > 0.7


def test_without_doubt_the_interval_is_that_of_the_rows_own_chances(monkeypatch):
    # The usual number of draws leaves a sampling error of about 4% in the width.
    monkeypatch.setattr("tlkit.diagnosis.estimates._DRAWS", 4000)
    target = classes(np.random.default_rng(0))
    certain = attrs.evolve(PRIOR, **{n: 1e-9 for n in attrs.asdict(PRIOR) if "spread" in n})
    accuracy, _ = estimated(target, None, certain)
    chances = target.reference.max(axis=1)
    assert accuracy.value == pytest.approx(chances.mean(), abs=0.003)
    deviation = np.sqrt(np.sum(chances * (1 - chances))) / ROWS
    assert accuracy.high - accuracy.low == pytest.approx(2 * 1.645 * deviation, rel=0.05)


def test_labels_correct_a_wrong_prior_and_narrow_it():
    target, widths = classes(np.random.default_rng(0), bias=2.5), []
    for count in 0, 41, 801:
        accuracy, shares = estimated(target, target.take(slice(count)) if count else None)
        widths.append([accuracy.high - accuracy.low, shares.high[1] - shares.low[1]])
    assert (np.diff(widths, axis=0)[:, 1] < 0).all()
    assert widths[2][0] < 0.08
    assert accuracy.value == pytest.approx(np.mean(target.answers == target.y), abs=0.025)
    assert shares.value[1] == pytest.approx(target.y.mean(), abs=0.025)


def test_doubtful_rows_are_not_taken_for_a_random_sample():
    covered, naive = [], []
    for seed in range(20):
        target = classes(np.random.default_rng(seed))
        shots = target.take(np.argsort(target.reference.max(axis=1))[:41])
        accuracy, _ = estimated(target, shots)
        truth = np.mean(target.answers == target.y)
        covered.append(accuracy.low <= truth <= accuracy.high)
        naive.append(np.mean(shots.answers == shots.y) - truth)
    assert np.mean(naive) < -0.2
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("codes", [(0, 1), (0,)])
def test_shots_that_were_chosen_by_their_labels_do_not_move_the_shares(codes):
    target = classes(np.random.default_rng(0))
    target = target.take(target.reference[:, 1] > 0.57)
    shots = target.take(np.r_[tuple(np.flatnonzero(target.y == code)[:40] for code in codes)])
    _, shares = estimated(target, shots)
    assert target.y.mean() > 0.75
    assert shares.low[1] <= target.y.mean() <= shares.high[1]


def test_a_model_gets_no_credit_for_shots_that_it_has_memorised():
    target = classes(np.random.default_rng(0))
    shots = target.take(slice(101))
    parrot = attrs.evolve(shots, answers=shots.y, unseen=~shots.unseen)
    guessing = attrs.evolve(target, answers=np.random.default_rng(1).integers(2, size=ROWS))
    assert estimated(guessing, parrot)[0].value == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("bias", "noise"), [(0, 0.5), (2, 0.5), (0, 5), (0.1, 0.05)])
def test_labels_find_the_error_and_the_mean_of_values(bias, noise):
    target, rng = values(np.random.default_rng(0), bias, noise), np.random.default_rng(1)
    truths, widths = [np.hypot(bias, noise), target.y.mean()], []
    for count in 20, 400:
        seen = observed(target, target.take(slice(count)), in_source=np.array([0.5]))
        found = ValuePrior().estimates(seen, np.ones(1), rng).values()
        widths.append([estimate.high - estimate.low for estimate in found])
    assert (np.diff(widths, axis=0) < 0).all()
    for estimate, truth in zip(found, truths, strict=True):
        assert estimate.low <= truth <= estimate.high
