"""How each collection is made from public files. No recipe looks at labels to build a feature.

A recipe has its collection's name. It reads `Files`, and returns each domain's `Rows`.
"""

from collections.abc import Callable

from tlkit_datasets.field.recipes import held_out, signals, tables, values
from tlkit_datasets.field.recipes.shaping import Domains, Files


def recipe_for(collection: str) -> Callable[[Files], Domains]:
    name, modules = collection.replace("-", "_"), (tables, signals, values, held_out)
    [recipe] = (getattr(module, name) for module in modules if hasattr(module, name))
    return recipe  # type: ignore[no-any-return]
