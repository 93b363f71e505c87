"""Scikit-learn estimators and skada pipelines as methods."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tlkit.core.component import Component


def wrapped(entries: Sequence[Any]) -> Iterator[Any]:
    """Each entry, with an estimator put in the solver that runs it, and labelled by its class."""
    seen: Counter[str] = Counter()
    for entry in entries:
        table = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        estimator: Any = table.get("name")
        if not _is_estimator(estimator):
            yield entry
            continue
        from sklearn.base import is_regressor

        estimator = estimator() if isinstance(estimator, type) else estimator
        steps = [estimator, *estimator.get_params().values()]
        if any(type(step).__module__.startswith("skada.") for step in steps):
            table |= {"name": "skada-pipeline", "pipeline": estimator}
        else:
            role = "regressor" if is_regressor(estimator) else "classifier"
            table |= {"name": "source-only", role: estimator}
        seen[label := _label(estimator)] += 1
        yield {"label": label + f"-{seen[label]}" * (seen[label] > 1)} | table


def _is_estimator(value: Any) -> bool:
    cls = value if isinstance(value, type) else type(value)
    return hasattr(cls, "fit") and hasattr(cls, "get_params") and not issubclass(cls, Component)


def _label(estimator: Any) -> str:
    """As `random-forest-classifier`, or for a pipeline `standard-scaler+svc`."""
    if steps := getattr(estimator, "steps", None):
        return "+".join(_label(step) for _, step in steps if _is_estimator(step))
    if type(estimator).__module__ == "skada.base":  # A selector around the step itself.
        estimator = getattr(estimator, "base_estimator", estimator)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type(estimator).__name__)
    return words.lower()
