"""Print the field benchmark's table, one of its measures by collection, or a survey of skada."""

import argparse
import itertools
import warnings
from collections.abc import Iterable

from benchmarks.common import print_table

from . import MEASURES, Report, peers, unlabelled


def print_summaries(reports: Iterable[tuple[str, Report]]) -> None:
    rest = iter(reports)
    first = next(rest)
    rows = (
        [name, *(f"{figure:.2f}" for figure in report.summary.values())]
        for name, report in itertools.chain([first], rest)
    )
    print_table(["", *first[1].summary], rows)


def print_collections(report: Report) -> None:
    means = {column: report.by_collection(column) for column in report.columns}
    names = dict.fromkeys(collection for collection, _ in report.rows)
    rows = ([n, *(f"{m[n]:.2f}" if n in m else "" for m in means.values())] for n in names)
    print_table(["", *means], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.field", description=__doc__)
    parser.add_argument("what", nargs="?", default="table", choices=["table", "skada", *MEASURES])
    parser.add_argument("method", nargs="?", default="auto", help="for a measure")
    parser.add_argument("--only", nargs="+", default=(), metavar="COLLECTION")
    what, method, only = vars(parser.parse_args()).values()

    def of_skada(classifiers: dict[str, str]) -> Iterable[tuple[str, Report]]:
        return ((f"`skada-{m}`", peers.skada(m, head, only)) for m, head in classifiers.items())

    if what == "table":
        ours = ((f"`{name}`", unlabelled(name, only)) for name in ("auto", "rtl", "source-only"))
        print_summaries(itertools.chain(ours, of_skada(peers.BEST)))
    elif what == "skada":
        print_summaries(of_skada(dict.fromkeys(peers.QUICK, "logistic")))
    else:
        report = MEASURES[what](method, only)
        print_collections(report)
        print_summaries([(f"`{method}`", report)])


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
