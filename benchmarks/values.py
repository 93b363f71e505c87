"""The figures of docs/values.md: python benchmarks/values.py [PART ...].

The parts are methods, corn, speed, scale and peers.
`speed` needs chemotools and pycaltransfer. `peers` runs diPLSlib and ADAPT, which need older
packages, in the interpreters that $DIPLS_PYTHON and $ADAPT_PYTHON name.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import field
import numpy as np
from common import TINY, in_fresh_process, main, print_table, seconds
from scipy.sparse import random_array
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import tlkit
from tlkit import Array, numerics
from tlkit_values import standards

WITHOUT_LABELS = "auto", "di-pls"
WITH_SHOTS = "auto", "gp-correction", "slope-bias", "tradaboost-r2", "feature-augmentation"
WITH_PAIRS = "auto", "ds", "pds", "sst", "epo"


def rmse(predictions: Array, y: Array) -> Any:
    return np.sqrt(np.mean((predictions - y) ** 2, axis=0))


def fitted(method: str, task: field.ValueTask, **given: Any) -> tlkit.Model:
    unlabelled = task.test[0] if task.paired else task.pool[0]
    return tlkit.fit(method, task.source, unlabelled, response="values", **given)


def first(task: field.ValueTask, count: int, kind: str) -> dict[str, Any]:
    """The first rows of the pool, as shots or as pairs."""
    rows = task.pool if kind == "shots" else (task.source[0], task.pool[0])
    return {kind: (rows[0][:count], rows[1][:count])} if count else {}


def methods() -> None:
    """RMSE as a share of the field benchmark's reference, and the percent in 90% intervals."""
    tasks = list(field.value_tasks())[::3]

    def rows(names: tuple[str, ...], count: int, kind: str) -> Iterator[list[str]]:
        found: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
        for task in (task for task in tasks if task.paired or kind == "shots"):
            given, (X, y) = first(task, count, kind), task.test
            reference = rmse(field.ridge(task.source, X, **given), y)
            for name in names:
                low, high = fitted(name, task, **given).predict_interval(X)
                covered = np.mean((low <= y) & (y <= high))
                found[name].append((rmse((low + high) / 2, y) / reference, covered))
        for name, (ratios, shares) in zip(names, map(np.transpose, found.values()), strict=True):
            yield [name, f"{gmean(ratios):.2f}", f"{shares.mean():.0%}"]

    for setting in (
        (WITHOUT_LABELS, 0, "shots"),
        *((WITH_SHOTS, count, "shots") for count in (5, 20)),
        *((WITH_PAIRS, count, "pairs") for count in (5, 10)),
    ):
        print_table([f"{setting[1]} {setting[2]}", "RMSE", "Covered"], rows(*setting))


def kennard_stone(X: Array, count: int) -> list[int]:
    """The two rows farthest apart, then in turn the row farthest from those chosen."""
    distances = cdist(X, X)
    chosen = list(divmod(int(distances.argmax()), len(X)))
    while len(chosen) < count:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return chosen


def load(dataset: str) -> list[tlkit.Domain]:
    return list(tlkit.Registry.discover().datasets[dataset]().load().domains.values())


def corn() -> None:
    """From m5, with 7 standards and 4 interleaved folds: the mean RMSE of the four contents."""
    old, *others = load("corn")

    def error(method: str, new: tlkit.Domain) -> str:
        predictions = np.empty(old.y.shape)
        for held in (np.arange(80) % 4 == fold for fold in range(4)):
            X, chosen = old.X[~held], kennard_stone(old.X[~held], 7)
            pairs = None if method == "source-only" else (X[chosen], new.X[~held][chosen])
            predictions[held] = tlkit.fit(method, (X, old.y[~held]), pairs=pairs).predict(
                new.X[held]
            )
        return f"{rmse(predictions, old.y).mean():.3f}"

    rows = ([name, *(error(name, new) for new in others)] for name in (*WITH_PAIRS, "source-only"))
    print_table(["Method", *(new.name for new in others)], rows)


def side_by_side(name: str, ours: Callable[[], Array], theirs: Callable[[], Array]) -> list[str]:
    times = seconds(ours, 3), seconds(theirs, 3)
    return compared(name, ours(), theirs(), *times)


