"""The field benchmark: real shifts between hospitals, sensors, projects and instruments.

The catalogue lists each tier's collections, recipes make them from public files, and pins say what
those files and their arrays must be.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import tlkit
from tlkit_datasets.catalogue import CATALOGUE, Entry

HERE = Path(__file__).parent
_TAKEN = "corn", "tablets"  # These are also datasets of their own, with all outputs and pairs.


class _Judged(tlkit.Dataset):
    """What tiers and collections share: the baseline, the fixed splits and the published scores."""

    baseline = "reference"
    protocols: ClassVar[Mapping[str, str]] = {
        "transductive": "field-unlabelled",
        "inductive": "field-unlabelled",
        "few-shot": "field-shots",
        "paired": "field-pairs",
    }

    def published(self) -> Sequence[Path]:
        return sorted((HERE / "scores" / (self.part_of or self.name)).glob("*.json.gz"))


class Collection(_Judged):
    """Some domains of one kind of data. Its recipe, pins and folder are named `key`."""

    key: ClassVar[str]

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.field.loading import suite_of

        return suite_of(CATALOGUE[self.key])


class Tier(_Judged):
    """Collections that are reported together."""

    response: ClassVar[tlkit.ResponseKind]

    def collections(self) -> Sequence[Collection]:
        from tlkit_datasets.field.loading import announce_downloads

        members = [member() for member in COLLECTIONS if member.part_of == self.name]
        announce_downloads(self.name, [CATALOGUE[member.key] for member in members])
        return members

    def load(self) -> tlkit.Suite:
        raise tlkit.InputError(f"{self.name} has no domains of its own. Load its `collections()`.")


class Field(Tier):
    """The field benchmark: real shifts with their natural class shares. The tier to develop on.

    Each collection gives up to six fixed tasks, and gains are over the solver `reference`.
    """

    name, response = "field", "classes"


class FieldTest(Tier):
    """The field benchmark's test tier, only for reporting a finished method.

    Its collections stay a fair test only while no design is chosen by their results.
    """

    name, response = "field-test", "classes"


class FieldValues(Tier):
    """The field benchmark for values: spectra, sensors and tables. The tier to develop on.

    Each collection gives ten fixed tasks, and errors are shares of those of the solver `reference`.
    """

    name, response = "field-values", "values"


class FieldValuesTest(Tier):
    """The field benchmark's test tier for values, only for reporting a finished method."""

    name, response = "field-values-test", "values"


def _declared(entry: Entry) -> type[Collection]:
    declaration = {
        "__doc__": f"{entry.summary}\n\nA collection of {entry.tier}, from {entry.source}.",
        "__module__": __name__,
        "name": f"field-{entry.key}" if entry.key in _TAKEN else entry.key,
        "papers": entry.papers,
        "part_of": entry.tier,
        "key": entry.key,
    }
    return type(entry.key.title().replace("-", ""), (Collection,), declaration)


TIERS: tuple[type[Tier], ...] = Field, FieldTest, FieldValues, FieldValuesTest
COLLECTIONS = [_declared(e) for tier in TIERS for e in CATALOGUE.values() if e.tier == tier.name]
