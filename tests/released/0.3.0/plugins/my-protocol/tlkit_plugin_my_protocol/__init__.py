"""The protocol `my-protocol`."""

from collections.abc import Iterator

import attrs
import numpy as np
import tlkit
from attrs.validators import ge


@attrs.frozen(kw_only=True)
class MyProtocolProtocol(tlkit.Protocol):
    """Score each fold of the target after adapting to the others, unlabelled."""

    name = "my-protocol"

    folds: int = tlkit.param(3, "Number of folds.", ge(2))

    def splits(
        self, source: tlkit.Labelled, target: tlkit.Labelled, rng: tlkit.Rng
    ) -> Iterator[tlkit.Split]:
        groups = np.arange(len(target)) if target.groups is None else target.groups
        distinct = rng.permutation(np.unique(groups))
        for fold in np.array_split(distinct, min(self.folds, len(distinct))):
            scored = np.isin(groups, fold)
            task = tlkit.Task(source, target.take(~scored).unlabelled())
            yield tlkit.Split(task, target.take(scored))


@tlkit.hookimpl
def tlkit_protocols() -> list[type[tlkit.Protocol]]:
    return [MyProtocolProtocol]
