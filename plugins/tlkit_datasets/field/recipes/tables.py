"""Development collections with classes, whose features are the columns of a published table."""

import io
import re

import numpy as np
import pandas as pd
import scipy

from tlkit_datasets.field.recipes.shaping import (
    Domains,
    Files,
    Rows,
    Table,
    bands,
    columns,
    commonest,
    numbered,
    split,
)

_ADULT = "age work weight edu years marital job relation race sex gain loss hours country income"
_HEART = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"


def activity_wisdm(files: Files) -> Domains:
    """The seven people with most windows among those who did everything, and all the others."""
    text = files.path("WISDM_ar_v1.1_transformed.arff").read_text("utf-8")
    names = re.findall(r'@attribute\s+"?(\w+)', text)
    t = pd.read_csv(io.StringIO(text.partition("@data")[2]), na_values="?", names=names)
    done = t.groupby("user")["class"].agg(["nunique", "size"])
    people = done.query("nunique == 6").nlargest(7, "size").index
    person = t.user.map(dict(zip(people, numbered("person", people), strict=True)))
    X = t.loc[:, "X0":"RESULTANT"].drop(columns="XAVG")
    return split(X, t["class"], person.fillna("others"), t.user)


def _adult(files: Files, *parts: str) -> Table:
    options = {"names": _ADULT.split(), "skipinitialspace": True}
    t = pd.concat(files.csv(f"adult-{part}.csv", **options) for part in parts)
    return t.drop(columns=["weight", "edu", "race"])


def adult_country(files: Files) -> Domains:
    regions = {
        "us": "United-States",
        "mexico": "Mexico",
        "asia": "Philippines India China Japan Vietnam Taiwan Iran Hong Thailand Cambodia Laos",
        "europe": "Germany England Italy Poland Portugal Greece France Ireland Yugoslavia "
        "Scotland Hungary",
    }
    t = _adult(files, "train", "test")
    region = t.country.map({c: name for name, some in regions.items() for c in some.split()})
    return split(t.loc[:, :"hours"], t.income.str.rstrip("."), region, keep=regions)


def adult_workclass(files: Files) -> Domains:
    t = _adult(files, "train")
    kinds = "private", "self-emp-inc", "self-emp-not-inc", "federal-gov", "local-gov"
    return split(t.loc[:, :"hours"].drop(columns="work"), t.income, t.work.str.lower(), keep=kinds)


def bank_periods(files: Files) -> Domains:
    """The file has no dates, but employment fell throughout. Two of its lines are broken."""
    t = files.csv("bank-additional.csv", sep=";")
    t["employed"] = pd.to_numeric(t["nr.employed"], errors="coerce")
    t = t[t.employed.notna() & t.y.isin(["yes", "no"])]
    X = t.loc[:, "age":"contact"].join(columns(t, "campaign previous poutcome"))
    X = X.astype(dict.fromkeys(["age", "campaign", "previous"], float))
    return split(X, t.y, bands(t.employed, [5050, 5150], "late middle early"))


def baseball_eras(files: Files) -> Domains:
    """Seasons of 200 times at bat, by players who spent half of them in one position."""
    batting, fielding = (
        files.r(f"data/{name}.RData").groupby(["playerID", "yearID"]).sum(numeric_only=True)
        for name in ("Batting", "Appearances")
    )
    t = batting.join(fielding).query("AB >= 200").dropna().astype(float).reset_index()
    infield = {"corner": t.G_1b + t.G_3b, "middle": t.G_2b + t.G_ss}
    games = pd.DataFrame({"catcher": t.G_c, **infield, "outfield": t.G_of})
    t = t.assign(position=games.idxmax(axis=1))[games.max(axis=1) >= t.G / 2]
    X = columns(t, "R H X2B X3B HR RBI SB BB SO HBP SH").div(t.AB, axis=0).assign(AB=t.AB / t.G)
    decade = [f"{year // 10}0s" for year in t.yearID]
    return split(X, t.position, decade, t.playerID, keep=["1930s", "1960s", "1990s", "2010s"])


