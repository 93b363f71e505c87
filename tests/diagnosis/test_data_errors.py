import numpy as np
import pytest
import scipy.stats

from tlkit.diagnosis.columns import Comparison, Distribution, Histogram, distance, find_data_errors

ROWS = 300


def patients(seed):
    rng = np.random.default_rng(seed)
    frailty = rng.normal(size=ROWS)
    return {
        "age": (55 + 7 * frailty + rng.normal(0, 5, ROWS)).round(),
        "height": rng.normal(170, 9, ROWS).round(1),
        "cholesterol": rng.lognormal(5.4, 0.2, ROWS).round(),
        "temperature": rng.normal(37, 0.6, ROWS).round(1),
        "visits": rng.poisson(2, ROWS).astype(float),
        "grade": rng.integers(1, 4, ROWS).astype(float),
        "z1": frailty + 0.3 * rng.normal(size=ROWS),
        "z2": rng.normal(size=ROWS),
        "z3": frailty + 0.3 * rng.normal(size=ROWS),
        "z4": -frailty + 0.3 * rng.normal(size=ROWS),
        "ward": rng.choice(["north", "south", "day"], ROWS, p=[0.6, 0.395, 0.005]),
    }


def errors(source, target):
    sides = {"source": source, "target": target}
    columns = [
        Comparison(name, *(Distribution(table[name], ROWS, side) for side, table in sides.items()))
        for name in source
    ]
    return [error for own in find_data_errors(columns) for error in own]


def partly(values, replacement, every=5):
    return np.where(np.arange(ROWS) % every, values, replacement)


@pytest.mark.parametrize(
    ("column", "spoil", "kind", "words"),
    [
        ("cholesterol", lambda v: v * 0, "constant", "is 0 in every target row"),
        ("ward", lambda v: np.full(ROWS, "south"), "constant", "'south' in every"),
        ("cholesterol", lambda v: partly(v, 0), "sentinel", "is 0 in 20%"),
        ("grade", lambda v: partly(v, -9), "sentinel", "is -9 in 20%"),
        ("age", lambda v: partly(v, 999, every=75), "sentinel", "is 999 in 1%"),
        ("height", lambda v: v / 2.54, "unit", "centimetres and inches"),
        ("height", lambda v: v / 100, "unit", "times smaller"),
        ("cholesterol", lambda v: (v / 38.67).round(1), "unit", "mmol/L"),
        ("z2", lambda v: v * 1000, "unit", "times larger"),
        ("temperature", lambda v: v * 1.8 + 32, "unit", "°F in the target"),
        ("ward", lambda v: partly(v, "east"), "categories", "20% of the target's rows: 'east'"),
        ("ward", lambda v: partly(v, ""), "missing", "is missing in 20%"),
        ("age", lambda v: v * np.nan, "missing", "is missing in 100%"),
    ],
)
def test_an_error_is_named_and_nothing_else(column, spoil, kind, words):
    target = patients(1)
    [error] = errors(patients(0), target | {column: spoil(target[column])})
    assert (error.column, error.kind) == (column, kind)
    assert words in error.text


@pytest.mark.parametrize("pair", [("age", "cholesterol"), ("z1", "z4")])
def test_swapped_columns_are_found_even_if_their_distributions_are_alike(pair):
    target = patients(1)
    found = errors(patients(0), target | {pair[0]: target[pair[1]], pair[1]: target[pair[0]]})
    assert {(error.kind, error.column) for error in found} == {("swapped", name) for name in pair}


def test_an_error_in_the_source_is_named_too():
    source = patients(0)
    [error] = errors(source | {"age": partly(source["age"], -1)}, patients(1))
    assert "-1 in 20% of the source's" in error.text


def test_a_code_that_both_domains_have_is_named_but_is_not_new():
    [error] = errors(*(p | {"z2": partly(p["z2"], -999, every=20)} for p in map(patients, (0, 1))))
    assert (error.kind, error.column, error.is_new) == ("sentinel", "z2", False)


def test_the_highest_of_some_category_numbers_is_no_code():
    target = patients(1)
    assert not errors(patients(0), target | {"visits": partly(target["visits"], 20)})


def test_running_numbers_are_named():
    numbers = np.cumsum(np.random.default_rng(0).integers(1, 9, (2, ROWS)), axis=None) + 0.0
    for source, target in (
        np.split(numbers, 2),
        np.split(numbers[::-1], 2),
        (numbers[::2], numbers[1::2]),
    ):
        assert [error.kind for error in errors({"case": source}, {"case": target})] == ["id"]


def test_chance_and_a_different_population_are_no_errors():
    for seed in range(1, 21):
        target = patients(seed)
        assert not errors(patients(0), target)
        older = {"age": target["age"] + 15, "visits": target["visits"] * 2 + target["grade"] % 2}
        assert not errors(patients(0), target | older | {"grade": target["grade"] + 1})


def test_the_distance_of_numbers_is_kolmogorov_smirnov():
    ours, theirs = patients(0)["height"], patients(1)["height"] + 4
    expected = scipy.stats.ks_2samp(ours, theirs).statistic
    assert distance(Distribution(ours, ROWS), Distribution(theirs, ROWS)) == pytest.approx(
        expected, abs=0.005
    )


@pytest.mark.parametrize("column", ["age", "height", "grade", "ward"])
def test_a_histogram_holds_every_row(column):
    histogram = Histogram.of(*(Distribution(patients(seed)[column], ROWS) for seed in (0, 1)))
    assert len(histogram.labels) == len(histogram.source) <= 20
    assert (histogram.source.sum(), histogram.target.sum()) == pytest.approx((1, 1))
