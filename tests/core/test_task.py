"""A task carries its response, origins and pairs, and each solver gets what it declares."""

import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import tlkit
from support import recording
from tlkit.testing import blobs

PROBLEM = blobs()
X, y = PROBLEM.source


def full_task():
    """Every field of the task and of its rows is set, and column 0 numbers the rows."""
    numbers = np.arange(12)
    rows = tlkit.Labelled(
        np.column_stack([numbers, -numbers]).astype(float),
        numbers[:, None] / 2,
        numbers // 3,
        ("a", "b"),
        origins=np.array(["x", "y"])[numbers % 2],
        weights=numbers + 1.0,
        samples=numbers.astype(str),
        positions=numbers,
    )
    pretrained = tlkit.Pretrained("model", None, 2)
    extras = {"response": tlkit.Values(["fat"]), "pairs": tlkit.Pairs(rows.X, rows.X + 0.5)}
    return tlkit.Task(rows, rows.unlabelled(), rows, pretrained, shares=[1, 3], **extras)


def unset(value):
    if not attrs.has(type(value)) or isinstance(value, tlkit.Pretrained):
        return []
    fields = attrs.asdict(value, recurse=False)
    return [n for n, v in fields.items() if v is None] + [
        n for v in fields.values() for n in unset(v)
    ]


@pytest.mark.parametrize(
    "rebuild",
    [
        lambda task: task,
        lambda task: task.map_rows(np.negative),
        lambda task: task.shuffled(np.random.default_rng(0)),
        lambda task: pickle.loads(pickle.dumps(task)),
    ],
)
def test_no_way_of_rebuilding_a_task_drops_a_field(rebuild):
    task = rebuild(full_task())
    assert unset(task) == []
    assert task.shares.tolist() == [0.25, 0.75]
    assert task.response == tlkit.Values(["fat"])
    assert not task.pairs.source.flags.writeable


def test_each_domains_function_reaches_its_own_rows():
    task = full_task().map_rows(lambda X: 0 * X + 1, lambda X: 0 * X + 2)
    matrices = task.source.X, task.pairs.source, task.target.X, task.shots.X, task.pairs.target
    assert [np.unique(X).item() for X in matrices] == [1, 1, 2, 2, 2]


def test_shuffling_keeps_each_row_with_all_that_it_carries():
    task = full_task().shuffled(np.random.default_rng(0))
    shots = task.shots
    assert not np.array_equal(task.target.positions, np.arange(12))
    assert np.array_equal(task.target.X[:, 0], task.target.positions)
    assert np.array_equal([2 * shots.y[:, 0], shots.weights - 1], [shots.X[:, 0]] * 2)
    assert np.array_equal(task.pairs.source + 0.5, task.pairs.target)


def test_a_solver_written_for_the_defaults_sees_plain_rows():
    task = full_task().map_rows(scipy.sparse.csr_array)
    seen = tlkit.Needs().visible(task)
    assert (seen.shots, seen.pairs, seen.source.weights) == (None, None, None)
    assert (seen.target.positions, seen.target.samples, seen.source.samples) == (None, None, None)
    assert np.array_equal(np.bincount(seen.source.X[:, 0].astype(int)), task.source.weights)
    assert tlkit.Needs().unmet(task).startswith("needs classes")


@given(st.lists(st.floats(1e-3, 50), min_size=6, max_size=40))
def test_resampling_follows_the_weights_and_loses_no_class(weights):
    weights, numbers = np.array(weights) + 0.123456, np.arange(len(weights))
    rows = tlkit.Labelled(numbers[:, None] * 1.0, numbers % 3, weights=weights).resampled()
    counts = np.bincount(rows.X[:, 0].astype(int), minlength=len(weights))
    assert abs(counts - weights / weights.mean()).max() <= 1
    assert set(rows.y) == {0, 1, 2}


def test_several_sources_stay_apart_and_share_their_codes():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    sources = {"leeds": (frame[y > 0].iloc[:, ::-1], y[y > 0]), "boston": (frame, y)}
    task = tlkit.make_task(sources, frame)
    assert list(task.sources) == ["boston", "leeds"]
    assert np.array_equal(task.sources["leeds"].y, y[y > 0])
    assert np.array_equal(task.sources["leeds"].X, task.sources["boston"].X[y > 0])


def test_outputs_are_matched_by_name_and_come_back_in_the_users_shape():
    values = pd.DataFrame({"fat": y + 0.5, "water": -y})
    task = tlkit.make_task((X, values), shots=(X, values[["water", "fat"]]))
    assert task.response.names == ("fat", "water")
    assert np.array_equal(task.shots.y, task.source.y)
    model = tlkit.fit(recording([], responses={"values"}), (X, values.fat), X)
    assert (model.predict(X).shape, hasattr(model, "classes")) == ((150,), False)


@pytest.mark.parametrize("declared", [False, True])
def test_sparse_and_large_single_rows_stay_so_only_if_the_solver_says(declared):
    wide = np.ones((150, 2**15), np.float32)
    for rows, flag in (scipy.sparse.coo_matrix(X), "sparse"), (wide, "float32"):
        seen = []
        tlkit.fit(recording(seen, **{flag: declared}), (rows, y), rows).predict(rows)
        (task, asked), is_sparse = seen[0], declared and flag == "sparse"
        assert (tlkit.is_sparse(task.source.X), tlkit.is_sparse(asked)) == (is_sparse, is_sparse)
        assert (task.source.X.dtype == np.float32) == (declared and flag == "float32")
        assert asked.dtype == np.float64


def test_gaps_reach_no_solver():
    domain = tlkit.Domain(np.where(X > 2, np.nan, X), y, gaps=True)
    with pytest.raises(tlkit.InputError, match="is nan"):
        tlkit.fit("source-only", domain)


@attrs.frozen(kw_only=True)
class Outer(tlkit.ComposedSolver):
    name = "outer"
    uses = "outer", "coral"

    def fit(self, task, rng):
        return self.peer("outer").peer("coral").fit(task, rng)


def test_a_solver_gets_its_peers_from_the_callers_registry():
    seen, registry = [], tlkit.Registry.discover(disable=["classic"])
    registry.add(Outer)
    assert registry.resolve("outer").peer("coral") is None
    registry.add(recording(seen, name="coral"))
    tlkit.fit("outer", (X, y), X, registry=registry).predict(X)
    assert len(seen) == 1
    assert pickle.loads(pickle.dumps(tlkit.Registry().resolve(Outer))).peers == {}


@pytest.mark.parametrize("spelling", ["400", "400.0", " 400,00", "4.000000e+02"])
def test_a_wavelength_is_found_however_it_is_spelled(spelling):
    from tlkit.core.columns import locate

    assert locate(["400", "4000.0"], ["4000", "400.5", spelling]) == {"400": 2, "4000.0": 0}
