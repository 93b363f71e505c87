"""What a method may see of the target, which classes a domain has, and which rows are scored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import attrs
from attrs.validators import ge, gt

import tlkit
from tlkit import Split
from tlkit_protocols import field

if TYPE_CHECKING:
    from tlkit import Codes, Labelled, Rng

_ANY_RESPONSE = frozenset({"classes", "values"})


def _transductive(
    source: Labelled, target: Labelled, rng: Rng, codes: Codes | None = None
) -> Split:
    shuffled = target.take(rng.permutation(len(target)))
    return Split(tlkit.Task(source, shuffled.unlabelled()), shuffled, codes=codes)


@attrs.frozen(kw_only=True)
class _Repeated(tlkit.Protocol):
    sparse = True

    repeats: int = tlkit.param(3, "Times to repeat with other random draws.", ge(1))


class Transductive(tlkit.Protocol):
    """Adapt to all target rows, unlabelled, and score on those same rows.

    This is what most papers report.
    """

    name = "transductive"
    responses = _ANY_RESPONSE
    sparse = True

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        yield _transductive(source, target, rng)


class Inductive(_Repeated):
    """Adapt to half of the target, unlabelled, and score on the other half.

    No group, and no sample that was measured several times, lies in both halves.
    """

    name = "inductive"
    responses = _ANY_RESPONSE

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols.sampling import halve

        seen, scored = halve(target, rng)
        yield Split(tlkit.Task(source, seen.unlabelled()), scored)


@attrs.frozen(kw_only=True)
class FewShot(_Repeated):
    """As inductive, and a few rows of the first half also come with their labels.

    Where rows have groups, the shots come from one group, as in a short recalibration. Shots are
    never scored, and methods that do not use labels never get them.
    """

    name = "few-shot"
    responses = _ANY_RESPONSE

    shots: int = tlkit.param(
        8, "Labelled rows per class, or for values in all; fewer where there are fewer.", ge(1)
    )
    withheld: int = tlkit.param(0, "Classes, drawn at random, that get no shots.", ge(0))
    one_group: bool = tlkit.param(
        True, "Take all shots of classes from one group, if there are groups."
    )

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols import sampling

        seen, scored = sampling.halve(target, rng)
        if source.y.ndim == 2:
            if self.withheld:
                raise tlkit.InputError("few-shot: values have no classes to withhold.")
            shots = seen.take(rng.permutation(len(seen))[: self.shots])
        else:
            pool = sampling.without_classes(seen, source, self.withheld, rng)
            pool = sampling.richest_group(pool, self.shots, rng) if self.one_group else pool
            shots = sampling.draw_per_class(pool, self.shots, rng)
        yield Split(tlkit.Task(source, seen.unlabelled(), shots), scored)


@attrs.frozen(kw_only=True)
class Paired(_Repeated):
    """As inductive, and a few samples of the first half come as measured in both domains.

    This is calibration transfer with standards. Both domains must name their rows' samples.
    """

    name = "paired"
    responses = _ANY_RESPONSE

    pairs: int = tlkit.param(10, "Standards: samples that are given in both domains.", ge(1))
    labelled: bool = tlkit.param(False, "The standards also serve as shots.")
    choice: Literal["random", "kennard-stone"] = tlkit.param(
        "random", "Draw the standards, or take those that lie furthest apart in the source."
    )

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols import sampling

        seen, scored = sampling.halve(target, rng)
        ours, theirs = sampling.twins(source, seen)
        chosen = rng.permutation(len(ours))[: self.pairs]
        if self.choice == "kennard-stone":
            chosen = sampling.furthest_apart(tlkit.dense(ours.X), self.pairs)
        pairs = tlkit.Pairs(tlkit.dense(ours.X[chosen]), tlkit.dense(theirs.X[chosen]))
        shots = theirs.take(chosen) if self.labelled else None
        yield Split(tlkit.Task(source, seen.unlabelled(), shots, pairs=pairs), scored)


@attrs.frozen(kw_only=True)
class OpenSet(_Repeated):
    """Take some classes out of the source, so that only the target has them.

    Score it with the evaluator `h-score`, which rewards marking their rows as unfamiliar.
    """

    name = "open-set"

    unknown: int | None = tlkit.param(
        None, "Classes that the source loses; auto is a third of those that both have.", ge(0)
    )

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols import sampling

        source = sampling.with_fewer_classes(source, target, self.unknown, rng, "unknown")
        source, target, codes = sampling.recoded(source, target)
        yield _transductive(source, target, rng, codes)


@attrs.frozen(kw_only=True)
class Partial(_Repeated):
    """Take some classes out of the target, so that only the source has them."""

    name = "partial"

    absent: int | None = tlkit.param(
        None, "Classes that the target loses; auto is a third of those that both have.", ge(0)
    )

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols import sampling

        target = sampling.with_fewer_classes(target, source, self.absent, rng, "absent")
        yield _transductive(source, target, rng)


@attrs.frozen(kw_only=True)
class LabelShift(_Repeated):
    """Thin the target's classes to shares that are drawn from a Dirichlet distribution.

    No row is repeated, and every class keeps at least one. A rare class falls short of its share
    rather than leave fewer rows than an average class has, or than 100 (in a small target, half).
    """

    name = "label-shift"

    concentration: float = tlkit.param(1.0, "α; the lower, the more uneven the shares.", gt(0))

    def splits(self, source: Labelled, target: Labelled, rng: Rng) -> Iterator[Split]:
        from tlkit_protocols.sampling import with_drawn_shares

        yield _transductive(source, with_drawn_shares(target, self.concentration, rng), rng)


@tlkit.hookimpl
def tlkit_protocols() -> list[type[tlkit.Protocol]]:
    of_any_response = Transductive, Inductive, FewShot, Paired
    return [*of_any_response, OpenSet, Partial, LabelShift, *field.PROTOCOLS]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "protocol:unlabelled": [Transductive],
        "protocol:held-out": [Inductive],
        "protocol:shots": [FewShot],
        "protocol:pairs": [Paired],
        "protocol:open-set": [OpenSet],
    }
