"""Collections with classes whose features are the columns of a published table."""

import numpy as np
import pandas as pd
import scipy.io.arff

from .downloads import fetch
from .shaping import Domains, read_csv, read_r, split, with_classes

_DEFECTS = "klainfo/DefectData"


def _adult(*parts: str) -> pd.DataFrame:
    names = (
        *("age", "work", "weight", "edu", "edu_years", "marital", "job", "relation", "race"),
        *("sex", "gain", "loss", "hours", "country", "income"),
    )
    table = pd.concat(
        read_csv("jbrownlee/Datasets", f"adult-{part}.csv", names=names, skipinitialspace=True)
        for part in parts
    )
    return table.drop(columns=["weight", "edu", "race"])


def adult_country() -> Domains:
    regions = {
        "us": "United-States",
        "mexico": "Mexico",
        "asia": "Philippines India China Japan Vietnam Taiwan Iran Hong Thailand Cambodia Laos",
        "europe": "Germany England Italy Poland Portugal Greece France Ireland Yugoslavia "
        "Scotland Hungary",
    }
    table = _adult("train", "test")
    region = table.country.map({c: name for name, some in regions.items() for c in some.split()})
    X = table.drop(columns=["country", "income"])
    return split(X, table.income.str.rstrip("."), region, keep=list(regions))


def adult_workclass() -> Domains:
    table = _adult("train")
    kinds = "private", "self-emp-inc", "self-emp-not-inc", "federal-gov", "local-gov"
    X = table.drop(columns=["work", "country", "income"])
    return split(X, table.income, table.work.str.lower(), keep=kinds)


def cytometry_labs() -> Domains:
    def sample(name: str) -> tuple[pd.DataFrame, np.ndarray]:
        repository, stem = "sistm/CytOpt-python", f"tests/data/{name}"
        cells = read_csv(repository, f"{stem}_values.csv", index_col=0)
        return cells, read_csv(repository, f"{stem}_clust.csv").x.to_numpy()

    return with_classes({"lab-w2": sample("W2_1"), "lab-ftv": sample("FTV_1")})


def _defective(is_defective: pd.Series) -> np.ndarray:
    return np.where(is_defective, "defective", "clean")


def defects_aeeem() -> Domains:
    projects = {}
    for name in "equinox", "jdt", "lucene", "mylyn", "pde":
        table = read_csv(_DEFECTS, f"inst/extdata/ambros/{name}.csv", sep=";")
        table = table.rename(columns=lambda column: column.strip(" :"))
        X = table.loc[:, "numberOfVersionsUntil":"weightedAgeWithRespectTo"]
        projects[name] = X, _defective(table.bugs > 0)
    return with_classes(projects)


def defects_nasa() -> Domains:
    tables = {}
    for name in "KC3", "MC2", "MW1", "PC1", "PC3", "PC4", "PC5":
        file = fetch(_DEFECTS, f"inst/extdata/terapromise/mccabe/{name}.arff")
        tables[name.lower()] = pd.DataFrame(scipy.io.arff.loadarff(file)[0])
    shared = [c for c in tables["pc1"].columns[:-1] if all(c in t for t in tables.values())]
    return with_classes(
        {name: (t[shared], _defective(t.iloc[:, -1] == b"Y")) for name, t in tables.items()}
    )


def defects_promise() -> Domains:
    releases = "ant-1.7", "camel-1.6", "jedit-4.1", "lucene-2.4", "poi-3.0", "tomcat"
    projects = {}
    for release in *releases, "xalan-2.6", "xerces-1.3":
        table = read_csv(_DEFECTS, f"inst/extdata/terapromise/ck/{release}.csv")
        projects[release.split("-")[0]] = table.loc[:, "wmc":"avg_cc"], _defective(table.bug > 0)
    return with_classes(projects)


def forest_areas() -> Domains:
    table = read_csv("zhzhussupovkz/forest-cover-type-prediction", "train.csv")
    areas = [f"area{at + 1}" for at in table.filter(like="Wilderness").to_numpy().argmax(axis=1)]
    X = table.loc[:, "Elevation":"Horizontal_Distance_To_Fire_Points"]
    return split(X, table.Cover_Type, areas)


