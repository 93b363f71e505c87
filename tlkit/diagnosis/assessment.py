"""The figures that `tlkit.diagnose` finds, and the conclusions from them."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, Self, cast

import attrs
import numpy as np

from tlkit.adapt.evidence import weigh
from tlkit.adapt.scaling import too_few_rows
from tlkit.core.arrays import Array
from tlkit.core.errors import InputError
from tlkit.core.response import Response
from tlkit.core.task import Labelled
from tlkit.diagnosis.columns import DataError
from tlkit.diagnosis.estimates import Estimate
from tlkit.diagnosis.features import Feature
from tlkit.diagnosis.sampled import SampledTask, strata

Verdict = Literal["no shift", "label shift", "covariate shift", "measurement shift", "cannot tell"]

_KINDS = "label shift", "covariate shift", "measurement shift"
_DECISIVE = 0.6  # Of the support for any shift, which one kind needs to be the verdict.
_LEVEL = 0.01  # The p-value below which the domains differ.
_BOUND = re.compile(r"(accuracy|sensitivity|specificity|auc) *[<=](.+)|(error) *[>=](.+)")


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
    def of(cls, data: SampledTask, source: Labelled, features: Sequence[Feature] = ()) -> Self:
        """From some of the sample's source rows to its target. Terciles stand in for classes."""
        unknown = cls("cannot tell", False, dict.fromkeys(["no shift", *_KINDS], 1 / 4), 1.0)
        if not len(source):
            return unknown
        target, y = data.distinct[1], strata(source.y)
        ours, theirs = data.densify(source.X), data.densify(target.X)
        if data.by in data.features:
            others = np.array(data.inputs.schema.origins) != data.by
            ours, theirs = ours * others, theirs * others
        evidence = weigh(ours, y, theirs, data.rng("fit"), source.groups, target.groups)
        p_value, unchanged = float(evidence.signs.p_value), evidence.weights["no shift"]
        if data.has_stand_ins:  # They are like the source only column by column (Bonferroni).
            p_value = min(len(data.features) * min((f.p_value for f in features), default=1), 1)
            unchanged = p_value / (p_value + _LEVEL)
        kinds = np.array([evidence.weights[kind] for kind in _KINDS]) + 1e-12
        kinds /= kinds.sum()
        weights = np.r_[unchanged, (1 - unchanged) * kinds].tolist()
        support = dict(zip(unknown.support, weights, strict=True))
        if unchanged < 0.5:
            verdict = _KINDS[kinds.argmax()] if kinds.max() >= _DECISIVE else "cannot tell"
            return cls(cast(Verdict, verdict), True, support, p_value)
        if too_few_rows(ours) or too_few_rows(theirs, y.max() + 1):
            return unknown
        return cls("no shift", False, support, p_value)


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Assessment:
    """The figures of a `Diagnosis`, which describes them."""

    model: str
    response: Response
    date: str
    files: Mapping[str, Sequence[str]]
    rows: Mapping[str, int]
    shift: Shift
    sources: Mapping[str, Shift]
    features: tuple[Feature, ...]
    unfamiliar: float | None
    in_source: Array | None
    held_out: Array | None
    from_summary: bool
    adapter: str | None  # The method to advise, if no model was given.
    positive: object = None
    contradicted: bool = False
    accuracy: Estimate | None = None
    baseline: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    auc: Estimate | None = None
    shares: Estimate | None = None
    error: Estimate | None = None
    mean: Estimate | None = None
    by: Mapping[str, "Assessment"] = attrs.Factory(dict)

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

    @property
    def is_useless(self) -> bool:
        """Whether the model clearly tells the classes apart no better than guessing does."""
        if self.auc:
            return bool(self.auc.high < 0.6)
        return bool(self.accuracy and self.baseline and self.accuracy.high < self.baseline.low)

    @property
    def trusted(self) -> bool | None:
        """Whether the model does about as well as is possible in the source, or None if unclear."""
        usual, accuracy = np.nan if self.held_out is None else self.held_out, self.accuracy
        if self.error:
            fails: object = np.any(self.error.low > 1.5 * usual)
            holds: object = np.all(self.error.high < 2 * usual)
        else:
            assert accuracy
            assert self.baseline
            has_skill = self.auc.low > 0.5 if self.auc else accuracy.low > self.baseline.value
            fails = self.is_useless or np.any(accuracy.high < usual - 0.05)
            is_tested = self.held_out is not None or self.rows["shots"]
            holds = has_skill and is_tested and not np.any(accuracy.low < usual - 0.12)
        is_fed_well = sum(feature.reliance for feature in self.features if feature.is_broken) < 0.05
        is_checked = self.verdict == "no shift" or self.rows["shots"]
        return False if fails else True if holds and is_fed_well and is_checked else None

    def failures(self, *conditions: str) -> list[str]:
        """A sentence for each condition that holds, for the whole target or for one of its parts.

        The conditions are `errors` in the data that the source did not have, `shift`, and bounds on
        an estimate such as `accuracy=0.8`, which is the least, or `error=2.5`, which is the most.
        """
        parts = {"": self} | {f"{name}: ": part for name, part in self.by.items()}
        return [
            f"{name}{failure}"
            for condition in conditions
            for name, part in parts.items()
            if (failure := part._failure(condition, len(parts)))
        ]

    def _failure(self, condition: str, n_parts: int) -> str | None:
        measure, bound = parse_condition(condition)
        if measure == "errors":
            errors = (f.data_errors[0].text for f in self.features if f.is_broken)
            return " ".join(dict.fromkeys(errors))
        if measure == "shift":  # Testing more parts must not raise more false alarms.
            is_clear = self.shifted and (n_parts == 1 or self.shift.p_value * n_parts < _LEVEL)
            return "The target differs from the source." if is_clear else None
        if (estimate := getattr(self, measure)) is None:
            raise InputError(f"This model and these labels give no estimate of the {measure}.")
        worst, side = (np.max(estimate.value), "above") if self.error else (estimate.value, "below")
        is_past = worst > bound if self.error else worst < bound
        return f"The {measure} is about {worst:.3g}, {side} {bound:g}." if is_past else None


def parse_condition(condition: str) -> tuple[str, float]:
    """What `Assessment.failures` is to check, and any bound."""
    if (condition := condition.strip().lower()) in ("errors", "shift"):
        return condition, np.nan
    if found := _BOUND.fullmatch(condition):
        measure, number = filter(None, found.groups())
        if re.fullmatch(r" *\d*\.?\d+%?", number):
            bound = float(number.rstrip("%")) / (100 if number.endswith("%") else 1)
            if bound <= 1 or measure == "error":
                return measure, bound
    raise InputError(
        f"{condition!r} is no condition. Give errors, shift, or a bound such as accuracy=0.8, "
        "sensitivity=70%, specificity=0.9, auc=0.75 or error=2.5."
    )
