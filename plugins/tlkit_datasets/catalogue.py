"""Each dataset's source and credits, from catalogue.toml, and what pins.json says it must be."""

import functools
import json
import tomllib
from pathlib import Path
from typing import Any

import attrs

import tlkit

PINS = Path(__file__).with_name("pins.json")


@attrs.frozen
class Entry:
    """A standard dataset, or a collection of one `tier` of the field benchmark."""

    tier: str
    key: str
    credits: list[dict[str, Any]]
    source: str = ""  # As "owner/repository@commit".
    summary: str = ""

    @property
    def papers(self) -> tuple[tlkit.Paper, ...]:
        return tuple(tlkit.Paper(**credit) for credit in self.credits)

    @property
    def response(self) -> tlkit.ResponseKind:
        return "values" if "values" in self.tier else "classes"

    @property
    def raw(self) -> str:
        """The folder of a collection's files, in $TLKIT_DATA or the cache."""
        return f"field/raw/{self.source.partition('@')[0]}"

    @property
    def prepared(self) -> str:
        """The folder of its arrays."""
        return f"field/{'test/' if 'test' in self.tier else ''}{self.response}/{self.key}"


@functools.cache
def pins() -> dict[str, Any]:
    """By key: the bytes and SHA-256 of its `files`, if known, and a collection's `digest`."""
    return dict(json.loads(PINS.read_bytes()))


_TIERS = tomllib.loads(PINS.with_name("catalogue.toml").read_text("utf-8"))
CATALOGUE = {key: Entry(tier, key, **_TIERS[tier][key]) for tier in _TIERS for key in _TIERS[tier]}
