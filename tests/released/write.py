"""Pins the installed release: writes its files, their answers and its manual's programs.

    python tests/released/write.py [FOLDER]

The files go to a new folder beside this one, named by the version, or for a trial to FOLDER.
Run it once for each release,
with that release's code, from a checkout that has its manual.
"""

import contextlib
import gzip
import importlib
import inspect
import json
import re
import subprocess
import sys
import warnings
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as Qda
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import tlkit
from tlkit.testing import Problem, blobs, slope

HERE = Path(__file__).resolve().parent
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


def valued(outputs=1, **options):
    """Values that are not linear in the columns."""
    data = slope(**{"width": 4, "rows": 45} | options)
    return data.map_labels(lambda y: np.column_stack([y + y**2 / 9, -y])[:, :outputs].squeeze())


def spectra(channels=40):
    """Three bands, measured by a second instrument with a gain, an offset and a shift."""
    grid, centres = np.linspace(0, 1, channels), np.array([[0.2], [0.5], [0.75]])

    def measure(amounts, moved):
        bands = np.exp(-(((grid - centres - 0.01 * moved) / 0.12) ** 2))
        X = (1 + 0.1 * moved) * amounts @ bands + 0.2 * moved * grid
        return X + rng.normal(scale=0.002, size=X.shape), amounts[:, 0]

    source, target, shots, test, standards = (rng.random((n, 3)) for n in (40, 30, 8, 10, 8))
    pairs = measure(standards, 0)[0], measure(standards, 1)[0]
    rest = measure(target, 1)[0], measure(shots, 1), measure(test, 1)
    return Problem(measure(source, 0), *rest, pairs)


def sparse(data, width=100):
    """With many columns that are nearly always zero."""

    def widened(X):
        rare = rng.random((len(X), width - X.shape[1])) < 0.02
        return scipy.sparse.csr_array(np.column_stack([X, rare]))

    return data.map_rows(widened)


def probes(rows):
    """Ordinary rows; rows 3, 30 and 1,000 times as far out; single wild cells; and zeros."""
    rows = tlkit.dense(rows[:10])
    centre, spread = rows.mean(axis=0), rows.std(axis=0)
    far = [centre + factor * (rows[:3] - centre) for factor in (3, -30, 1000)]
    wild = [centre + size * spread * np.eye(len(centre))[-4:] for size in (6, -50)]
    return np.vstack([rows, *far, *wild, 0 * centre])


