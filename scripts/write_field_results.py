"""Write docs/field-results.md from the field benchmark's published scores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tlkit
from tlkit_datasets.field import TIERS

PAGE = Path(__file__).parents[1] / "docs" / "field-results.md"
_INTRODUCTION = """\
# Results on the field benchmark

`python scripts/write_field_results.py` writes this page from the scores that tlkit ships.
[Benchmarks](benchmark.md#the-field-benchmark) describes the tasks and how to add your method.

Gains are over `reference`: points of accuracy for classes, and percent of the RMSE for values. The
95% interval is over collections. Where a method gave no answer, `reference` answers for it.
**Quote the test tiers.** tlkit's defaults were chosen on the development tiers, and skada's methods
run with their own classifiers, untuned. `source-only` and the default `rtl` ignore shots. An empty
cell has not been published.
"""
_HEADER = (
    "| Method | Test: gain | 95% interval | Tasks losing over 3, 10 | Worst collection | Answered "
    "| Development: gain | Losing over 3, 10 |"
)


def points(share: float | None) -> str:
    return "" if share is None else f"{100 * share:+.1f}".replace("-", "−")


def on_test(row: Any) -> list[str]:
    interval = " to ".join(map(points, row.gain_interval or ()))
    gain, harm = on_development(row)
    return [gain, interval, harm, points(row.worst_gain), f"{row.ok}/{row.trials}"]


def on_development(row: Any) -> list[str]:
    return [points(row.gain), f"{row.harmed_by_3:.0%}, {row.harmed_by_10:.0%}"]


def table(test: tlkit.Results | None, development: tlkit.Results) -> Iterator[str]:
    """A method that is published on only one of the tiers has empty cells for the other."""
    tested, developed = (
        {row.method: row for row in results.summary if row.gain is not None} if results else {}
        for results in (test, development)
    )
    rows = developed | tested
    yield from (_HEADER, "|---" * 8 + "|")
    for name in sorted(rows, key=lambda name: -(rows[name].gain or 0)):
        cells = on_test(tested[name]) if name in tested else [""] * 5
        cells += on_development(developed[name]) if name in developed else [""] * 2
        yield f"| `{name}` | {' | '.join(cells)} |"


def page() -> str:
    lines, versions = [_INTRODUCTION], set()
    tiers = {tier.name: tier().published() for tier in TIERS}
    for response, name in ("Classes", "field"), ("Values", "field-values"):
        tests = {path.name: tlkit.load_results(path) for path in tiers[f"{name}-test"]}
        for path in sorted(tiers[name], key=lambda path: ("unlabelled" not in path.name, path)):
            both = tests.get(path.name), tlkit.load_results(path)
            entries = (entry for results in both if results for entry in results.entries)
            versions |= {item for e in entries if e.published for item in e.versions.items()}
            lines += [f"## {response}: `{both[1].protocol}`\n", *table(*both), ""]
    return "\n".join([*lines, f"Versions: {', '.join(map(' '.join, sorted(versions)))}.\n"])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