def compared(
    name: str, ours: Array, theirs: Array, our_time: float, their_time: float
) -> list[str]:
    gap = np.abs(ours - theirs.reshape(ours.shape)).max() / ours.std()
    times = (f"{1000 * time:.1f}" for time in (our_time, their_time))
    return [name, f"{gap:.0e}", *times, f"{their_time / our_time:.1f}×"]


HEADER = "Against", "Largest difference", "tlkit, ms", "Peer, ms", "Speed"


def speed() -> None:
    """Fit on 30 pairs or 325 rows of tablets and apply to 330, at equal settings."""
    from chemotools import adaptation
    from pycaltransfer import caltransfer

    old, new = load("tablets")
    Xs, ys, X = old.X[:325], old.y[:325], new.X[325:]
    pairs = tlkit.Pairs(old.X[:30], new.X[:30])

    def of_chemotools(transformer: Any) -> Callable[[], Array]:
        return lambda: transformer.fit(pairs.target, X_source=pairs.source).transform(X)

    def of_pycaltransfer(fit: Any, rank: int, with_offset: bool = True) -> Callable[[], Array]:
        def apply(matrix: Array, offset: Array) -> Array:
            return X @ matrix + with_offset * offset

        return lambda: apply(*fit(pairs.source, pairs.target, rank))

    def of_tlkit(fit: Any, *settings: Any) -> Callable[[], Array]:
        return lambda: fit(pairs, *settings)(X)

    def ridges(Xs: Array, ys: Array, X: Array) -> tuple[Callable[[], Array], Callable[[], Array]]:
        theirs = RidgeCV(np.logspace(-10, 2, 37) * Xs.var(axis=0).sum() * len(Xs))
        return (
            lambda: numerics.fit_ridge(Xs, ys[:, None]).function(X),
            lambda: theirs.fit(Xs, ys).predict(X),
        )

    (tall, values), others, _ = shifted(50_000, 20, 1, "table")
    chosen = int(numerics.fit_pls(Xs, ys[:, None]).chosen[0])
    search = GridSearchCV(PLSRegression(scale=False), {"n_components": range(1, chosen + 7)}, cv=10)

    def searched_pls() -> Array:
        search.fit(Xs, ys)  # Its folds differ, so the choice is tlkit's.
        return PLSRegression(chosen, scale=False).fit(Xs, ys).predict(X)

    sst = of_tlkit(standards.spectral_space, 5)
    jobs = {
        "pycaltransfer's DS": (
            of_tlkit(standards.direct, 10, False),
            of_pycaltransfer(caltransfer.ds_pc_transfer_fit, 10),
        ),
        "chemotools' PDS": (
            of_tlkit(standards.piecewise, 12, 2, False),
            of_chemotools(adaptation.PiecewiseDirectStandardization(12, 2, scale=False)),
        ),
        "chemotools' SST": (sst, of_chemotools(adaptation.SpectralSpaceTransform(5))),
        "pycaltransfer's SST": (sst, of_pycaltransfer(caltransfer.sst, 5)),
        "pycaltransfer's EPO": (
            of_tlkit(standards.orthogonalisation, 4),
            of_pycaltransfer(caltransfer.epo_fit, 4, with_offset=False),
        ),
        "scikit-learn's RidgeCV": ridges(Xs, ys, X),
        "scikit-learn's RidgeCV, 50,000 × 20": ridges(tall, values[:, 0], others),
        "scikit-learn's PLS in a grid search": (
            lambda: numerics.fit_pls(Xs, ys[:, None]).function(X),
            searched_pls,
        ),
    }
    print_table(HEADER, (side_by_side(name, *both) for name, both in jobs.items()))


def shifted(rows: int, width: int, outputs: int, kind: str) -> tuple[Any, Any, Any]:
    """A source, as many unlabelled rows, and 20 shots."""
    rng = np.random.default_rng(0)
    if kind == "sparse":
        X = random_array((2 * rows, width), density=50 / width, format="csr", rng=rng)
        Y = X @ rng.normal(size=(width, outputs))
    else:
        X = rng.normal(size=(2 * rows, width))
        Y = np.sin(X[:, :1]) + X[:, 1:12] @ rng.normal(size=(11, outputs))
    if kind == "spectra":
        peaks = np.exp(-(((np.linspace(0, 1, width) - np.linspace(0, 1, 12)[:, None]) / 0.1) ** 2))
        X = X[:, :12] @ peaks + X / 100
    target = 1.2 * X[rows:]
    return (X[:rows], Y[:rows]), target, (target[:20], Y[rows:][:20] + 1)


