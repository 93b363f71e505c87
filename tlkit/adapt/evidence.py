"""What may have happened between two domains, and how much weight each account deserves."""

from typing import Any

import attrs
import numpy as np
import scipy
from numpy.typing import NDArray

from tlkit.adapt.evidence_signs import Signs
from tlkit.adapt.scaling import too_few_rows
from tlkit.core.arrays import Array, Codes, Rng
from tlkit.numerics import hedged

__all__ = ["Evidence", "Signs", "weigh"]

_LEVEL = 0.01  # The p-value at which a change is as likely as none.


@attrs.frozen(eq=False)
class Evidence:
    """The weights of four accounts of a shift, which sum to 1."""

    nothing: float
    new_shares: float
    population: float
    measurement: float
    source_shares: Array
    signs: Signs

    @property
    def weights(self) -> dict[str, float]:
        names = "nothing", "new_shares", "population", "measurement"
        return {name: getattr(self, name) for name in names}

    @property
    def verdict(self) -> str:
        """The heaviest account's name, and `nothing` only if it outweighs all the others."""
        weights = self.weights | {"nothing": float(self.nothing > 0.5)}
        return max(weights, key=weights.__getitem__)

    @property
    def shares(self) -> Array:
        """The target's class shares, averaged over the accounts."""
        moved = self.source_shares * self.class_factors
        return self.measurement * self.source_shares + (1 - self.measurement) * moved

    @property
    def class_factors(self) -> Array:
        """What to multiply an unadapted model's probabilities by, if measurement is unchanged."""
        before, fitted = self.source_shares, hedged(self.signs.mixture_shares, self.source_shares)
        drawn = (np.sqrt(fitted * self.signs.predicted_shares) / before) ** 0.3 * before
        shares = (self.nothing + 1e-9) * before + self.new_shares * fitted
        shares += self.population * drawn / drawn.sum()
        factors: Array = shares / shares.sum() / before
        return factors


def weigh(
    source: Array,
    y: Codes,
    target: Array,
    rng: Rng,
    source_groups: NDArray[Any] | None = None,
    target_groups: NDArray[Any] | None = None,
) -> Evidence:
    """The evidence in the raw rows of two domains. Every code in 0..c−1 must occur in `y`."""
    shares = np.bincount(y) / len(y)
    if too_few_rows(target, len(shares)):
        return Evidence(1, 0, 0, 0, shares, Signs(1, 0, shares, shares, 0, {}))
    signs = Signs.measure(source, y, target, rng, (source_groups, target_groups))
    g, lg, expit = signs.more, np.log, scipy.special.expit
    e, left = g["noiseU"], max(g["leftU"], 0)
    fit = lg((left + e + 0.002) / (max(g["totA"], 0) + e + 0.002))
    m = expit(
        -3.2
        + 7 * (g["kS"] - g["kU"])
        + 6 * (g["dU"] - g["dA"])
        + 0.5 * fit
        - 0.7 * lg((g["inmove"] + 0.1) / (g["off"] + 0.1))
        - 0.7 * lg(1.02 - g["even"])
        + 0.5 * (g["ld"] - 3.3)
        - 1.0
    )
    s = expit(1 - 1.3 * lg(1 + left / e))
    changed = _LEVEL / (_LEVEL + signs.p_value)
    return Evidence(
        1 - changed, changed * (1 - m) * s, changed * (1 - m) * (1 - s), changed * m, shares, signs
    )
