"""Forests and boosted trees as plain arrays, which load and predict without scikit-learn."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, dense
from tlkit.core.stored import FEWEST_ROWS as FEWEST_ROWS
from tlkit.core.stored import require_indices as require_indices
from tlkit.core.stored import require_shapes as require_shapes
from tlkit.core.stored import stored
from tlkit.numerics.blocks import for_each_block, row_blocks

_WALKERS = 2**15  # Pairs of a row and a tree that descend together, which stay in the cache.
_STRIDE = 4  # Levels between two looks at which of them have arrived.


@stored("trees")
@attrs.frozen(eq=False)
class Trees:
    """The mean over trees of the leaf that a row reaches: class probabilities, or values.

    Node i sends a row to `children[i, 1]` if its `columns[features[i]]` is above `thresholds[i]`,
    or is NaN and `gaps_go_up[i]`, and else to `children[i, 0]`. A negative child or root, ~j, is
    `leaves[j]`. Rows are rounded to float32 if `single`. Boosted trees take turns among `outputs`.
    """

    takes_sparse: ClassVar = True

    roots: NDArray[np.int32]
    columns: Codes
    features: NDArray[np.int32]
    thresholds: Array
    children: NDArray[np.int32]
    leaves: NDArray[np.floating]
    gaps_go_up: NDArray[np.bool_] | None = None
    single: bool = True
    outputs: int = 1
    reveals: str = ""

    @classmethod
    def of(cls, forest: Any) -> Self:
        """From scikit-learn's forest or tree. A classifier's columns follow its `classes_`."""
        members = np.ravel(np.array(getattr(forest, "estimators_", [forest]), object))
        states = [member.tree_.__getstate__() for member in members]
        nodes = [state["nodes"] for state in states]
        names = "left_child", "right_child", "feature", "threshold", "missing_go_to_left"
        values = np.concatenate([state["values"] for state in states])
        trees = cls.joined(nodes, names, values.reshape(len(values), -1))
        fewest = min(table["n_node_samples"].min() for table in nodes)
        if fewest >= FEWEST_ROWS or hasattr(members[0], "classes_"):
            return trees
        return attrs.evolve(trees, reveals=f"leaves with the values of under {FEWEST_ROWS} rows")

    @classmethod
    def joined(cls, tables: Sequence[NDArray[Any]], names: Sequence[str], values: Array) -> Self:
        """From each tree's table of nodes, in which the root is first and a leaf has no left child.

        `names` are its columns for both children, the feature, the threshold and whether NaN goes
        left. `values` has a row for every node.
        """
        sizes = [len(table) for table in tables]
        starts = np.cumsum([0, *sizes[:-1]])
        left, right, feature, threshold, gaps_go_left = (
            np.concatenate([table[name] for table in tables]) for name in names
        )
        inner = left > 0
        number = np.where(inner, inner.cumsum() - 1, -(~inner).cumsum()).astype(np.int32)
        children = number[(np.column_stack([left, right]) + starts.repeat(sizes)[:, None])[inner]]
        columns, features = np.unique(feature[inner], return_inverse=True)
        splits = features.astype(np.int32), threshold[inner], children
        return cls(number[starts], columns, *splits, values[~inner], gaps_go_left[inner] == 0)

    def check_stored(self) -> None:
        inner, (leaves, _) = len(self.features), self.leaves.shape
        require_indices(self.columns)
        require_indices(self.features, len(self.columns), (inner,))
        require_indices(self.roots, inner, (len(self.roots),), least=-leaves)
        require_indices(self.children, inner, (len(self.thresholds), 2), least=-leaves)
        if ((self.children >= 0) & (self.children <= np.arange(inner)[:, None])).any():
            raise ValueError("a tree leads back to an earlier node")
        gaps = self.thresholds if self.gaps_go_up is None else self.gaps_go_up
        if len(self.roots) % self.outputs or not gaps.shape == self.thresholds.shape == (inner,):
            raise ValueError("the arrays of some trees do not match")

    def __call__(self, X: Array) -> Array:
        rounds, width = len(self.roots) // self.outputs, self.leaves.shape[1]
        totals = np.empty((X.shape[0], self.outputs * width))

        def work(block: slice) -> None:
            rows = dense(X[block][:, self.columns])
            with np.errstate(over="ignore"):
                rows = np.ascontiguousarray(rows, self.as_table[1].dtype)
            step = max(_WALKERS // len(rows) // self.outputs, 1) * self.outputs
            total = np.zeros((self.outputs, len(rows), width))
            for first in range(0, len(self.roots), step):
                found = self.leaves.take(self._reached(rows, slice(first, first + step)), axis=0)
                found = found.astype(float, copy=False).reshape(-1, *total.shape)
                found[0] += total  # Trees are summed in one order, whatever the batch.
                total = found.sum(axis=0)
            totals[block] = total.transpose(1, 0, 2).reshape(len(rows), -1)

        for_each_block(work, row_blocks(X.shape[0], max(256, len(self.columns))))
        return totals / rounds

    def predict_proba(self, X: Array) -> Array:
        shares = self(X)
        return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def predict(self, X: Array) -> Codes:
        codes: Codes = self(X).argmax(axis=1)
        return codes

    @functools.cached_property
    def as_table(self) -> tuple[Codes, Array, Codes, Codes]:
        """The features, thresholds, next nodes and roots, in a form that needs no test for a leaf.

        Node i has the places 2i and 2i + 1, so that a step is `ways[place + above]`. Leaves come
        after the other nodes, and lead to themselves.
        """
        inner, leaves = len(self.features), np.arange(len(self.leaves))
        roots, children = (2 * np.where(n < 0, inner + ~n, n) for n in (self.roots, self.children))
        ways = np.concatenate([children.ravel(), 2 * (inner + leaves).repeat(2)])
        thresholds: Any = np.concatenate([self.thresholds, 0 * leaves])
        if self.single:  # Rounded down, a threshold parts float32 numbers as before.
            rounded, down = thresholds.astype(np.float32), np.float32(-np.inf)
            thresholds = np.where(rounded > thresholds, np.nextafter(rounded, down), rounded)
        features = np.concatenate([self.features, 0 * leaves])
        return features.repeat(2), thresholds.repeat(2), ways, roots.astype(np.intp)

    def _reached(self, rows: Array, trees: slice) -> Codes:
        """The leaf of each tree for each row. All descend together, a level at a time."""
        features, thresholds, ways, roots = self.as_table
        first_leaf, ends = 2 * len(self.features), roots[trees].repeat(len(rows))
        gaps_go_up = self.gaps_go_up if np.isnan(rows).any() else None
        going = (ends < first_leaf).nonzero()[0]
        places, starts = ends[going], going % len(rows) * rows.shape[1]
        while len(going):
            for _ in range(_STRIDE):
                cells = rows.take(starts + features.take(places))
                above = cells > thresholds.take(places)
                if gaps_go_up is not None:
                    above |= np.isnan(cells) & gaps_go_up.take(places // 2, mode="clip")
                places = ways.take(places + above)
            ends[going] = places
            left = (places < first_leaf).nonzero()[0]
            going, places, starts = going.take(left), places.take(left), starts.take(left)
        return (ends - first_leaf) >> 1
