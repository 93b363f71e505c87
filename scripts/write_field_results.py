"""Write docs/field-results.md from the field benchmark's published scores."""

from collections.abc import Iterator
from pathlib import Path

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
run with their own classifiers, untuned.
"""
_HEADER = (
    "| Method | Gain | 95% interval | Tasks losing over 3 | Over 10 | Worst collection | Answered |"
)


def points(share: float | None) -> str:
    return "" if share is None else f"{100 * share:+.1f}".replace("-", "−")


def table(results: tlkit.Results) -> Iterator[str]:
    yield from (_HEADER, "|---" * 7 + "|")
    rows = (row for row in results.summary if row.gain is not None)
    for row in sorted(rows, key=lambda row: -(row.gain or 0)):
        cells = (
            f"`{row.method}`",
            points(row.gain),
            " to ".join(map(points, row.gain_interval or ())),
            f"{row.harmed_by_3:.0%}",
            f"{row.harmed_by_10:.0%}",
            f"`{row.worst_dataset}` {points(row.worst_gain)}",
            f"{row.ok} of {row.trials}",
        )
        yield f"| {' | '.join(cells)} |"


def page() -> str:
    lines = [_INTRODUCTION]
    for tier in sorted(TIERS, key=lambda tier: (tier.response, "test" not in tier.name)):
        for path in sorted(tier().published(), key=lambda path: "unlabelled" not in path.name):
            results = tlkit.load_results(path)
            kind = "Test" if "test" in tier.name else "Development"
            versions = {v for e in results.entries if e.published for v in e.versions.items()}
            lines += [f"## {kind} tier, {tier.response}: `{results.protocol}`\n", *table(results)]
            lines.append(f"\nVersions: {', '.join(map(' '.join, sorted(versions)))}.\n")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