def models(registry):
    """Each model's name, the model, and rows like its target's."""
    from lightgbm import LGBMClassifier
    from xgboost import XGBRegressor

    data, wide = problem(), problem(width=52, shift=1.0)
    two = data.map_labels(lambda y: y == "a")
    without_one = tuple(part[data.shots[1] != "b"] for part in data.shots)

    def fit(method, on=data, /, **given):
        needs = registry.resolve(method, "solver").needs
        rows = {"source": on.source, "target": on.target}
        rows |= {k: getattr(on, k) for k in ("shots", "pairs") if getattr(needs, k) == "required"}
        return tlkit.fit(method, **rows | given, registry=registry)

    def case(name, method, on=data, /, **given):
        return name, fit(method, on, **given), on.test[0]

    values, several, bands = valued(), valued(outputs=2), spectra()
    for method in registry.solvers:
        responses = registry.resolve(method, "solver").needs.responses
        if method == "skada-pipeline":
            yield case(method, method, pipeline=skada_pipeline())
        elif "classes" in responses:
            yield case(method, method, two if method == "skada-dasvm" else data)
        if "values" in responses:
            yield case(f"{method}-of-values", method, values)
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

    curved = blobs(width=4, rows=150, shift=0.2)
    curved = curved.map_rows(lambda X: np.column_stack([X[:, :3], np.exp(X[:, 3])]))
    sites = {"a": data.source, "b": moved.test}
    yield case("auto-forest", "auto", curved)
    yield case("auto-forest-shots", "auto", curved, shots=curved.shots)
    yield case("auto-balanced", "auto", plenty, target=one_common, balanced=True)
    yield case("auto-wide", "auto", wide)
    yield case("auto-pairs", "auto", pairs=data.pairs)
    for method in "auto", "combat":
        yield case(f"{method}-sites", method, source=sites)
    for method in "coral", "linear-ot":
        yield case(f"{method}-wide", method, problem(width=120))
    for method in "auto", "source-only", "coral", "rtl":
        yield case(f"{method}-sparse", method, sparse(data))
    yield case("tradaboost-svm", "tradaboost", classifier="svm", rounds=2)
    yield case("auto-sparse-values", "auto", sparse(values))

    for name, on in {"values": values, "outputs": several, "spectra": bands}.items():
        yield case(f"auto-{name}-shots", "auto", on, shots=on.shots)
        yield case(f"auto-{name}-pairs", "auto", on, pairs=on.pairs)
    for method in "auto", "ds", "pds", "sst", "epo", "di-pls":
        yield case(f"{method}-spectra", method, bands)
    coarse = bands.pairs[0], bands.pairs[1][:, ::2]
    yield "pds-other-grid", fit("pds", bands, target=None, pairs=coarse), bands.test[0][:, ::2]
    trained = {"ridge": linear_model.Ridge().fit(*values.source), "own": fit("source-only", values)}
    for name, model in trained.items():
        yield case(f"gp-correction-from-{name}", "gp-correction", values, source=model)
        yield case(f"auto-from-{name}", "auto", values, source=model, shots=values.shots)

    few = {"n_estimators": 4}
    classifiers = {
        "svm": "svm",
        "forest": ensemble.RandomForestClassifier(**few),
        "extra-trees": ensemble.ExtraTreesClassifier(**few),
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=3),
        "gradient-boosting": ensemble.GradientBoostingClassifier(**few),
        "neighbours": KNeighborsClassifier(3),
        "pipeline": make_pipeline(
            preprocessing.StandardScaler(), PCA(3), linear_model.LogisticRegression()
        ),
    }
    regressors = {
        "svm": "svm",
        "forest": ensemble.RandomForestRegressor(**few),
        "boosting": ensemble.HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3),
        "gradient-boosting": ensemble.GradientBoostingRegressor(**few),
        "pipeline": make_pipeline(preprocessing.MinMaxScaler(), linear_model.Lasso(0.01)),
    }
    for name, estimator in classifiers.items():
        yield case(f"holds-{name}", "coral", classifier=estimator)
    for name, estimator in regressors.items():
        yield case(f"holds-{name}-of-values", "source-only", several, regressor=estimator)
    yield case("holds-boosting-two-classes", "coral", two, classifier=classifiers["boosting"])

    yield case("holds-bayes", "coral", classifier=GaussianNB())
    yield case("holds-lightgbm", "coral", classifier=LGBMClassifier(verbose=-1, **few))
    yield case("holds-xgboost-of-values", "source-only", values, regressor=XGBRegressor(**few))
    counts = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=4, min_samples_leaf=5)
    yield case("holds-poisson", "source-only", values.map_labels(abs), regressor=counts)

    codes = data.map_rows(lambda X: np.column_stack([X, X[:, 0] > 0]))
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, [4]), remainder=SimpleImputer())
    theirs = make_pipeline(columns, linear_model.LogisticRegression()).fit(*codes.source)
    yield "adopted", (adopted := tlkit.adopt(theirs, codes.source)), codes.test[0]
    yield case("auto-from-adopted", "auto", codes, source=adopted)
    yield case("auto-from-adopted-shots", "auto", codes, source=adopted, shots=codes.shots)
    yield "adopted-values", tlkit.adopt(trained["ridge"], values.source), values.test[0]
    table = pd.DataFrame(data.source[0]).add_prefix("x").assign(label=data.source[1])
    theirs = Lda().fit(table.drop(columns="label"), table.label)
    yield "adopted-frame", tlkit.adopt(theirs, table), data.test[0]
    risks = table.assign(x0=table.x0.rank(pct=True), label=table.label == "a")
    yield "adopted-answers", tlkit.adopt({True: "x0"}, risks), rng.random((10, 4))
    sites = table.assign(site=np.resize(["a", "a", "b", "b", "c"], len(table)))
    yield "coral-site-column", tlkit.fit("coral", sites, domain="site", task="a+b:c"), data.test[0]
    plain = fit("source-only")
    known = tlkit.parts.Remembered.of(
        *data.test[:1], rng.integers(3, size=300), 3, lambda _: plain.fitted
    )
    yield "remembered", attrs.evolve(plain, fitted=known), data.test[0]
    yield case("auto-shares", "auto", shares="equal")
    ring = problem(width=8)
    for method in "auto", "em-slgmm":
        yield case(f"{method}-ring", method, ring, ring=8)

    steps = ["unit-length", "z-score"]
    given = {"source": data.source, "target": data.test, "preprocessing": steps, "jobs": 0}
    results = tlkit.compare(["coral"], **given)
    trial = next(trial for trial in results.trials if trial.method == "coral")
    yield "preprocessed", results.model(trial), data.test[0]


def skada_pipeline():
    import sklearn

    with sklearn.config_context(enable_metadata_routing=True):
        import skada

        return skada.make_da_pipeline(skada.CORALAdapter(), linear_model.LogisticRegression())


def answers(model, rows):
    """All that a model says, by name. The tests ask today's code in the same way."""
    questions = {
        "predict": lambda: model.predict(rows),
        "predict_proba": lambda: model.predict_proba(rows),
        "predict_interval": lambda: model.predict_interval(rows, 0.8),
        "unfamiliar": lambda: model.unfamiliar(rows),
        "transform": lambda: tlkit.dense(model.transform(rows)),
        "transform_source": lambda: tlkit.dense(model.transform(rows, "source")),
        "transform_site": lambda: model.transform(rows, "a"),
        "classes": lambda: getattr(model, "classes", None),
        "importance_weights": lambda: model.importance_weights,
        "explanation": lambda: model.explanation,
    }
    found = {f"trace/{series}": values for series, values in model.trace.items()}
    for name, ask in questions.items():
        with contextlib.suppress(tlkit.InputError):
            found[name] = ask()
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


