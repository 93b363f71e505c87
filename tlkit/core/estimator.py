"""The estimator interface: a name for a scikit-learn classifier and regressor."""

import abc
from collections.abc import Set
from typing import Any, ClassVar

import attrs

from tlkit.core.component import Component, ResponseKind


@attrs.frozen(kw_only=True, slots=False)
class Estimator(Component):
    """What `classifier=NAME` and `regressor=NAME` stand for, in the shell and in study files."""

    kind = "estimator"
    responses: ClassVar[Set[str]] = frozenset({"classes"})  # Or "values", or both.
    # Packages, beyond scikit-learn and its own, whose classes a model file may then name.
    trusted_packages: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def build(self, response: ResponseKind, seed: int) -> Any:
        """An unfitted scikit-learn estimator or pipeline."""
