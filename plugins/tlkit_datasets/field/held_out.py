"""Recipes of the test tier's collections."""

import warnings

import numpy as np
import pandas as pd

from tlkit_datasets.field.classes import cells_by_gene
from tlkit_datasets.field.shaping import Domains, Rows, bands, columns, commonest, split, thinned
from tlkit_datasets.files import Files

# How each table's own names of these groups begin. Dishes, baked goods, pulses and nuts are grouped
# differently in each, and are left out.
_FOODS = {
    "meat": "Beef|Lamb|Poultry|Pork|Sausages|delicatessen|raw meat|cooked meat|other meat|Meat and",
    "fish": "Finfish|fish,|fish products|seafood|Fish,",
    "fruit": "Fruits|fruits",
    "vegetables": "Vegetables|vegetables|potatoes",
    "dairy_eggs": "Dairy|cheese|dairy|milk|creams|eggs|Milk and|Eggs",
    "drinks": "Beverages|non-alcoholic|alcoholic|water",
    "fats": "Fats and|vegetable oils|margarines|butters|other fats|fish oils",
}
_NUTRIENTS = (
    "^(Water|Protein|Carbohydrate|Fiber|Sugars|Cholesterol|Calcium|Iron|Magnesium|Phosphorus"
    "|Potassium|Sodium|Zinc|Thiamin|Riboflavin|Niacin|Vitamin (B-6|B-12|C|E))"
)
_CRISES = {
    "wildfire": "2012_Colorado_wildfires",
    "flood": "2013_Alberta_floods",
    "bushfire": "2013_Australia_bushfire",
    "bombing": "2013_Boston_bombings",
    "crash": "2013_Glasgow_helicopter_crash",
    "haze": "2013_Singapore_haze",
    "explosion": "2013_West_Texas_explosion",
}


def array_handling(files: Files) -> Domains:
    """The median of each probe's ten spots."""
    for name, stem in {"uniform": "uhdata", "routine": "nuhdata"}.items():
        X = files.r(f"data/{stem}.pl.rda").to_pandas().groupby(level=0).median().T.sort_index()
        yield name, Rows(X, np.where(X.index.str.endswith("V"), "ovarian", "endometrial"))


def blood_chemistries(files: Files) -> Domains:
    """The 500 most variable genes, without two types that have ten cells in all."""
    X = cells_by_gene(files.r("data/pbmcs_exprs_small.rda"))
    about = files.r("data/pbmcs_meta_small.rda")
    kept = ~about.cell_type.isin(["HSC", "MK"]).to_numpy()
    return split(X.loc[kept, X.var().nlargest(500).index], about.cell_type[kept], about.donor[kept])


def british_vowels(files: Files) -> Domains:
    """A speaker has 66 rows, and each part lists four men and then its women."""
    t = pd.concat(files.r(f"data/vowel.{part}.RData") for part in ("train", "test"))
    speaker, y = np.arange(len(t)) // 66, [f"vowel{int(number):02}" for number in t.y]
    return split(t.filter(like="x."), y, bands(speaker % 8, [4], "men women"), speaker)


def corridor_trips(files: Files) -> Domains:
    """What the train and the plane offered, whichever was chosen. Only 16 went by bus."""
    offers = files.r("data/ModeCanada.rda").set_index("case")
    trips = offers[(offers.choice == 1) & (offers.alt != "bus")]
    X = columns(trips, "dist income")
    for mode in "train", "air":
        offer = columns(offers[offers.alt == mode], "cost ivt ovt freq").reindex(trips.index)
        X = X.join(offer.fillna({"freq": 0}).add_prefix(mode))
    return split(X, trips.alt, [f"urban{level:.0f}" for level in trips.urban])


def crisis_tweets(files: Files) -> Domains:
    """Retweets count once. Words must occur in six crises, as those of one are often names."""
    from sklearn.feature_extraction.text import CountVectorizer

    paths = {name: f"data/CrisisLexT26/{c}/{c}-tweets_labeled.csv" for name, c in _CRISES.items()}
    t = pd.concat(files.csv(p, skipinitialspace=True).assign(crisis=n) for n, p in paths.items())
    masks = {r"http\S*": " link ", r"@\w+": " mention ", r"\d+": " number ", r"&\w+;": " "}
    t["text"] = t["Tweet Text"].astype(object).str.lower().replace(masks, regex=True)
    t = t[t.Informativeness != "Not applicable"]
    cores = t.text.astype(object).str.replace(r"\b(rt|mention|link)\b|\W", "", regex=True)
    t = t[~cores.duplicated().to_numpy()]
    words = CountVectorizer(binary=True, token_pattern="[a-z]{2,}", min_df=10)
    X = pd.DataFrame(words.fit_transform(t.text).toarray())
    X = X.loc[:, X.groupby(t.crisis.to_numpy()).max().sum() >= 6]
    y = np.where(t.Informativeness == "Related and informative", "informative", "other")
    return split(X[X.sum().nlargest(300).index], y, t.crisis)