def breast_cohorts(files: Files) -> Domains:
    """The patients whose outcome at three years is known."""
    dutch, german = (files.r("data/cancer.rda", name) for name in ("rotterdam", "gbsg"))
    dutch = dutch.assign(
        status=dutch.recur | dutch.death,
        rfstime=dutch.rtime.where(dutch.recur == 1, dutch.dtime),
        size=dutch["size"].astype(str).map({"<=20": 0, "20-50": 1, ">50": 2}),
        site=bands(dutch.year, [1988], "rotterdam-to1987 rotterdam-from1988"),
    )
    sizes = np.digitize(german["size"].astype(float), [20.5, 50.5])
    t = pd.concat([dutch, german.assign(size=sizes, site="germany")])
    t = t[(t.status == 1) | (t.rfstime >= 1095)]
    X = columns(t, "age meno size grade nodes pgr er hormon")
    return split(X, bands(t.rfstime, [1095], "relapse-or-death free"), t.site)


def cluster_jobs(files: Files) -> Domains:
    t = files.r("data/hpc_data.RData")
    X = np.log1p(columns(t, "compounds input_fields iterations num_pending").astype(float))
    protocol = "protocol-" + t.protocol.str.lower()
    return split(X.assign(hour=t.hour), t["class"], protocol, keep=commonest(protocol, 5))


def credit_jobs(files: Files) -> Domains:
    t = files.r("data/credit_data.RData").dropna(subset="Job")
    return split(t.drop(columns=["Status", "Job"]), t.Status, t.Job)


def cytometry_labs(files: Files) -> Domains:
    return {
        name: Rows(
            files.csv(f"tests/data/{stem}_values.csv", index_col=0),
            files.csv(f"tests/data/{stem}_clust.csv").x,
        )
        for name, stem in {"lab-w2": "W2_1", "lab-ftv": "FTV_1"}.items()
    }


def _modules(X: Table, is_defective: Table) -> Rows:
    return Rows(X, np.where(is_defective, "defective", "clean"))


def defects_aeeem(files: Files) -> Domains:
    projects = {}
    for name in "equinox", "jdt", "lucene", "mylyn", "pde":
        t = files.csv(f"inst/extdata/ambros/{name}.csv", sep=";")
        t.columns = t.columns.str.strip(" :")
        X = t.loc[:, "numberOfVersionsUntil":"weightedAgeWithRespectTo"]
        projects[name] = _modules(X, t.bugs > 0)
    return projects


def defects_nasa(files: Files) -> Domains:
    tables = {}
    for name in "KC3", "MC2", "MW1", "PC1", "PC3", "PC4", "PC5":
        path = files.path(f"inst/extdata/terapromise/mccabe/{name}.arff")
        tables[name.lower()] = pd.DataFrame(scipy.io.arff.loadarff(path)[0])
    shared = [c for c in tables["pc1"].columns[:-1] if all(c in t for t in tables.values())]
    return {name: _modules(t[shared], t.iloc[:, -1] == b"Y") for name, t in tables.items()}


def defects_promise(files: Files) -> Domains:
    releases = "ant-1.7 camel-1.6 jedit-4.1 lucene-2.4 poi-3.0 tomcat xalan-2.6 xerces-1.3"
    tables = {r: files.csv(f"inst/extdata/terapromise/ck/{r}.csv") for r in releases.split()}
    return {
        release.partition("-")[0]: _modules(t.loc[:, "wmc":"avg_cc"], t.bug > 0)
        for release, t in tables.items()
    }


def diabetes_ages(files: Files) -> Domains:
    t = files.r("data/NHANESraw.rda").query("Age >= 20")
    t = t.dropna(subset=["Diabetes", "BMI", "BPSysAve", "TotChol"])
    names = "Gender Race1 Education Poverty BMI Height Pulse BPSysAve BPDiaAve DirectChol TotChol"
    X = columns(t, f"{names} HealthGen SleepHrsNight PhysActive Smoke100")
    return split(X, t.Diabetes, bands(t.Age, [40, 60], "20-39 40-59 60-up"))


