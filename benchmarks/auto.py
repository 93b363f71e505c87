"""The accuracy and speed of `auto` on the standard suites. See also auto_weights.py.

pip install skada==0.6.0
python benchmarks/auto.py [suites] [other_data] [shots] [speed] [scale]
"""

import itertools
from typing import Any

from common import (
    HELD_OUT_EMG,
    SUITES,
    accuracies,
    main,
    print_scale,
    print_table,
    seconds,
    skada_tca_seconds,
    splits,
)

import tlkit

METHODS = "auto", "source-only"
HEADER = "Data", "`auto`", "`source-only`"
# One task for each source, where all twelve would take too long.
RINGS = {
    "office-caltech-surf": ["caltech:amazon", "amazon:webcam", "webcam:dslr", "dslr:caltech"],
    "amazon-reviews": ["books:dvd", "dvd:elec", "elec:kitchen", "kitchen:books"],
}


def _raw(suite: str) -> dict[str, Any]:
    settings = {"digits": {}, "emg-shift": HELD_OUT_EMG}.get(suite, {f"{suite}.preprocess": False})
    tasks = {"tasks": RINGS[suite]} if suite in RINGS else {}
    return {"dataset": suite, "settings": settings, **tasks}


def suites() -> None:
    print_table(HEADER, ([f"`{s}`", *accuracies(METHODS, dataset=s)] for s in SUITES))


def other_data() -> None:
    studies = {f"`{suite}`, raw": _raw(suite) for suite in SUITES[:4]}
    for features in "logvar", "hudgins":
        settings = HELD_OUT_EMG | {"emg-shift.features": features}
        name = f"`emg-shift`, {features}, subjects 7 to 13"
        studies[name] = {"dataset": "emg-shift", "settings": settings}
    studies["`digits`, inductive"] = {"dataset": "digits", "protocol": "inductive", "repeats": 1}
    print_table(HEADER, ([name, *accuracies(METHODS, **study)] for name, study in studies.items()))


def shots() -> None:
    methods = "auto", "em-slgmm", "pooled", "source-only"

    def row(suite: str, count: int) -> list[object]:
        study = _raw(suite)
        study["settings"] = study["settings"] | {"few-shot.shots": count}
        return [f"`{suite}`", count, *accuracies(methods, protocol="few-shot", repeats=1, **study)]

    cases = (
        ("digits", 8),
        ("emg-shift", 2),
        ("emg-shift", 8),
        ("office-caltech-surf", 3),
        ("amazon-reviews", 8),
    )
    header = "Raw data", "Shots per class", *(f"`{method}`" for method in methods)
    print_table(header, itertools.starmap(row, cases))


def speed() -> None:
    def row(split: tlkit.Split) -> list[str]:
        Xs, ys, Xt = split.task.source.X, split.task.source.y, split.task.target.X
        ours = seconds(lambda: tlkit.fit("auto", (Xs, ys), Xt).predict(Xt), 3)
        theirs = skada_tca_seconds(Xs, ys, Xt)
        return [
            f"{len(Xs):,} → {len(Xt):,}",
            f"{ours:.2f}",
            f"{theirs:.2f}",
            f"{theirs / ours:.1f}×",
        ]

    header = "SURF rows, fit and predict", "`auto`, s", "skada's linear TCA, s", "Ratio"
    print_table(header, map(row, splits(methods="auto", dataset="office-caltech-surf", repeats=1)))


def scale() -> None:
    print_scale("auto", (100_000, 64, 10), (225, 4096, 10), (4000, 2048, 65), (4000, 128, 400))


if __name__ == "__main__":
    main(suites, other_data, shots, speed, scale, tiny=[scale])