def heart_hospitals() -> Domains:
    """The eight columns that all four hospitals recorded for most patients."""
    names = (
        *("age", "sex", "cp", "trestbps", "chol", "fbs", "restecg", "thalach", "exang"),
        *("oldpeak", "slope", "ca", "thal", "num"),
    )
    table = pd.concat(
        read_csv(
            "hiteshwarsingh1/HeartDisease-Prediction",
            f"Datasets/processed.{site}.data",
            names=names,
            header=0,
            na_values=["?", -9],
        ).assign(site=site)
        for site in ("cleveland", "hungarian", "switzerland", "va")
    ).dropna(subset="num")
    X = table.loc[:, "age":"oldpeak"].drop(columns=["chol", "fbs"])
    X = X.assign(cp=X.cp.astype(int).astype(str), trestbps=X.trestbps.where(X.trestbps > 0))
    return split(X, np.where(table.num > 0, "disease", "clear"), table.site)


def intrusion_nslkdd() -> Domains:
    repository = "defcom17/NSL_KDD"
    files = {"train": "KDDTrain+_20Percent.txt", "test": "KDDTest+.txt"}
    table = pd.concat(read_csv(repository, f, header=None).assign(part=p) for p, f in files.items())
    names = read_csv(repository, "Field Names.csv", header=None)[0].tolist()[:41]
    X = table.iloc[:, :41].set_axis(names, axis=1)
    common = X.service.isin(X.service.value_counts().index[:12])
    X = X.assign(service=X.service.where(common, "rare"))
    return split(X, np.where(table[41] == "normal", "normal", "attack"), table.part)


def mri_quality() -> Domains:
    """The six largest sites that have five scans of each class. Image sizes are left out."""
    abide, ds030 = (
        read_csv("pypi/mriqc-learn", f"mriqc_learn/datasets/{name}.tsv", sep="\t")
        for name in ("abide", "ds030")
    )
    rated = abide.assign(rating=abide.rater_3), ds030.assign(rating=ds030.rater_1, site="DS030")
    table = pd.concat(rated).dropna(subset="rating")
    X = table.loc[:, "cjv":"wm2max"]
    X = X.loc[:, ~X.columns.str.contains("^size_|^spacing_|_n$")]
    y = np.where(table.rating < 0, "reject", "usable")
    counts = pd.crosstab(table.site.to_numpy(), y)
    sites = counts[counts.min(axis=1) >= 5].sum(axis=1).nlargest(6).index
    return split(X, y, table.site, keep=list(sites))


def mushrooms_stalk() -> Domains:
    table = read_csv("stedy/Machine-Learning-with-R-datasets", "mushrooms.csv")
    y = table.type.map({"e": "edible", "p": "poisonous"})
    shape = table.stalk_shape.map({"e": "enlarging", "t": "tapering"})
    return split(table.drop(columns=["type", "stalk_shape"]), y, shape)


def _penguins() -> pd.DataFrame:
    return read_csv("allisonhorst/palmerpenguins", "inst/extdata/penguins.csv")


def penguins_islands() -> Domains:
    table = _penguins().dropna(subset="bill_length_mm")
    place = np.where(table.year == 2007, "all-islands-2007", table.island.str.lower() + "-2008-09")
    return split(table.loc[:, "bill_length_mm":"body_mass_g"], table.species, place)


def penguins_sex() -> Domains:
    table = _penguins().dropna()
    return split(table.loc[:, "bill_length_mm":"body_mass_g"], table.sex, table.species.str.lower())


def shoppers_months() -> Domains:
    """The five busiest months."""
    repository = "ChevrollierG/purchasing_intention_data_analysis"
    table = read_csv(repository, "online_shoppers_intention.csv", sep=";")
    X = table.loc[:, "Administrative":"PageValues"].assign(
        Weekend=table.Weekend.astype(float), Visitor=table.VisitorType.astype(str)
    )
    month = table.Month.astype(str).str.lower()
    y = np.where(table.Revenue, "purchase", "none")
    return split(X, y, month, keep=list(month.value_counts().index[:5]))


def vowels_voices() -> Domains:
    """Duration and three formants. Pitch would give the domain away."""
    table = read_r("cran/phonTools", "data/h95.rda")
    voice = table.type.astype(str).map({"m": "men", "w": "women", "b": "boys", "g": "girls"})
    X = table[["dur", "f1", "f2", "f3"]].astype(float)
    return split(X, table.vowel.astype(str), voice, groups=table.speaker.astype(int))


RECIPES = (
    *(adult_country, adult_workclass, cytometry_labs, defects_aeeem, defects_nasa),
    *(defects_promise, forest_areas, heart_hospitals, intrusion_nslkdd, mri_quality),
    *(mushrooms_stalk, penguins_islands, penguins_sex, shoppers_months, vowels_voices),
)
