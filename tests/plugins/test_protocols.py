import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tlkit
from tlkit_protocols import FewShot, Inductive, LabelShift, OpenSet, Paired, Partial, Transductive

SOURCE = tlkit.Labelled(np.zeros((4, 1)), np.arange(4))


def numbered(y, groups=None):
    """A target whose one feature is the row's number."""
    return tlkit.Labelled(np.arange(len(y), dtype=float)[:, None], np.asarray(y), groups)


def split(protocol, target, seed=0, source=SOURCE):
    [only] = protocol.splits(source, target, np.random.default_rng(seed))
    return only


def ids(rows):
    return rows.X[:, 0].astype(int)


@given(st.lists(st.integers(1, 20), min_size=2, max_size=9), st.integers(1, 4), st.integers(0, 99))
def test_no_group_is_divided_and_no_shot_is_scored(sizes, shots, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = np.random.default_rng(seed).integers(4, size=len(groups))
    found = split(FewShot(shots=shots), numbered(y, groups), seed)
    seen, scored, labelled = ids(found.task.target), ids(found.scored), ids(found.task.shots)
    assert sorted([*seen, *scored]) == list(range(len(y)))
    assert not set(groups[seen]) & set(groups[scored])
    assert abs(len(seen) - len(scored)) <= max(sizes)
    assert set(labelled) <= set(seen)
    [group] = set(groups[labelled])
    available = np.bincount(y[groups == group], minlength=4)
    assert np.array_equal(np.bincount(y[labelled], minlength=4), available.clip(max=shots))
    assert np.array_equal(found.scored.y, y[scored])
    assert np.array_equal(found.task.shots.y, y[labelled])


def test_transductive_scores_the_rows_it_adapts_to():
    found = split(Transductive(), numbered(np.arange(40) % 4))
    assert np.array_equal(found.task.target.X, found.scored.X)
    assert sorted(ids(found.scored)) == list(range(40))


def test_halves_depend_on_neither_labels_nor_shots():
    y = np.arange(80) % 4
    scored = ids(split(Inductive(), numbered(y)).scored)
    assert np.array_equal(ids(split(Inductive(), numbered(np.sort(y))).scored), scored)
    assert np.array_equal(ids(split(FewShot(withheld=1), numbered(y)).scored), scored)


def test_withheld_and_unknown_classes_get_no_shots_but_are_scored():
    missing = set()
    for seed in range(20):
        found = split(FewShot(withheld=1), numbered(np.arange(200) % 5), seed)
        [withheld] = {0, 1, 2, 3} - set(found.task.shots.y)
        missing.add(withheld)
        assert len(found.task.shots) == 24
        assert set(found.scored.y) == {0, 1, 2, 3, 4}
    assert missing == {0, 1, 2, 3}


def test_shots_can_come_from_many_groups():
    target = numbered(np.arange(200) % 4, np.arange(200))
    assert len(split(FewShot(one_group=False), target).task.shots) == 32


def test_impossible_splits_are_refused():
    with pytest.raises(tlkit.InputError, match="one group"):
        split(Inductive(), numbered([0, 1, 2], np.zeros(3)))
    with pytest.raises(tlkit.InputError, match="No shots are left"):
        split(FewShot(withheld=4), numbered(np.arange(80) % 4))


def measured(samples, offset=0.0):
    """Rows whose feature and value are their sample's number, as one instrument gives it."""
    values = np.array(samples, dtype=float)[:, None]
    return tlkit.Labelled(values + offset, values, samples=np.array(samples).astype(str))


def test_shots_of_values_are_counted_in_all():
    found = split(FewShot(shots=5), measured(range(40)), source=measured(range(9)))
    assert found.task.shots.y.shape == (5, 1)
    assert not set(ids(found.task.shots)) & set(ids(found.scored))


def test_a_sample_and_its_group_stay_in_one_half():
    target = attrs.evolve(measured(np.arange(40) // 2), groups=np.arange(40) % 20 // 2)
    for seed in range(5):
        found = split(Inductive(), target, seed)
        seen = target.take(~np.isin(target.samples, found.scored.samples))
        assert len(seen) == len(found.task.target)
        assert not set(seen.groups) & set(found.scored.groups)


def test_standards_are_twins_and_are_never_scored():
    source, target = measured(range(50, 0, -1)), measured(range(10, 70), offset=0.5)
    found = split(Paired(pairs=6, labelled=True), target, source=source)
    pairs = found.task.pairs
    assert len(pairs) == 6
    assert np.array_equal(pairs.target, pairs.source + 0.5)
    assert np.array_equal(found.task.shots.y, pairs.source)
    assert not np.isin(pairs.source, found.scored.y).any()
    with pytest.raises(tlkit.InputError, match="--pair-by"):
        split(Paired(), numbered(np.arange(8) % 4))


def test_kennard_stone_takes_both_ends_and_then_the_middle():
    rows = measured(range(200))
    found = split(Paired(pairs=3, choice="kennard-stone"), rows, source=rows)
    seen, (low, middle, high) = ids(found.task.target), np.sort(found.task.pairs.source[:, 0])
    assert (low, high) == (seen.min(), seen.max())
    assert abs(middle - (low + high) / 2) == abs(seen - (low + high) / 2).min()


def test_an_open_set_recodes_the_classes_that_the_source_keeps():
    source, target = numbered(np.arange(60) % 6), numbered(np.arange(70) % 7)
    found = split(OpenSet(), target, source=source)
    assert set(found.task.source.y) == {0, 1, 2, 3}
    assert np.array_equal(found.codes[found.task.source.y], source.y[ids(found.task.source)])
    assert np.array_equal(found.codes[found.scored.y], target.y[ids(found.scored)])
    assert (found.scored.y >= 4).sum() == 30
    with pytest.raises(tlkit.InputError, match="fewer than two"):
        split(OpenSet(unknown=5), target, source=source)


def test_a_partial_target_lacks_some_of_the_sources_classes():
    found = split(Partial(absent=2), numbered(np.arange(80) % 4))
    assert (len(set(found.scored.y)), len(found.scored), found.task.n_classes) == (2, 40, 4)


def test_label_shift_draws_shares_as_uneven_as_asked_and_repeats_no_row():
    target = numbered(np.arange(2000) % 4)
    for concentration in 0.5, 20:
        protocol = LabelShift(concentration=concentration)
        drawn = [split(protocol, target, seed).scored for seed in range(99)]
        assert all(len(set(ids(rows))) == len(rows) for rows in drawn)
        shares = [np.bincount(rows.y) / len(rows) for rows in drawn]
        assert np.var(shares) == pytest.approx(3 / 16 / (4 * concentration + 1), rel=0.25)


@pytest.mark.parametrize("sizes", [(300, 297, 3), (598, 2), (30,) * 20])
def test_a_rare_class_does_not_thin_the_others_to_a_handful(sizes):
    target = numbered(np.repeat(np.arange(len(sizes)), sizes))
    for seed in range(50):
        rows = split(LabelShift(concentration=0.3), target, seed).scored
        assert len(set(ids(rows))) == len(rows) >= 95