def electricity_periods(files: Files) -> Domains:
    """Victoria's columns are constant at first, which would give the period away."""
    t = files.csv("elec.csv")
    fifth, day = numbered("part", t.index * 5 // len(t)), t.index // 48
    return split(columns(t, "period nswprice nswdemand"), t["class"], fifth, day)


def forest_areas(files: Files) -> Domains:
    t = files.csv("train.csv")
    area = [f"area{at + 1}" for at in t.filter(like="Wilderness").to_numpy().argmax(axis=1)]
    return split(t.loc[:, "Elevation":"Horizontal_Distance_To_Fire_Points"], t.Cover_Type, area)


def heart_hospitals(files: Files) -> Domains:
    """The eight columns that all four hospitals recorded for most patients."""
    options = {"names": _HEART.split(), "header": 0, "na_values": ["?", -9]}
    t = pd.concat(
        files.csv(f"Datasets/processed.{site}.data", **options).assign(site=site)
        for site in ("cleveland", "hungarian", "switzerland", "va")
    ).dropna(subset="num")
    X = t.loc[:, "age":"oldpeak"].drop(columns=["chol", "fbs"])
    X = X.assign(cp=X.cp.astype("category"), trestbps=X.trestbps.where(X.trestbps > 0))
    return split(X, np.where(t.num > 0, "disease", "clear"), t.site)


def hotel_cancellations(files: Files) -> Domains:
    """What is recorded at check-in would give the label away."""
    t = files.r("data/hotel_bookings.rda")
    X = columns(
        t,
        "lead_time stays_in_weekend_nights stays_in_week_nights adults children meal "
        "market_segment is_repeated_guest previous_cancellations booking_changes deposit_type "
        "customer_type average_daily_rate total_of_special_requests",
    )
    hotel = t.hotel.str.lower().str.removesuffix(" hotel")
    return split(X, np.where(t.is_canceled == "1", "cancelled", "kept"), hotel)


def infarct_regions(files: Files) -> Domains:
    t = files.r("data/gusto.rda")
    t = t[t.regl.astype(int) % 3 == 1]
    region = [f"region{int(number):02}" for number in t.regl]
    return split(t.loc[:, "sho":"prevcabg"], np.where(t.day30 == 1, "died", "alive"), region)


def intrusion_nslkdd(files: Files) -> Domains:
    parts = {"train": "KDDTrain+_20Percent.txt", "test": "KDDTest+.txt"}
    t = pd.concat(files.csv(name, header=None).assign(part=part) for part, name in parts.items())
    t[2] = t[2].where(t[2].isin(commonest(t[2], 12)), "rare")  # The network service.
    return split(t.iloc[:, :41], np.where(t[41] == "normal", "normal", "attack"), t.part)


def motor_areas(files: Files) -> Domains:
    t = files.r("data/dataCar.rda").query("area in ['A', 'D', 'F']")
    X = columns(t, "veh_value exposure veh_body veh_age gender agecat")
    return split(X, np.where(t.clm == 1, "claim", "none"), "area-" + t.area.str.lower())


def mri_quality(files: Files) -> Domains:
    """The six largest sites that have five scans of each class. Image sizes are left out."""
    abide, ds030 = (
        files.csv(f"mriqc_learn/datasets/{n}.tsv", sep="\t") for n in ("abide", "ds030")
    )
    rated = abide.assign(rating=abide.rater_3), ds030.assign(rating=ds030.rater_1, site="DS030")
    t = pd.concat(rated).dropna(subset="rating")
    X = t.loc[:, "cjv":"wm2max"]
    X = X.loc[:, ~X.columns.str.contains("^size_|^spacing_|_n$")]
    y = np.where(t.rating < 0, "reject", "usable")
    counts = pd.crosstab(t.site.to_numpy(), y)
    return split(X, y, t.site, keep=counts[counts.min(axis=1) >= 5].sum(axis=1).nlargest(6).index)


def mushrooms_stalk(files: Files) -> Domains:
    t = files.csv("mushrooms.csv")
    y = t.pop("type").map({"e": "edible", "p": "poisonous"})
    shape = t.pop("stalk_shape").map({"e": "enlarging", "t": "tapering"})
    return split(t, y, shape)


def occupancy_periods(files: Files) -> Domains:
    """Light is left out, as it nearly is the label."""
    periods = {"feb02-04": "datatest", "feb04-10": "datatraining", "feb11-18": "datatest2"}
    t = pd.concat(files.csv(f"{file}.txt").assign(period=name) for name, file in periods.items())
    X = columns(t, "Temperature Humidity CO2 HumidityRatio")
    return split(X, np.where(t.Occupancy == 1, "occupied", "empty"), t.period, t.date.str[:10])


def penguins_islands(files: Files) -> Domains:
    t = files.csv("inst/extdata/penguins.csv").dropna(subset="bill_length_mm")
    place = np.where(t.year == 2007, "all-islands-2007", t.island.str.lower() + "-2008-09")
    return split(t.loc[:, "bill_length_mm":"body_mass_g"], t.species, place)


def penguins_sex(files: Files) -> Domains:
    t = files.csv("inst/extdata/penguins.csv").dropna()
    return split(t.loc[:, "bill_length_mm":"body_mass_g"], t.sex, t.species.str.lower())


def posture_rooms(files: Files) -> Domains:
    """A file is one trial. The antenna is left out, as only one room has a fourth."""
    names = ["time", "frontal", "vertical", "lateral", "antenna", "rssi", "phase", "hertz", "code"]
    trials = (re.search(r"/d([12])p\d+([MF])$", path) for path in sorted(files.pins))
    sexes = {"M": "men", "F": "women"}
    t = pd.concat(
        files.csv(m.string, names=names).assign(trial=m[0], place=f"room{m[1]}-{sexes[m[2]]}")
        for m in filter(None, trials)
    )
    y = t.code.map({1: "bed", 2: "chair", 3: "lying", 4: "walking"})
    return split(t.loc[:, "frontal":"hertz"].drop(columns="antenna"), y, t.place, t.trial)


def pupils_schools(files: Files) -> Domains:
    """The earlier grades are left out, as they nearly are the label."""
    t = files.csv("student-por.csv")
    school = t.school.map({"GP": "school1", "MS": "school2"})
    return split(t.loc[:, "sex":"absences"], bands(t.G3, [10], "fail pass"), school)


def rain_cities(files: Files) -> Domains:
    t = files.r("data/weatherAUS.RData").dropna(subset="RainTomorrow")
    X = t.select_dtypes("number").drop(columns=["Date", "RISK_MM"], errors="ignore")
    cities = "sydney melbourneairport brisbane perth darwin alicesprings portland cairns"
    return split(X, t.RainTomorrow, t.Location.str.lower(), t.Date // 30, cities.split())


def shoppers_months(files: Files) -> Domains:
    t = files.csv("online_shoppers_intention.csv", sep=";")
    X = t.loc[:, "Administrative":"PageValues"].join(columns(t, "Weekend VisitorType"))
    month = t.Month.str.lower()
    return split(X, np.where(t.Revenue, "purchase", "none"), month, keep=commonest(month, 5))


def vote_regions(files: Files) -> Domains:
    """The town's population would give the capital away."""
    t = files.r("data/Chile.rda").dropna(subset="vote")
    votes = {"A": "abstain", "N": "no", "U": "undecided", "Y": "yes"}
    regions = {"C": "centre", "M": "metropolitan", "N": "north", "S": "south", "SA": "capital"}
    X = columns(t, "sex age education income statusquo")
    return split(X, t.vote.map(votes), t.region.map(regions))


def vowels_voices(files: Files) -> Domains:
    """Pitch would give the domain away."""
    t = files.r("data/h95.rda")
    voice = t.type.map({"m": "men", "w": "women", "b": "boys", "g": "girls"})
    return split(columns(t, "dur f1 f2 f3"), t.vowel, voice, t.speaker.astype(int))


def well_facies(files: Files) -> Domains:
    """The real wells that have all five logs. A geologist's readings half give the label."""
    t = files.csv("facies_vectors.csv").dropna(subset="PE").query("`Well Name` != 'Recruit F9'")
    X = columns(t, "GR ILD_log10 DeltaPHI PHIND PE")
    return split(X, t.Facies, numbered("well", t["Well Name"]), t.Formation)


def wifi_phones(files: Files) -> Domains:
    """The access points that were heard ten times. The file has 100 for one that was not heard."""
    t = files.csv("validationData1.csv")
    X, phone = t.filter(like="WAP"), "phone" + t.PHONEID.astype(str)
    X = X.loc[:, (X != 100).sum() >= 10].replace(100, -105)
    return split(X, t.FLOOR, phone, keep=commonest(phone, 4))
