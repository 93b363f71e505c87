"""Transductive protocols that change which classes a domain has, or their shares."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
from attrs.validators import ge, gt

import tlkit
from tlkit_protocols.supervision import transductive_split


@attrs.frozen(kw_only=True)
class _Redrawn(tlkit.Protocol):
    sparse = True

    repeats: int = tlkit.param(3, "Times to repeat with another draw of classes.", ge(1))


@attrs.frozen(kw_only=True)
class OpenSet(_Redrawn):
    """Take some classes out of the source, so that only the target has them.

    Score it with the evaluator `h-score`, which rewards marking their rows as unfamiliar.
    """

    name = "open-set"

    unknown: int | None = tlkit.param(
        None, "Classes that the source loses; auto is a third of those that both have.", ge(0)
    )

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        from tlkit_protocols import sampling

        lost = sampling.shared_classes(source, target, self.unknown, rng, "unknown")
        source, target, codes = sampling.recoded(sampling.dropping(source, lost), target)
        yield transductive_split(source, target, rng, codes)


@attrs.frozen(kw_only=True)
class Partial(_Redrawn):
    """Take some classes out of the target, so that only the source has them."""

    name = "partial"

    absent: int | None = tlkit.param(
        None, "Classes that the target loses; auto is a third of those that both have.", ge(0)
    )

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        from tlkit_protocols import sampling

        lost = sampling.shared_classes(source, target, self.absent, rng, "absent")
        yield transductive_split(source, sampling.dropping(target, lost), rng)


@attrs.frozen(kw_only=True)
class LabelShift(_Redrawn):
    """Thin the target's classes to shares that are drawn from a Dirichlet distribution.

    No row is repeated, and every class keeps at least one. A rare class falls short of its share
    rather than leave fewer rows than an average class has, or than 100 (in a small target, half).
    """

    name = "label-shift"

    concentration: float = tlkit.param(1.0, "α; the lower, the more uneven the shares.", gt(0))

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        from tlkit_protocols.sampling import with_drawn_shares

        yield transductive_split(source, with_drawn_shares(target, self.concentration, rng), rng)