def scale() -> None:
    """The time and memory that auto takes to fit, once scikit-learn is imported."""

    def row(*shape: Any) -> list[Any]:
        set_up = f"from values import shifted\ngiven = shifted{(50, *shape[1:]) if TINY else shape}"
        elapsed, peak = in_fresh_process(set_up, "tlkit.fit('auto', *given)")
        return [*shape, f"{elapsed:.2f}", f"{peak:.2f}"]

    shapes = [(500, 700, 1, "spectra"), (100_000, 200, 1, "spectra"), (500, 20, 1, "table")]
    shapes += [(100_000, 20, 1, "table"), (50_000, 100_000, 1, "sparse")]
    header = "Rows", "Columns", "Outputs", "Kind", "Seconds", "GiB"
    print_table(header, (row(*shape) for shape in shapes))


PEER = """
import sys, time, numpy as np
from sklearn.linear_model import Ridge
before = time.perf_counter()
{imports}
importing = time.perf_counter() - before
Xs, ys, X, y = np.load(sys.argv[1]).values()
times = []
for _ in range(4):
    start = time.perf_counter()
    answers = {model}.predict(X)
    times.append(time.perf_counter() - start)
np.savez(sys.argv[1], answers, np.median(times[1:]), importing)
"""


def peers() -> None:
    """Fit on 325 rows of tablets and predict 330, of which 20 are shots where they are used."""
    old, new = load("tablets")
    scaler = numerics.regression_scaler(old.X[:325])
    Xs, ys, X, y = scaler(old.X[:325]), old.y[:325], scaler(new.X[325:]), new.y[325:]
    # ADAPT has no column that tells the domain, so the answers are compared without it.
    copies = make_column_transformer(("passthrough", slice(3 * X.shape[1])))
    without_domain = make_pipeline(copies, Ridge())

    def row(name: str, variable: str, imports: str, model: str, method: str, **given: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            file, code = Path(folder, "arrays.npz"), PEER.format(imports=imports, model=model)
            np.savez(file, Xs, ys, X, y)
            subprocess.run(
                [os.environ[variable], "-c", code, file], check=True, capture_output=True
            )
            theirs, their_time, importing = np.load(file).values()

        def ours(**changes: Any) -> Array:
            return tlkit.fit(method, (Xs, ys), X, response="values", **given | changes).predict(X)

        alike = {"regressor": without_domain} if method == "feature-augmentation" else {}
        times = seconds(ours, 3), float(their_time)
        return [*compared(name, ours(**alike), theirs, *times), float(importing)]

    shots, fit = (X[:20], y[:20]), ".fit(Xs, ys, X[:20], y[:20])"
    rows = [
        row(
            "diPLSlib's di-PLS",
            "DIPLS_PYTHON",
            "from diPLSlib.models import DIPLS",
            "DIPLS(A=8, l=1000).fit(Xs, ys[:, None], Xs, X)",
            "di-pls",
            components=8,
            invariance=1000,
        ),
        row(
            "ADAPT's TrAdaBoostR2",
            "ADAPT_PYTHON",
            "from adapt.instance_based import TrAdaBoostR2",
            f"TrAdaBoostR2(Ridge(), verbose=0){fit}",
            "tradaboost-r2",
            shots=shots,
            regressor=Ridge(),
        ),
        row(
            "ADAPT's FA",
            "ADAPT_PYTHON",
            "from adapt.feature_based import FA",
            f"FA(Ridge(), verbose=0){fit}",
            "feature-augmentation",
            shots=shots,
            regressor=Ridge(),
        ),
    ]
    print_table([*HEADER, "Peer's import, s"], rows)


if __name__ == "__main__":
    main(methods, corn, speed, scale, peers, tiny=[scale])
