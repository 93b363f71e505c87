"""The field benchmark: real shifts between hospitals, sensors, projects and instruments.

catalogue.toml lists each tier's collections, `recipes` makes them from public files, and pins.json
holds what those files and their arrays must be.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import tlkit

if TYPE_CHECKING:
    from tlkit_datasets.field.loading import Origin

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
    tier: ClassVar[type[Tier]]
    source: ClassVar[str]  # As "owner/repository@commit".

    @property
    def origin(self) -> Origin:
        from tlkit_datasets.field.loading import Origin

        repository, _, revision = self.source.partition("@")
        folder = f"{self.tier.folder}/{self.key}"
        return Origin(self.key, repository, revision, self.tier.response, folder)

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.field.loading import suite_of

        return suite_of(self.origin)


class Tier(_Judged):
    """Collections that are reported together."""

    response: ClassVar[tlkit.ResponseKind]
    folder: ClassVar[str]  # Of its collections' arrays, in $TLKIT_DATA or the cache.

    def collections(self) -> Sequence[Collection]:
        from tlkit_datasets.field.loading import announce_downloads

        members = [member() for member in COLLECTIONS if member.part_of == self.name]
        announce_downloads(self.name, [member.origin for member in members])
        return members

    def load(self) -> tlkit.Suite:
        raise tlkit.InputError(f"{self.name} has no domains of its own. Load its `collections()`.")


class Field(Tier):
    """The field benchmark: real shifts with their natural class shares. The tier to develop on.

    Each collection gives up to six fixed tasks, and gains are over the solver `reference`.
    """

    name, response, folder = "field", "classes", "field/classes"


class FieldTest(Tier):
    """The field benchmark's test tier, only for reporting a finished method.

    Its collections stay a fair test only while no design is chosen by their results.
    """

    name, response, folder = "field-test", "classes", "field/test/classes"


class FieldValues(Tier):
    """The field benchmark for values: spectra, sensors and tables. The tier to develop on.

    Each collection gives ten fixed tasks, and errors are shares of those of the solver `reference`.
    """

    name, response, folder = "field-values", "values", "field/values"


class FieldValuesTest(Tier):
    """The field benchmark's test tier for values, only for reporting a finished method."""

    name, response, folder = "field-values-test", "values", "field/test/values"


def _declared(tier: type[Tier], key: str, entry: Mapping[str, Any]) -> type[Collection]:
    declaration = {
        "__doc__": f"{entry['summary']}\n\nA collection of {tier.name}, from {entry['source']}.",
        "__module__": __name__,
        "name": f"field-{key}" if key in _TAKEN else key,
        "papers": tuple(tlkit.Paper(**credit) for credit in entry["credits"]),
        "part_of": tier.name,
        "key": key,
        "tier": tier,
        "source": entry["source"],
    }
    return type(key.title().replace("-", ""), (Collection,), declaration)


TIERS: tuple[type[Tier], ...] = Field, FieldTest, FieldValues, FieldValuesTest
_CATALOGUE = tomllib.loads((HERE / "catalogue.toml").read_text("utf-8"))
COLLECTIONS = [_declared(t, *entry) for t in TIERS for entry in _CATALOGUE[t.name].items()]
