"""Solvers that use other components, and get them from the caller's registry."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs

from tlkit.core.component import Component
from tlkit.core.estimator import Estimator
from tlkit.core.solver import Solver
from tlkit.registry import installed


@attrs.frozen(kw_only=True, slots=False)
class ComposedSolver(Solver):
    """A solver that calls on the components named in `uses`, or on any registered estimator.

    It gets those of the registry that `fit` or `compare` was given, in worker processes too, and
    its saved models may hold theirs.
    """

    uses: ClassVar[tuple[str, ...]] = ()

    _peers: Mapping[str, type[Component]] | None = attrs.field(
        default=None, alias="_peers", eq=False, repr=False, metadata={"parameter": False}
    )

    def among(self, components: Mapping[str, type[Component]]) -> Self:
        peers = {name: c for name, c in components.items() if c.kind == Estimator.kind}
        wanted = list(self.uses)
        for name in wanted:
            if name in components and name not in peers:
                peers[name] = components[name]
                wanted += getattr(peers[name], "uses", ())
        return attrs.evolve(self, _peers=peers)

    @property
    def peers(self) -> Mapping[str, type[Component]]:
        """The classes that it may use, by name."""
        return self.among(installed().components).peers if self._peers is None else self._peers

    def peer(self, name: str) -> Any:
        """That component with its defaults, or None if the caller's registry lacks it."""
        peers = self.peers
        return peers[name]().among(peers) if name in peers else None
