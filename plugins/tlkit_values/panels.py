"""Which source models are fitted."""

from types import SimpleNamespace
from typing import TypeAlias

import attrs
import numpy as np

from tlkit import Array, Labelled, Rng, Task
from tlkit.numerics import regression_scaler
from tlkit.parts import Clip, Map, Scaler, Trees
from tlkit_values.experts import Doubt, Expert, ridge_experts
from tlkit_values.views import View, general_view, spectral_views, with_relevance_kernel

Panel: TypeAlias = list[list[Expert]]  # Models × outputs.

_WARINESS = 0.01  # Rows of spectra are taken to scatter by a tenth of what their mean moved.
_MOST_SOURCES, _ROWS_OF_A_SOURCE = 12, 20
_TREES = 48
_ROWS_PER_TREE = 20_000
_LEAVES_PER_TREE = 2500
_GENERAL_DOUBT = 0.03  # As a share of the values' variance.


def for_spectra(task: Task, rng: Rng) -> Panel:
    """Ridge on each preprocessing, on overlapping bands of it, and with any kernel."""
    raw = View.of(task, regression_scaler(task.source.X))
    models = [ridge_experts("raw spectra", raw, wariness=_WARINESS)]
    for name, view in spectral_views(task, rng).items():
        whole = ridge_experts(name, view, slice(view.width), _WARINESS)
        bands = [ridge_experts(name, view, band, _WARINESS) for band in _bands(view.width)]
        by_output = zip(zip(*bands, strict=True), whole, strict=True)
        models += [whole, [Expert.mean_of(b, like, f"bands of {name}") for b, like in by_output]]
        if view.kernel:
            models.append(ridge_experts(f"a kernel on {name}", view, wariness=_WARINESS))
    return models


def _bands(width: int) -> list[slice]:
    """Thirds and sevenths of the channels, each overlapping half of the next."""
    return [
        slice(start, start + width // count)
        for count in (3, 7)
        for start in np.linspace(0, width - width // count, 2 * count - 1).astype(int)
    ]


def for_tables(task: Task, everything: Labelled, rng: Rng) -> Panel:
    """Ridge, a Gaussian process and extra trees. The task's source is the first of `everything`."""
    scaled = View.of(task, Scaler.fit(task.source.X))
    rows = scaled.task.source.X
    held = scaled.through(Clip(rows.max(axis=0) + 1, rows.min(axis=0) - 1))
    trees, errors, importances = _forest(scaled.steps[0], everything, len(rows), rng)
    view = with_relevance_kernel(held, importances, rng)
    curved = ridge_experts("a Gaussian process", view)
    forest = given("extra trees", scaled.through(trees), errors, curved)
    models = [ridge_experts("ridge", scaled), curved, forest]
    if task.shots is not None and task.pairs is None:
        models += [_after_alignment(experts, task) for experts in (curved, forest)]
    return models


def _forest(scaler: Map, source: Labelled, judged: int, rng: Rng) -> tuple[Trees, Array, Array]:
    """Extra trees, their out-of-bag errors on the first rows, and each column's importance.

    A tree gets whole groups or none of them, which scikit-learn's forests cannot arrange.
    """
    from sklearn.tree import ExtraTreeRegressor

    X, n = scaler(source.X).astype(np.float32), len(source)
    units = np.unique(0 if source.groups is None else source.groups, return_inverse=True)[1]
    units = units if units.max() >= 2 else np.arange(n)
    share, trees = min(0.7, _ROWS_PER_TREE / n), []
    totals, counts = np.zeros((judged, source.y.shape[1])), np.zeros((judged, 1))
    for seed in rng.integers(2**31, size=_TREES):
        kept = (rng.permutation(units.max() + 1) <= share * units.max())[units]
        tree = ExtraTreeRegressor(
            min_samples_leaf=int(kept.sum()) // _LEAVES_PER_TREE + 1,
            max_features=min(X.shape[1], max(30, int(np.sqrt(X.shape[1])))),
            random_state=seed,
        )
        weights = None if source.weights is None else source.weights[kept]
        trees.append(tree.fit(X[kept], source.y[kept], weights, check_input=False))
        left_out = np.flatnonzero(~kept[:judged])
        answers = tree.predict(X[left_out], check_input=False)
        totals[left_out] += answers.reshape(len(left_out), totals.shape[1])
        counts[left_out] += 1
    errors = source.y[:judged] - totals / np.maximum(counts, 1)
    importances = np.mean([tree.feature_importances_ for tree in trees], axis=0)
    return Trees.of(SimpleNamespace(estimators_=trees)), errors, importances


def _after_alignment(experts: list[Expert], task: Task) -> list[Expert]:
    """The same models, on target columns that were given the source's mean and spread."""
    ours, (centre, spread) = Scaler.fit(task.source.X), Scaler.moments(task.target.X)
    scale = np.sqrt(0.8 * (spread / ours.scale) ** 2 + 0.2)
    aligner, old = Scaler(centre - ours.centre * scale, scale), experts[0].view
    without_source = attrs.evolve(task, source=task.source.take(np.arange(0)))
    view = View.of(without_source, aligner, *old.steps).beside(*old.kernel)
    changes = {"name": f"{experts[0].name} on aligned columns", "view": view, "knows_level": False}
    return [attrs.evolve(expert, **changes) for expert in experts]  # type: ignore[arg-type]


def for_each_source(like: list[Expert]) -> Panel:
    """A model like these for each of several sources, so that shots can pick those that fit.

    Their errors are those within their own source, repeated to the length of the others'.
    """
    view, models = like[0].view, []
    sources = [item for item in view.task.sources.items() if len(item[1]) >= _ROWS_OF_A_SOURCE]
    for name, rows in sorted(sources, key=lambda item: -len(item[1]))[:_MOST_SOURCES]:
        own = attrs.evolve(view, task=attrs.evolve(view.task, source=rows))
        model = []
        for expert in ridge_experts(f"a model of the source {name}", own, like[0].doubt.columns):
            errors = np.resize(expert.errors, len(view.task.source))
            doubt = attrs.evolve(expert.doubt, view=view)
            model.append(attrs.evolve(expert, view=view, errors=errors, doubt=doubt))
        models.append(model)
    return models


def given(name: str, view: View, errors: Array, like: list[Expert] | None = None) -> list[Expert]:
    """A fitted model whose answers are the view's features, with the doubts of one `like` it."""
    experts = []
    for output, weights in enumerate(np.eye(view.width)):
        if like:
            fields = {"name": name, "view": view, "weights": weights, "errors": errors[:, output]}
            expert = attrs.evolve(like[output], offset=0.0, **fields)  # type: ignore[arg-type]
        else:
            certain = Doubt.even(view, slice(0), 0.0)
            expert = Expert(name, view, weights, 0.0, errors[:, output], certain, 0.0, 0.0)
        experts.append(expert.checked_on_pairs())
    return experts


def with_general_doubt(experts: list[Expert], task: Task, rng: Rng) -> list[Expert]:
    """For a model whose source is unknown: it may be wrong by any linear or smooth function."""
    doubt = Doubt.even(general_view(task, rng), slice(None), _GENERAL_DOUBT)
    return [attrs.evolve(expert, doubt=doubt) for expert in experts]