def cytof_runs(files: Files) -> Domains:
    """The gated cells of the smallest file in each half of the study."""
    for run in 4, 15:
        X = files.csv(f"Data/MultiCenter_16sample/sample{run}.csv", header=None)
        gate = files.csv(f"Data/MultiCenter_16sample/labels{run}.csv", header=None)[0]
        y = "type" + gate[gate > 0].astype(str)
        yield f"run{run:02}", Rows(np.arcsinh(X[gate > 0] / 5), y)


def flora_groups(files: Files) -> Domains:
    """The log abundance of the genera that a twentieth of the samples have."""
    about = files.csv("datasets/ravel/mapping-orig.txt", sep="\t", index_col=0)
    about = about.query("Nugent_score_category != 'intermediate'")
    counts = files.csv("datasets/ravel/refseq/taxatable.txt", sep="\t", index_col=0)[about.index]
    counts = counts.groupby(lambda taxon: ";".join(str(taxon).split(";")[:6])).sum().T
    X = np.log10(1e-4 + counts.div(counts.sum(axis=1), axis=0)).loc[:, (counts > 0).mean() >= 0.05]
    return split(X, about.Nugent_score_category, about.Ethnic_Group.str.lower())


def flowmeter_faults(files: Files) -> Domains:
    """Meters A and B have other columns."""
    for name in "CD":
        t = np.loadtxt(files.path(f"src/Flowmeters/Meter {name}"))
        y = bands(t[:, 43], [2, 3, 4], "healthy gas installation waxing")
        yield f"meter-{name.lower()}", Rows(t[:, :43], y)


def food_tables(files: Files) -> Domains:
    """Foods that lack at most five nutrients. Canada's table largely copies the American one."""
    import rdata

    parsed = rdata.parser.parse_file(files.path("data/food_composition_data.rda"))
    for name, node in zip(["usda", "ciqual", "bedca"], parsed.object.value[0].value, strict=False):
        with warnings.catch_warnings(action="ignore"):  # rdata flattens a matrix of text.
            cells, shape = map(rdata.conversion.convert, (node, node.attributes))
        t = pd.DataFrame(np.reshape(cells, shape["dim"], "F"), columns=shape["dimnames"][1])
        y = np.select([t.food_group.str.match(start) for start in _FOODS.values()], [*_FOODS], "")
        X = t.filter(regex=_NUTRIENTS).sort_index(axis=1).apply(pd.to_numeric, errors="coerce")
        kept = (y != "") & (X.isna().sum(axis=1) <= 5)
        yield name, Rows(np.log1p(X[kept]), y[kept])


def gesture_tellers(files: Files) -> Domains:
    """Where hands and wrists are from the spine, and how they move over seven frames."""
    X, about = [], []
    for video in "a1", "a2", "a3", "b1", "b3", "c1", "c3":
        t = files.csv(f"data_files/raw/{video}_raw.csv", encoding="latin1")
        joints = t.iloc[:, :18].to_numpy(float).reshape(-1, 6, 3)
        places = joints[:, [0, 1, 4, 5]] - joints[:, [3]]
        moves = places[6:] - places[:-6]
        lengths = np.linalg.norm(moves, axis=2)
        X.append(np.c_[places[3:-3].reshape(-1, 12), moves.reshape(-1, 12), lengths])
        phases = t.phase.str.lower().str.replace("^prepara.*", "preparation", regex=True)[3:-3]
        about += [(p, f"person-{video[0]}", f"{video}-{n // 100}") for n, p in enumerate(phases)]
    return split(np.vstack(X), *np.array(about).T)


def gum_clinics(files: Files) -> Domains:
    t = files.r("data/opt.rda").dropna(subset="V5.PD.avg")
    measures = "GE .BOP PD.avg .PD.4 .PD.5 CAL.avg .CAL.2 .CAL.3 Calc.I Pl.I"
    X = t[[f"{visit}.{measure}" for visit in ("BL", "V5") for measure in measures.split()]]
    return split(X, t.Group.map({"C": "control", "T": "treated"}), t.Clinic.str.lower())


def limb_regions(files: Files) -> Domains:
    """The mean of left and right. The pelvis is left out, as sex was read from it."""
    t = files.csv("inst/extdata/Goldman.csv", encoding="latin1").query("Sex in ['0', '1']")
    bones = [name[1:] for name in t.loc[:, "LHML":"RTAPD"] if name.startswith("L")]
    X = pd.DataFrame({bone: t[[f"L{bone}", f"R{bone}"]].mean(axis=1) for bone in bones})
    X = X[X.isna().mean(axis=1) < 0.25]
    t, regions = t.loc[X.index], {"alaska": "Alaska", "central-europe": "Germany|Austria"}
    regions |= {"japan": "Japan", "nile": "Egypt|Sudan", "ohio-valley": "Ohio|Kentucky"}
    masks = [t.Location.str.contains(places, na=False) for places in regions.values()]
    y = t.Sex.map({"0": "male", "1": "female"})
    return split(X, y, np.select(masks, [*regions], ""), keep=regions)


