"""The sites that a model was fitted on, so that each row of a table gets its own site's model."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array
from tlkit.core.errors import listing
from tlkit.core.stored import stored
from tlkit.parts.heads import Adapted


@stored("sites")
@attrs.frozen(eq=False)
class Sites:
    """The values of the domain `column` that were `sources` and `targets`.

    The `unadapted` model answers for source rows, if the fitted one has no map for them.
    """

    column: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    unadapted: Any = None

    def strangers(self, names: NDArray[np.str_]) -> str | None:
        """A sentence on the sites that it never saw. A target without a name may be any of them."""
        new = sorted({*names.tolist()} - {*self.sources, *self.targets})
        if not (new and self.targets):
            return None
        return f"The model was not adapted to {listing(map(repr, new))} in {self.column!r}."

    def by_site(
        self, answer: Callable[[str | None, Array], Array], X: Array, names: NDArray[np.str_]
    ) -> Array:
        """The answers for each source's rows, and under None for all others, in the rows' order."""
        parts: dict[str | None, Any] = {name: names == name for name in self.sources}
        parts[None] = ~np.isin(names, self.sources)
        rows = {site: np.flatnonzero(mask) for site, mask in parts.items() if mask.any()}
        answers = np.concatenate([answer(site, X[own]) for site, own in rows.items()])
        return answers[np.concatenate(list(rows.values())).argsort()]


def source_model(fitted: Any, site: str) -> Adapted | None:
    """The fitted model's head behind that source's own map, if it has one."""
    if not isinstance(fitted, Adapted) or fitted.maps_to_source:
        return None
    own = getattr(fitted, "source_maps", {}).get(site)
    steps = fitted.source_steps if own is None else (own,)
    return None if steps is None else Adapted(steps, fitted.head)
