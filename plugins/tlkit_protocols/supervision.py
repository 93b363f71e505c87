"""Protocols that differ in how much a method is told of the target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import attrs
from attrs.validators import ge

import tlkit


def transductive_split(
    source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng, codes: tlkit.Codes | None = None
) -> tlkit.Split:
    shuffled = target.take(rng.permutation(len(target)))
    return tlkit.Split(tlkit.Task(source, shuffled.unlabelled()), shuffled, codes=codes)


@attrs.frozen(kw_only=True)
class _ForAnyRows(tlkit.Protocol):
    responses = frozenset({"classes", "values"})
    sparse = True


@attrs.frozen(kw_only=True)
class Transductive(_ForAnyRows):
    """Adapt to all target rows, unlabelled, and score on those same rows.

    This is what most papers report.
    """

    name = "transductive"

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        yield transductive_split(source, target, rng)


@attrs.frozen(kw_only=True)
class Inductive(_ForAnyRows):
    """Adapt to half of the target, unlabelled, and score on the other half.

    No group, and no sample that was measured several times, lies in both halves.
    """

    name = "inductive"

    repeats: int = tlkit.param(3, "Times to repeat with other halves.", ge(1))

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        from tlkit_protocols.sampling import halve

        seen, scored = halve(target, rng)
        yield tlkit.Split(tlkit.Task(source, seen.unlabelled()), scored)


@attrs.frozen(kw_only=True)
class FewShot(_ForAnyRows):
    """As inductive, and a few rows of the first half also come with their labels.

    Where rows have groups, the shots come from one group, as in a short recalibration. Shots are
    never scored, and methods that do not use labels never get them.
    """

    name = "few-shot"

    repeats: int = tlkit.param(3, "Times to repeat with other halves and shots.", ge(1))
    shots: int = tlkit.param(
        8, "Labelled rows per class, or for values in all; fewer where there are fewer.", ge(1)
    )
    withheld: int = tlkit.param(0, "Classes, drawn at random, that get no shots.", ge(0))
    one_group: bool = tlkit.param(
        True, "Take all shots of classes from one group, if there are groups."
    )

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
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
        yield tlkit.Split(tlkit.Task(source, seen.unlabelled(), shots), scored)


@attrs.frozen(kw_only=True)
class Paired(_ForAnyRows):
    """As inductive, and a few samples of the first half come as measured in both domains.

    This is calibration transfer with standards. Both domains must name their rows' samples.
    """

    name = "paired"

    repeats: int = tlkit.param(3, "Times to repeat with other halves and standards.", ge(1))
    pairs: int = tlkit.param(10, "Standards: samples that are given in both domains.", ge(1))
    labelled: bool = tlkit.param(False, "The standards also serve as shots.")
    choice: Literal["random", "kennard-stone"] = tlkit.param(
        "random", "Draw the standards, or take those that lie furthest apart in the source."
    )

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        from tlkit_protocols import sampling

        seen, scored = sampling.halve(target, rng)
        ours, theirs = sampling.twins(source, seen)
        chosen = rng.permutation(len(ours))[: self.pairs]
        if self.choice == "kennard-stone":
            chosen = sampling.furthest_apart(tlkit.dense(ours.X), self.pairs)
        pairs = tlkit.Pairs(tlkit.dense(ours.X[chosen]), tlkit.dense(theirs.X[chosen]))
        shots = theirs.take(chosen) if self.labelled else None
        yield tlkit.Split(tlkit.Task(source, seen.unlabelled(), shots, pairs=pairs), scored)
