"""Print one measure of the field benchmark for some methods."""

import argparse
import warnings

from benchmarks.common import print_table

from . import MEASURES, Report


def print_collections(report: Report) -> None:
    means = {column: report.by_collection(column) for column in report.columns}
    names = dict.fromkeys(collection for collection, _ in report.rows)
    rows = ([n, *(f"{m[n]:.2f}" if n in m else "" for m in means.values())] for n in names)
    print_table(["", *means], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.field", description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("method", nargs="?", default="auto")
    parser.add_argument("--only", nargs="+", default=(), metavar="COLLECTION")
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        report = MEASURES[arguments.measure](arguments.method, arguments.only)
    print_collections(report)
    print_table(list(report.summary), [[f"{figure:.2f}" for figure in report.summary.values()]])


if __name__ == "__main__":
    main()