def write_models():
    registry = tlkit.Registry.discover()
    for path in *HERE.glob("*/plugins/*.py"), *Path("plugins").glob("my-solver/*/__init__.py"):
        registry.add_file(path)
    Path("models").mkdir()
    expected = {}
    for name, model, rows in models(registry):
        model.save(path := f"models/{name}.tlkit")
        rows = probes(rows)
        found = answers(tlkit.load(path, registry), rows) | {"rows": rows}
        expected |= {f"{name}/{key}": value for key, value in found.items()}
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
    values = valued()
    for name, (X, y) in {"values": values.source, "values-new": values.test}.items():
        table = pd.DataFrame(X[:45]).add_prefix("x").assign(y=y[:45])
        table.round(3).to_csv(f"tables/{name}.csv", index=False)
    named = "--source named-source.csv --label outcome"
    fits = {
        "named-source-only": f"source-only {named}",
        "named-coral": f"coral {named} --target named-target.csv --set files.categorical=ward",
        "named-ignoring": f"pooled {named} --shots named-shots.csv --ignore dose",
        "named-mixture": f"source-mixture {named}",
        "named-recalibrated": "em-slgmm --from named-mixture.tlkit --shots named-shots.csv",
        "named-auto": f"auto {named} --target named-target.csv --shots named-shots.csv",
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
        "values": "slope-bias --source ../tables/values.csv --target ../tables/values-new.csv "
        "--label y --protocol few-shot --repeats 2",
        "plugins": f"my-solver {plugins} --dataset my-dataset --protocol my-protocol "
        "--evaluator my-evaluator --repeats 1",
    }
    with contextlib.chdir("results"):
        for name, study in studies.items():
            shell(f"compare {study} --jobs 0 --out {name}")
            Path(name, "report.html").unlink()


def write_plugins():
    Path("plugins").mkdir(exist_ok=True)
    with contextlib.chdir("plugins"):
        for kind in KINDS:
            shell(f"new my-{kind} --kind {kind}")


def write_programs(checkout):
    """The code of each page, without the figures that it prints."""
    Path("programs").mkdir()
    for page in checkout / "README.md", *checkout.glob("docs/*.md"):
        fences = re.findall(r"(?ms)^(<!-- test: \w+ -->\n)?(```\w.*?^```)", page.read_text("utf-8"))
        kept = [code for mark, code in fences if not mark and not code.startswith("```text\n")]
        if kept and page.stem not in ("api", "cli"):
            Path("programs", page.name).write_text("\n\n".join(kept) + "\n", "utf-8")
    Path("names.txt").write_text("\n".join(sorted(public_names(checkout))) + "\n", "utf-8")


def public_names(checkout):
    """Dotted paths: the reference's names with their members and keywords, and each component's."""
    reference = (checkout / "docs/api.md").read_text("utf-8")
    names = set()
    for path in "tlkit", *re.findall(r"(?m)^(?:##+ |- \*\*)(tlkit\.[\w.]+)", reference):
        with contextlib.suppress(ImportError):
            module = importlib.import_module(path)
            listed = re.search(rf"(?ms)^- \*\*{path}\*\*(.*?)(?=^-|^$)", reference)
            for name in (
                re.findall(r"`(\w+)`", listed[1])
                if listed
                else getattr(module, "__all__", ["to_onnx"])
            ):
                if hasattr(module, name):
                    members = members_of(getattr(module, name)) if path == "tlkit" else []
                    names |= {f"{path}.{name}", *(f"{path}.{name}.{m}" for m in members)}
    registry = tlkit.Registry.discover()
    for kind in *KINDS, "estimator":
        for name, component in getattr(registry, f"{kind}s").items():
            names |= {
                f"{kind}.{name}",
                *(f"{kind}.{name}.{p.name}" for p in component.parameters()),
            }
    return names


def members_of(value):
    if inspect.isfunction(value):
        return list(inspect.signature(value).parameters)
    if inspect.isclass(value) and value.__module__.startswith("tlkit"):
        fields = attrs.fields_dict(value) if attrs.has(value) else {}
        return [name for name in (*dir(value), *fields) if not name.startswith("_")]
    return []


def unpinned_tags(folder):
    checkout, tags = Path(tlkit.__file__).parents[1], set()
    for path in *checkout.glob("tlkit/**/*.py"), *checkout.glob("plugins/**/*.py"):
        if path.stem != "upgrades":
            tags |= set(re.findall(r'(?m)^@[\w.]*stored\("(.+?)"', path.read_text("utf-8")))
    for path in folder.glob("*/*.tlkit"):
        tags -= set(re.findall(r'"tag": "(.+?)"', path.read_text("latin-1")))
    return sorted(tags)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE / metadata.version("tlkit")
    if (folder / "models").exists():
        sys.exit(f"{folder.name} is pinned already, and must never be written again.")
    folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore", tlkit.RowsWarning)
    with contextlib.chdir(folder):
        write_plugins()
        write_programs(Path(tlkit.__file__).parents[1])
        write_tables()
        write_results()
        write_models()
        print("Stored classes that no pinned model holds:", *unpinned_tags(folder))
