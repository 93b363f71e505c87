import numpy as np
import pytest
import scipy.special

from tlkit.adapt.coverage import coverage, medoids
from tlkit.adapt.evidence import weigh


def sample(seed, shares=(0.4, 0.3, 0.3), rows=300, width=8):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, width)), rng.choice(len(shares), rows, p=shares)
    X[np.arange(rows), y] += 4
    return X, y


def evidence(source, target, **groups):
    return weigh(*source, target, np.random.default_rng(0), **groups)


def test_halves_of_one_table_seldom_differ():
    found = [evidence(sample(s, rows=80), sample(s + 99, rows=80)[0]) for s in range(60)]
    assert sum(e.verdict != "no shift" for e in found) <= 2


@pytest.mark.parametrize("target_has_groups", [False, True])
def test_differences_between_groups_count_as_chance(target_has_groups):
    groups = np.repeat(np.arange(10), 12)

    def grouped(seed):
        X, y = sample(seed, rows=120)
        return X + np.random.default_rng(seed + 1000).normal(size=(10, 8))[groups], y

    named = {"source_groups": groups, "target_groups": groups if target_has_groups else None}
    pairs = [(grouped(seed), grouped(seed + 99)[0]) for seed in range(20)]
    assert sum(evidence(*pair, **named).verdict != "no shift" for pair in pairs) <= 1
    assert sum(evidence(*pair).verdict != "no shift" for pair in pairs) >= 18


def test_one_moved_column_among_fifty_is_seen():
    X, _ = sample(1, width=50)
    X[:, -1] += 0.5
    assert evidence(sample(0, width=50), X).verdict != "no shift"


def test_new_shares_are_named_and_estimated():
    X, y = sample(1, shares=(0.05, 0.15, 0.8))
    found = evidence(sample(0), X)
    assert found.verdict == "label shift"
    assert found.shares == pytest.approx(np.bincount(y) / len(y), abs=0.12)


def test_an_offset_is_a_change_of_measurement_that_keeps_the_shares():
    found = evidence(sample(0), sample(1)[0] + [3, -2, 0, 1, 0, 0, 0, 0])
    assert found.measurement_shift > 0.9
    assert sum(found.weights.values()) == pytest.approx(1)
    assert found.shares == pytest.approx(found.source_shares, abs=0.02)


def test_the_weights_have_no_cliff():
    source, (X, _) = sample(0), sample(1)
    along, sizes = np.eye(8)[0], np.arange(0, 2, 0.025)
    weights = [evidence(source, X + size * along).measurement_shift for size in sizes]
    assert weights[0] < 0.1 < 0.8 < weights[-1]
    assert np.abs(np.diff(weights)).max() < 0.15


def test_too_few_rows_show_nothing():
    found = evidence(sample(0), sample(1)[0][:5] + 9)
    assert found.votes["unadapted"] == 1
    assert found.class_factors == pytest.approx(np.ones(3))


@pytest.mark.parametrize("gain", [0.4, 2.5])
def test_fainter_or_stronger_wide_rows_are_no_label_shift(gain):
    """Counts whose classes differ in their totals too, as the digits 1 and 8 do in their ink."""
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    rates = rng.gamma(2, size=(3, 100)) * np.array([[0.5], [1], [2]])
    found = evidence((rng.poisson(rates[y]) * 1.0, y), gain * rng.poisson(rates[y]))
    assert found.verdict == "measurement shift"
    assert found.shares == pytest.approx(np.ones(3) / 3, abs=0.1)


def test_a_label_shift_from_a_large_source_is_named():
    X, _ = sample(1, shares=(0.1, 0.2, 0.7), rows=3000)
    assert evidence(sample(0, rows=3000), X).verdict == "label shift"


def test_no_explanation_is_ever_certain():
    assert max(evidence(sample(0), sample(1)[0] + 9).weights.values()) < 0.98


def test_few_rows_are_adapted_to_less():
    source, target = sample(0), sample(1)[0] + [1, -1, 0, 1, 0, 0, 0, 0]
    assert evidence(source, target[:15]).adapting < evidence(source, target).adapting / 2


def test_repeated_rows_are_no_evidence_of_a_shift():
    twice = [np.tile(sample(seed + 99, rows=100)[0], (3, 1)) for seed in range(10)]
    assert sum(evidence(sample(s), X).verdict != "no shift" for s, X in enumerate(twice)) <= 1


def test_em_finds_the_shares_under_which_bayes_rule_is_exact():
    X, y = sample(1, shares=(0.1, 0.2, 0.7), rows=3000)
    exact = scipy.special.softmax(4 * X[:, :3] + np.log(np.bincount(sample(0)[1])), axis=1)
    found = evidence(sample(0), X).informed(exact).likeliest_shares
    assert found == pytest.approx(np.bincount(y) / len(y), abs=0.015)


def test_coverage_tells_medoids_from_random_rows():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 3)) + 10 * np.repeat(np.eye(3), [200, 120, 80], axis=0)
    chosen = medoids(points, points[:0], 3)
    assert np.array_equal(np.searchsorted([200, 320], chosen, "right"), [0, 1, 2])
    cells = coverage(np.r_[points[chosen], np.delete(points, chosen, axis=0)], 3, rng)[1]
    assert cells == pytest.approx([0.5, 0.3, 0.2])
    points = rng.normal(size=(300, 4))
    assert coverage(np.r_[points[medoids(points, points[:0], 10)], points], 10, rng)[0] < 0.01
    chances = [coverage(rng.permutation(points), 10, rng)[0] for _ in range(40)]
    assert 0.35 < np.mean(chances) < 0.65
