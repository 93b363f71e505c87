"""The source models for tables: ridge, a Gaussian process and extra trees."""

from types import SimpleNamespace

import numpy as np

from tlkit import Array, Labelled, Rng, Task
from tlkit.numerics import for_each_block
from tlkit.parts import Map, Scaler, Trees
from tlkit_values.auto.features import Representation, without_source
from tlkit_values.auto.members import SourceModel, bayesian_ridge, fitted_elsewhere
from tlkit_values.auto.relevance import with_relevance_kernel

_TREES, _IN_BAG, _LEAST_TRIED = 48, 0.7, 30
_ROWS_PER_TREE, _LEAVES_PER_TREE = 20_000, 2500  # They bound the time and the model's size.


def models_of_tables(task: Task, all_rows: Labelled, rng: Rng) -> list[SourceModel]:
    """The task's source is the first of `all_rows`, which only the trees see."""
    scaler = Scaler.fit(task.source.X)
    scaled = Representation.of(task, scaler)
    trees, errors, importances = _forest(scaler, all_rows, len(task.source), rng)
    process = bayesian_ridge("a Gaussian process", with_relevance_kernel(scaled, importances, rng))
    predictions = Representation.of(without_source(task), scaler, trees)
    forest = fitted_elsewhere("extra trees", predictions, errors, like=process)
    return [process, forest, bayesian_ridge("ridge", scaled)]


def _forest(scaler: Map, source: Labelled, judged: int, rng: Rng) -> tuple[Trees, Array, Array]:
    """Extra trees, their out-of-bag errors on the first rows, and each column's importance.

    A tree gets whole groups or none of them, which scikit-learn's forests cannot arrange. A random
    forest, such as `adapt.forest` grows, errs 2% to 14% more on the field's tables.
    """
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    X, n = scaler(source.X).astype(np.float32, order="C"), len(source)
    units = np.unique(0 if source.groups is None else source.groups, return_inverse=True)[1]
    units = units if units.max() >= 2 else np.arange(n)
    tried, last = min(X.shape[1], max(_LEAST_TRIED, int(np.sqrt(X.shape[1])))), units.max()
    seeds, share = rng.integers(2**31, size=_TREES), min(_IN_BAG, _ROWS_PER_TREE / n)
    bags = np.array([(rng.permutation(last + 1) <= share * last)[units] for _ in seeds])
    trees = [
        ExtraTreeRegressor(min_samples_leaf=least, max_features=tried, random_state=seed)
        for least, seed in zip(bags.sum(axis=1) // _LEAVES_PER_TREE + 1, seeds, strict=True)
    ]
    predictions = np.zeros((_TREES, judged, source.y.shape[1]))

    def grow(block: slice) -> None:
        for tree, bag, out in zip(trees[block], bags[block], predictions[block], strict=True):
            weights = None if source.weights is None else source.weights[bag]
            with sklearn.config_context(skip_parameter_validation=True):
                tree.fit(X[bag], source.y[bag], weights, check_input=False)
            left_out = np.flatnonzero(~bag[:judged])
            out[left_out] = tree.predict(X[left_out], check_input=False).reshape(-1, out.shape[1])

    for_each_block(grow, (slice(at, at + 4) for at in range(0, _TREES, 4)))
    counts = np.maximum(np.sum(~bags[:, :judged], axis=0), 1)[:, None]
    importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    errors = source.y[:judged] - predictions.sum(axis=0) / counts
    return Trees.of(SimpleNamespace(estimators_=trees)), errors, importances
