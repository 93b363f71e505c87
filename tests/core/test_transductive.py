"""The base class for methods that only label the rows that they are fitted on."""

import attrs
import numpy as np
import pytest

import tlkit


@attrs.frozen(kw_only=True)
class Signs(tlkit.TransductiveSolver):
    """Labels by the first column, but gets the first five rows wrong."""

    name = "signs"

    def label(self, task, rng):
        return ((task.target.X[:, 0] > 0) ^ (np.arange(len(task.target)) < 5)).astype(int)


def test_it_repeats_its_labels_and_learns_from_them_for_new_rows(tmp_path):
    source, target, new = np.random.default_rng(0).normal(size=(3, 200, 3))
    registry = tlkit.Registry()
    registry.add(Signs)
    tlkit.fit(Signs, (source, source[:, 0] > 0), target).save(tmp_path / "m")
    model = tlkit.load(tmp_path / "m", registry)
    wrong = model.predict(target[::-1])[::-1] != (target[:, 0] > 0)
    assert np.flatnonzero(wrong).tolist() == [0, 1, 2, 3, 4]
    assert np.mean(model.predict(new) == (new[:, 0] > 0)) > 0.9


def test_a_code_that_is_no_class_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 3))
    broken = type("Broken", (Signs,), {"label": lambda self, task, rng: np.full(20, 2)})
    with pytest.raises(RuntimeError, match="label must give a code"):
        tlkit.fit(broken, (X, X[:, 0] > 0), X)
