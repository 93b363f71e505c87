"""From the signs of a shift to a policy: how far each model is believed, and the class priors.

Unlabelled rows often cannot tell an offset from new class shares, and both may have happened. So
nothing is decided. Three logistic functions of a few `Signs` give weights: to models that undo a
change of measurement, among those to self-training, and in the rest to EM's estimate of the shares.
They were fitted to accuracy, with a point lost counting as `CAUTION` points gained. Only
where one cause alone explains the shift does it overrule them.
"""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np
import scipy

from tlkit.adapt.evidence.samples import Groups, Samples
from tlkit.adapt.evidence.signs import Signs
from tlkit.adapt.scaling import too_few_rows
from tlkit.core.arrays import Array, Codes, Rng
from tlkit.numerics import balancing_bias, share_change, unit_rows

CAUTION = 4.0
# As printed by `python benchmarks/auto_weights.py`.
LOG_ODDS: Mapping[str, Mapping[str, float]] = {
    "adapting": {
        "constant": -8.23,
        "lost_confidence": 3.99,
        "nearer_classes": 1.71,
        "nearer_source": 1.57,
        "class_spread": 0.27,
        "unexplained": -5.47,
        "log_rows": 1.25,
        "log_classes": 0.2,
    },
    "clustering": {"constant": -4.61, "separability": 4.61, "log_classes": 1.43},
    "resharing": {
        "constant": 0.22,
        "along_classes": 0.5,
        "unexplained": -5.74,
        "separability": -2.9,
    },
}
_LEVEL = 0.01  # The p-value at which a change is as likely as none.
_DOUBT = 0.04  # The weight that the four explanations share equally, as none is ever ruled out.
_EM_STEPS = 5  # Further steps mostly follow the errors of a model under a shift.
_EM_PRIOR, _EM_ROWS = 0.02, 5  # The source's shares count as this part, and as so many more rows.
_LEAST_ADAPTED = 0.2
_SAME_SHARES = 0.12  # A change of about this size can come from a shifted model's errors alone.
_SHARES_AS_ROWS, _HOLD = 30, 0.85  # Given shares are trusted like a count of so many rows.
_CLEARLY = 0.8, 0.25  # New shares explain this much of the shift, and differ this much from given.