def mall_homes(files: Files) -> Domains:
    t = files.r("data/marketing.RData").dropna(subset="Home_Type").astype(float)
    kinds = columns(t, "Marital Occupation Dual_Income Status").astype("category")
    X = columns(t, "Sex Age Edu Lived Household Householdu18").join(kinds)
    homes = {1: "house", 2: "condominium", 3: "apartment", 4: "mobile"}
    y = bands(t.Income, [4, 7], "under-20k 20k-40k 40k-up")
    return split(X, y, t.Home_Type.map(homes), keep=homes.values())


def orchard_dates(files: Files) -> Domains:
    """The fields are dealt out to the dates in turn, so that no pixel is in two domains."""
    t = files.r("data/maipo.rda")
    t["field"] = pd.factorize(t.field)[0]
    for turn, date in enumerate([2, 4, 6, 8]):
        own = t[t.field % 4 == turn]
        X = own[[*(f"b{date}{band}" for band in range(2, 8)), f"ndvi0{date}", f"ndwi0{date}"]]
        yield f"date{date}", Rows(X.to_numpy(float), own.croptype, own.field)


def sign_faces(files: Files) -> Domains:
    """Centred landmarks, without the frames that the tracker repeated."""
    for signer in "ab":
        frames = np.loadtxt(files.path(f"{signer}_wh_question_datapoints.txt"), skiprows=1)
        points = frames[:, 1:].reshape(-1, 100, 3)[..., :2]
        X = pd.DataFrame((points - points.mean(axis=1, keepdims=True)).reshape(-1, 200))
        X, asks = X.drop_duplicates(), np.loadtxt(files.path(f"{signer}_wh_question_targets.txt"))
        y = np.where(asks[X.index] == 1, "question", "neutral")
        yield f"signer-{signer}", Rows(X, y, X.index // 50)


def skull_series(files: Files) -> Domains:
    """The measurements that were taken of nearly every skull. The file has 0 for the others."""
    t = files.csv("inst/extdata/howell.csv")
    X, series = t.loc[:, "GOL":"TBA"], "series" + t.PopNum.astype(str).str.zfill(2)
    return split(X.loc[:, (X != 0).mean() > 0.95], t.Sex, series, keep=commonest(series, 8))


def sky_scans(files: Files) -> Domains:
    """The redshift is left out, as it comes from the same spectrum as the label."""
    t = files.csv("Skyserver_SQL2_27_2018 6_51_39 PM.csv")
    X, run = np.c_[t.u - t.g, t.g - t.r, t.r - t.i, t.i - t.z, t.r], "run" + t.run.astype(str)
    return split(X, t["class"].str.lower(), run, keep=commonest(run, 6))


def ward_diagnoses(files: Files) -> Domains:
    """What is known at admission, except cancer, which would give the domain away."""
    t = files.r("data/support.rda")
    names = "age sex num.co scoma hday diabetes dementia meanbp wblc hrt resp temp pafi alb bili"
    X = columns(t, f"{names} crea sod ph bun adlsc sps aps")
    ward = t.dzgroup.str.lower().str.removeprefix("arf/mosf w/").str.replace(" ", "-")
    y = np.where((t.death == 1) & (t["d.time"] <= 180), "died", "alive")
    return split(X, y, ward, keep=["cirrhosis", "colon-cancer", "lung-cancer", "sepsis"])


def resale(files: Files) -> Domains:
    for make in "audi", "ford", "hyundai", "skoda", "toyota":
        t = files.csv(f"{make}.csv".replace("hyundai", "hyundi")).drop_duplicates()
        t = t.query("1995 <= year <= 2020 and engineSize > 0")
        X = np.c_[
            2020 - t.year,
            np.log10(t.mileage + 1000),
            t.engineSize,
            np.log10(t.mpg.clip(15, 150)),
            t.transmission == "Manual",
            t.fuelType == "Diesel",
            t.fuelType == "Hybrid",
        ]
        yield make, thinned(Rows(X, pd.DataFrame({"log10_price": np.log10(t.price)})))


def seoul(files: Files) -> Domains:
    """A group is a week."""
    t = files.csv("Bias_correction_ucl.csv", sep=";", decimal=",").dropna()
    day = pd.to_datetime(t.Date, format="%d/%m/%Y").dt
    y = {"maximum": t.Next_Tmax, "minimum": t.Next_Tmin}
    return split(t.loc[:, "Present_Tmax":"Solar radiation"], y, day.year, day.day_of_year // 7)


def solubility(files: Files) -> Domains:
    """The five largest of the databases that the values came from."""
    t = files.csv("results/data_curated.csv")
    X, y = t.loc[:, "MolWt":"BertzCT"], {"log_solubility": t.Solubility}
    largest = [f"source-{letter}" for letter in "abcef"]
    for name, rows in split(X, y, "source-" + t.ID.str[0].str.lower(), keep=largest):
        yield name, thinned(rows)
