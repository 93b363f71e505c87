"""What `tlkit.diagnose` returns."""

from collections.abc import Mapping
from typing import Literal, Self, cast

import attrs

from tlkit.adapt.evidence import weigh
from tlkit.adapt.scaling import too_few_rows
from tlkit.core.arrays import Array
from tlkit.core.response import Response
from tlkit.core.task import Labelled
from tlkit.diagnosis.data_errors import DataError
from tlkit.diagnosis.estimates.intervals import Estimate
from tlkit.diagnosis.features import Feature
from tlkit.diagnosis.sampled import SampledTask, strata

Verdict = Literal["no shift", "label shift", "covariate shift", "measurement shift", "cannot tell"]

_DECISIVE = 0.6  # Of the support for any shift, which one kind needs to be the verdict.


@attrs.frozen
class Shift:
    """What the evidence says of one source and the target.

    `support` weighs the four explanations, and sums to 1. The verdict is "cannot tell" where the
    domains differ but no explanation stands out, and where one has too few distinct rows to test.
    """

    verdict: Verdict
    shifted: bool
    support: Mapping[str, float]
    p_value: float

    @classmethod
    def of(cls, data: SampledTask, source: Labelled) -> Self:
        """From some of the sample's source rows to its target. Terciles stand in for classes."""
        ours, theirs, y = data.densify(source.X), data.densify(data.sample.target.X), strata(source)
        groups = data.inputs.target_groups
        groups = None if groups is None else groups[data.target_rows]
        evidence = weigh(ours, y, theirs, data.rng("fit"), source.groups, groups)
        support = {name: float(weight) for name, weight in evidence.weights.items()}
        verdict, shifted = cast(Verdict, evidence.verdict), evidence.verdict != "no shift"
        if shifted and support[verdict] < _DECISIVE * (1 - evidence.no_shift):
            verdict = "cannot tell"
        elif not shifted and (too_few_rows(ours) or too_few_rows(theirs, y.max() + 1)):
            verdict, support = "cannot tell", dict.fromkeys(support, 1 / len(support))
        return cls(verdict, shifted, support, float(evidence.signs.p_value))


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Findings:
    """The figures of a `Diagnosis`, which describes them."""

    model: str
    response: Response
    rows: Mapping[str, int]
    shift: Shift
    sources: Mapping[str, Shift]
    features: tuple[Feature, ...]
    unfamiliar: float | None
    in_source: Array
    held_out: Array
    accuracy: Estimate | None = None
    shares: Estimate | None = None
    error: Estimate | None = None
    mean: Estimate | None = None

    @property
    def verdict(self) -> Verdict:
        return self.shift.verdict

    @property
    def shifted(self) -> bool:
        """Whether the domains clearly differ."""
        return self.shift.shifted

    @property
    def data_errors(self) -> list[DataError]:
        """In the order of `features`."""
        return [error for feature in self.features for error in feature.data_errors]
