"""How the files in this folder were written, by tlkit 0.1.0. It runs under no other version.

python tests/released/write.py /path/to/a/checkout/of/0.1.0 /path/to/an/empty/folder
"""

import contextlib
import gzip
import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as Qda

import tlkit
from tlkit.testing import blobs

KINDS = "solver", "dataset", "protocol", "evaluator", "scorer"
EM = "em-slgmm", "em-lgmm", "em-lvq", "em-local-lvq"
LABELS = np.array(["a", "b", "é"])
rng = np.random.default_rng(0)


def shell(command):
    done = subprocess.run([sys.executable, "-m", "tlkit", *command.split()], capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout.decode()


def problem(width=4, shift=2.0, **options):
    """The classes overlap, so that probabilities show small changes. One column is skewed."""

    def blurred(X):
        X = X + rng.normal(size=X.shape)
        return np.column_stack([X[:, 1:], np.exp(X[:, 0] / 3)])

    data = blobs(width=width, rows=45, shift=shift, **options)
    return data.map_rows(blurred).map_labels(LABELS.take)


def probes(rows):
    """Ordinary rows; rows 3, 30 and 1,000 times as far out; single wild cells; and zeros."""
    rows = rows[:10]
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    far = [centre + factor * (rows[:3] - centre) for factor in (3, -30, 1000)]
    wild = [centre + size * spread * np.eye(len(centre))[-4:] for size in (6, -50)]
    return np.vstack([rows, *far, *wild, 0 * centre])


def models(registry):
    """Each model's name, the model, and rows like its target's."""
    data, wide = problem(), problem(width=52, shift=1.0)
    two = data.map_labels(lambda y: y == "a")
    without_one = tuple(part[data.shots[1] != "b"] for part in data.shots)

    def fit(method, on=data, /, **given):
        takes = registry.resolve(method, "solver").needs.shots == "required"
        rows = {"source": on.source, "target": on.target, "shots": on.shots if takes else None}
        return tlkit.fit(method, **rows | given, registry=registry)

    def case(name, method, on=data, /, **given):
        return name, fit(method, on, **given), on.test[0]

    for method in registry.solvers:
        if not method.startswith("skada-"):  # Those cannot be saved.
            yield case(method, method)
    for kind in "lda", "linear", "1nn":
        yield case(f"source-only-{kind}", "source-only", classifier=kind)
    yield case("source-only-two-classes", "source-only", two)
    yield case("source-only-whole-labels", "source-only", data.map_labels(lambda y: 7 * (y == "a")))
    yield case("target-only-missing-class", "target-only", shots=without_one)
    yield case("coral-both-1nn", "coral", scale="both", classifier="1nn")
    yield case("coral-unscaled", "coral", scale="none", classifier="lda")
    yield case("sa-logistic", "sa", classifier="logistic")
    yield case("reweight-kmm", "reweight", method="kmm")
    for method in "tca", "jda":
        yield case(f"{method}-linear", method, kernel="linear", classifier="logistic")
        yield case(f"{method}-no-kernel", method, kernel="none", unit_rows=False, classifier="lda")
    yield case("tca-landmarks", "tca", landmarks=12, classifier="logistic", components=5)
    yield case("spl-unscaled", "spl", scale="none")

    same, moved = problem(shift=0), problem(shift=6, seed=1)
    plenty = blobs(width=4, rows=240, shift=0).map_labels(LABELS.take)
    X, y = blobs(width=4, rows=900, shift=0).source
    one_common = X[(y == 0) | (np.arange(len(y)) < 60)][:200]
    yield case("auto-few-rows", "auto", target=data.target[:4])
    yield case("auto-no-shift", "auto", same)
    yield case("auto-label-shift", "auto", plenty, target=one_common)
    yield case("auto-adapted", "auto", moved)
    yield case("auto-shots", "auto", moved, shots=moved.shots)
    yield case("auto-one-shot", "auto", shots=tuple(part[:1] for part in data.shots))
    narrow = data.shots[0][:, :3], data.shots[1]
    yield "auto-narrower", fit("auto", target=None, shots=narrow), data.test[0][:, :3]

    yield case("rtl-plain", "rtl", plain=True)
    yield case("rtl-shots", "rtl", use_shots=True, shots=data.shots)
    yield case("rtl-two-classes", "rtl", two)
    yield case("rtl-narrow", "rtl", width=1, dimensions=2, neighbours=3)
    yield case("rtl-wide", "rtl", wide, dimensions=6, target=wide.target[:20])
    yield case("rtl-label-shift", "rtl", plenty, target=one_common)

    for method in EM:
        yield case(f"{method}-unseen", method, target=None, shots=without_one)
    yield case("em-slgmm-paper", "em-slgmm", paper=True)
    yield case("em-slgmm-no-shift", "em-slgmm", plenty, target=None)
    yield case("em-slgmm-reduced", "em-slgmm", dimensions=2)
    yield case("em-slgmm-components", "em-slgmm", components=2)
    yield case("em-lgmm-soft-labels", "em-lgmm", components=4, per_class=False)
    yield case("em-lvq-diagonal", "em-lvq", metric="diagonal", prototypes=2)
    yield case("em-local-lvq-low-rank", "em-local-lvq", rank=2)
    yield "em-slgmm-narrower", fit("em-slgmm", target=None, shots=narrow), data.test[0][:, :3]
    yield case("source-mixture-local", "source-mixture", shared=False, components=2)
    yield case("source-lvq-euclidean", "source-lvq", metric="euclidean")
    yield case("source-lvq-local", "source-lvq", metric="local")
    yield case("em-recalibrated", "em-slgmm", source=fit("source-mixture"))
    yield case("em-recalibrated-twice", "em-lvq", moved, source=fit("em-lvq"), target=None)
    X, y = data.source
    lvq = SimpleNamespace(w_=np.array([X[y == c].mean(axis=0) for c in LABELS]), c_w_=LABELS)
    for name, model in {"lda": Lda().fit(X, y), "qda": Qda().fit(X, y), "lvq": lvq}.items():
        yield case(f"em-from-{name}", "em-lgmm", source=model)


def write_models():
    registry = tlkit.Registry.discover()
    for name in "rescale.py", "holder.py", "my-solver/tlkit_plugin_my_solver/__init__.py":
        registry.add_file(Path("plugins", name))
    Path("models").mkdir()
    expected = {}
    for name, model, rows in models(registry):
        model.save(path := f"models/{name}.tlkit")
        model = tlkit.load(path, registry)
        rows = expected[f"{name}/rows"] = probes(rows)
        for method in "predict", "predict_proba", "transform":
            with contextlib.suppress(tlkit.InputError):
                expected[f"{name}/{method}"] = getattr(model, method)(rows)
        expected[f"{name}/classes"] = model.classes
        expected[f"{name}/explanation"] = np.array(model.explanation)
        for series, values in model.trace.items():
            expected[f"{name}/trace/{series}"] = values
        print(name, model.explanation[:90])
    text = json.dumps({key: value.tolist() for key, value in expected.items()})
    Path("models/expected.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def write_tables():
    """Files with an id, a text column, a numeric code and gaps; and files with no header."""
    Path("tables").mkdir()
    data = problem()
    new = probes(data.test[0])
    parts = {"source": data.source, "shots": data.shots, "target": (data.target, None)}
    for role, (X, y) in (parts | {"new": (new, None)}).items():
        named, bare = ["id,age,dose,sex,ward,pulse,load" + ",outcome" * (y is not None)], []
        for n, row in enumerate(X):
            cells, label = [f"{value:.3f}" for value in row], [] if y is None else [y[n]]
            bare.append(",".join(cells + label))
            cells[n % 4] = {1: "", 4: "NA"}.get(n % 7, cells[n % 4])
            sex = ["f", "m", "m", "", "f", "x" if role == "new" else "m"][n % 6]
            named.append(",".join([str(n + 1), *cells[:2], sex, str(n % 3), *cells[2:], *label]))
        for kind, lines in {"named": named, "bare": bare}.items():
            Path(f"tables/{kind}-{role}.csv").write_text("\n".join(lines) + "\n", "utf-8")
    named = "--source named-source.csv --label outcome"
    fits = {
        "named-source-only": f"source-only {named}",
        "named-coral": f"coral {named} --target named-target.csv --set files.categorical=ward",
        "named-ignoring": f"pooled {named} --shots named-shots.csv --ignore dose",
        "named-mixture": f"source-mixture {named}",
        "named-recalibrated": "em-slgmm --from named-mixture.tlkit --shots named-shots.csv",
        "bare-sa": "sa --source bare-source.csv --target bare-target.csv --label last",
        "bare-em": "em-lgmm --source bare-source.csv --shots bare-shots.csv --label last",
    }
    with contextlib.chdir("tables"):
        for name, fit in fits.items():
            shell(f"fit {fit} --out {name}.tlkit")
            answers = shell(f"predict {name}.tlkit {name.partition('-')[0]}-new.csv --proba")
            Path(f"{name}.expected.csv").write_text(answers, "utf-8")


def write_results():
    Path("results").mkdir()
    own = "--source ../tables/named-source.csv --label outcome --target ../tables/named-"
    plugins = " ".join(
        f"--plugin ../plugins/my-{kind}/tlkit_plugin_my_{kind}/__init__.py" for kind in KINDS[:4]
    )
    studies = {
        "labelled-files": f"coral rtl {own}shots.csv --evaluator accuracy --evaluator brier",
        "no-labels": f"coral sa {own}target.csv",
        "tuned": f"coral {own}shots.csv --tune consistency --preprocess z-score --seed 0 --seed 1",
        "skipped": f"em-slgmm coral {own}shots.csv --protocol inductive --repeats 2",
        "plugins": f"my-solver {plugins} --dataset my-dataset --protocol my-protocol "
        "--evaluator my-evaluator --repeats 1",
    }
    with contextlib.chdir("results"):
        for name, study in studies.items():
            shell(f"compare {study} --jobs 0 --out {name}")
            Path(name, "report.html").unlink()


def write_plugins(checkout):
    Path("plugins").mkdir()
    shutil.copy(Path(__file__).parent / "plugins" / "holder.py", "plugins")
    manual = (checkout / "docs" / "plugins.md").read_text("utf-8")
    rescale = re.search(r'title="rescale.py"\n(.*?)```', manual, re.DOTALL)[1]
    Path("plugins/rescale.py").write_text(rescale, "utf-8")
    with contextlib.chdir("plugins"):
        for kind in KINDS:
            shell(f"new my-{kind} --kind {kind}")


if __name__ == "__main__":
    assert metadata.version("tlkit") == "0.1.0"
    checkout, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    with contextlib.chdir(folder):
        write_plugins(checkout)
        write_models()
        write_tables()
        write_results()
