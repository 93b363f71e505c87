"""The regions of earlier model files, as today's."""

import numpy as np

from tlkit.adapt.familiarity import Region
from tlkit.core.arrays import Array


def _region(centres: Array, whitening: Array, limit: float) -> Region:
    axes, roots, _ = np.linalg.svd(whitening.astype(float))
    return Region(centres, axes.astype(np.float32), roots**-2, float(roots[0] ** -2), limit)


UPGRADES = {"familiar-region@1": _region}