@attrs.frozen(eq=False)
class Evidence:
    """What unlabelled rows say of a shift, and what follows from it.

    `adapting`, `clustering` and `resharing` are the three weights, each from 0 to 1. `changed` is
    the evidence that the domains differ at all, and `known` holds the shares that the user gave.
    `same_shares` is how nearly a good model still finds the source's shares after a change.
    """

    changed: float
    adapting: float
    clustering: float
    resharing: float
    source_shares: Array
    signs: Signs
    known: Array | None = None
    same_shares: float = 0.0

    @classmethod
    def of(
        cls, signs: Signs, shares: Array, log_odds: Mapping[str, Mapping[str, float]] = LOG_ODDS
    ) -> Self:
        """From the signs, and the source's class `shares`."""

        def weight(name: str) -> float:
            terms = (c * getattr(signs, sign) for sign, c in log_odds[name].items())
            return float(scipy.special.expit(sum(terms)))

        changed = _LEVEL / (_LEVEL + signs.p_value) * (1 - signs.p_value)
        doubt = (1 - signs.only_offsets) * (1 - weight("adapting"))
        adapting, resharing = (1 - signs.only_shares) * (1 - doubt), weight("resharing")
        return cls(
            changed, changed * adapting, weight("clustering"), changed * resharing, shares, signs
        )

    def informed(self, probabilities: Array) -> Self:
        """With shares estimated from a better unadapted model's probabilities of target rows."""
        change = share_change(probabilities.mean(axis=0), self.source_shares)
        same = self.changed * float(np.exp(-((change / _SAME_SHARES) ** 2)))
        signs = attrs.evolve(self.signs, probabilities=probabilities)
        return attrs.evolve(self, signs=signs, same_shares=same)

    @property
    def votes(self) -> dict[str, float]:
        """The weight of each kind of model.

        Shares that are known or the same cannot be mistaken for an offset. So they halve the
        caution, and each adapted model gets a least weight, which for self-training needs clusters.
        """
        settled = self.same_shares if self.known is None else 1.0
        adapted = _with_odds(self.adapting, (CAUTION / 2) ** settled)
        trained = max(adapted * self.clustering, settled * self.clustering**3 / 2)
        adapted = max(adapted, trained, settled * self.changed * _LEAST_ADAPTED)
        return {"unadapted": 1 - adapted, "harmonised": adapted - trained, "self-trained": trained}

    @property
    def measurement_shift(self) -> float:
        """The chance that the same kinds of case give other values: `adapting` without caution."""
        return min(_with_odds(self.adapting, CAUTION), self.changed)

    @property
    def weights(self) -> dict[str, float]:
        """The support for four explanations, which sums to 1.

        Under a label shift each class looks as it did, and under a covariate shift each row keeps
        its odds.
        """
        population = self.changed - self.measurement_shift
        found = {
            "no shift": 1 - self.changed,
            "label shift": population * self.signs.explained,
            "covariate shift": population * (1 - self.signs.explained),
            "measurement shift": self.measurement_shift,
        }
        return {kind: (1 - _DOUBT) * weight + _DOUBT / 4 for kind, weight in found.items()}

    @property
    def verdict(self) -> str:
        """The heaviest kind's name, and "no shift" only if it outweighs all the others."""
        weights = self.weights | {"no shift": float(self.changed < 0.5)}
        return max(weights, key=weights.__getitem__)

    @property
    def shares(self) -> Array:
        """The target's class shares: as known, or else averaged over the kinds of shift."""
        if self.known is not None:
            return self.known
        moved, plain = self.changed - self.measurement_shift, self.signs.only_shares
        corrected = unit_rows(self.signs.probabilities * self.class_factors, order=1).mean(axis=0)
        corrected += plain * (self.likeliest_shares - corrected)
        return np.asarray(moved * corrected + (1 - moved) * self.source_shares)

    @property
    def class_factors(self) -> Array:
        """What to multiply the unadapted model's probabilities by."""
        if self.known is not None:
            return factors_towards(self.signs.probabilities, self.known)
        return np.asarray((self.likeliest_shares / self.source_shares) ** self.resharing)

    @property
    def likeliest_shares(self) -> Array:
        """If nothing else changed: by the EM of Saerens, Latinne and Decaestecker (2002)."""
        before = shares = self.source_shares
        prior = _EM_PRIOR + _EM_ROWS / (_EM_ROWS + len(self.signs.probabilities))
        for _ in range(_EM_STEPS):
            found = unit_rows(self.signs.probabilities * shares / before, order=1).mean(axis=0)
            shares = (1 - prior) * found + prior * before
        return shares

    @property
    def contradicts_known(self) -> bool:
        """Whether the rows are plainly a mixture of the source's classes in other shares."""
        if self.known is None:
            return False
        is_plain = self.changed < 0.5 or self.signs.explained > _CLEARLY[0]
        seen = self.likeliest_shares
        noise = (len(seen) / np.exp(self.signs.log_rows) / (self.signs.separability + 1e-9)) ** 0.5
        return is_plain and share_change(seen, self.known) > max(_CLEARLY[1], noise)


def factors_towards(probabilities: Array, shares: Array) -> Array:
    """A factor for each class that draws the mean probabilities towards approximate `shares`.

    They move the further, the less the error of those shares could explain the difference.
    """
    mean, shares = probabilities.mean(axis=0), shares + 0.01 / len(shares)
    chi_square = _SHARES_AS_ROWS * np.sum((mean - shares) ** 2 / shares) / max(len(shares) - 1, 1)
    wanted = (chi_square * shares + mean) / (chi_square + 1)
    return balancing_bias(probabilities + 1e-6, wanted, _HOLD)


def _with_odds(chance: float, factor: float) -> float:
    return factor * chance / (1 + (factor - 1) * chance)


def weigh(
    source: Array,
    y: Codes,
    target: Array,
    rng: Rng,
    source_groups: Groups = None,
    target_groups: Groups = None,
    known: Array | None = None,
) -> Evidence:
    """The evidence in the raw rows of two domains. Every code in 0..c−1 must occur in `y`.

    It reads at most 600 distinct rows of each. With groups, such as patients, differences between
    groups count as chance. `known` are the target's class shares, if the user gave them.
    """
    shares = np.bincount(y) / len(y)
    signs = Signs(probabilities=shares[None])
    if not too_few_rows(target, len(shares)):
        samples = Samples.draw(source, y, target, rng, (source_groups, target_groups))
        signs = Signs.measure(samples, shares)
    return attrs.evolve(Evidence.of(signs, shares), known=known)
