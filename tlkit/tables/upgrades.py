"""Schemas as model files of format 1 hold them."""

from typing import Any

import numpy as np

from tlkit.tables.roles import Layout
from tlkit.tables.schema import Schema


def _layout(
    names: tuple[str, ...], features: tuple[str, ...], label: str | None, named: bool
) -> Layout:
    return Layout(names, features, () if label is None else (label,), named)


def _schema(layout: Layout, features: tuple[dict[str, Any], ...], **options: Any) -> Schema:
    names = tuple(feature["name"] for feature in features)
    if layout.labels == ("label",) and all(name.startswith("index ") for name in names):  # svmlight
        indices = np.array([int(name.removeprefix("index ")) for name in names])
        return Schema(matrix=len(names), indices=indices, options=options)
    levels = {f["name"]: f["levels"] for f in features if f["levels"] is not None}
    fills = [
        fill
        for f in features
        for fill in ([f["fill"]] if f["levels"] is None else [0] * len(f["levels"]))
    ]
    return Schema(
        layout, names, levels, None if None in fills else np.array(fills, float), {}, options
    )


UPGRADES = {"Layout": _layout, "Feature": dict, "Schema": _schema}
