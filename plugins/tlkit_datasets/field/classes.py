"""Recipes of the development collections with classes: tables, then signals, counts and text."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from tlkit import Array
from tlkit_datasets.field.shaping import Domains, Rows, bands, columns, commonest, numbered, split
from tlkit_datasets.files import Files

_ADULT = "age work weight edu years marital job relation race sex gain loss hours country income"
_HEART = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
_EEG_BANDS = 1, 4, 8, 13, 20, 30, 45  # Their edges, in hertz.
_EMBEDDER = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_MOST_TOKENS = 96
_BEATS = {"N": (1, 2, 3, 11, 34), "S": (4, 7, 8, 9), "V": (5, 10), "F": (6,)}  # MIT's codes.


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


def _adult(files: Files, *parts: str) -> Any:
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
    for name, stem in {"lab-w2": "W2_1", "lab-ftv": "FTV_1"}.items():
        X = files.csv(f"tests/data/{stem}_values.csv", index_col=0)
        yield name, Rows(X, files.csv(f"tests/data/{stem}_clust.csv").x)


def _modules(X: Any, is_defective: Any) -> Rows:
    return Rows(X, np.where(is_defective, "defective", "clean"))


def defects_aeeem(files: Files) -> Domains:
    for name in "equinox", "jdt", "lucene", "mylyn", "pde":
        t = files.csv(f"inst/extdata/ambros/{name}.csv", sep=";")
        t.columns = t.columns.str.strip(" :")
        X = t.loc[:, "numberOfVersionsUntil":"weightedAgeWithRespectTo"]
        yield name, _modules(X, t.bugs > 0)


def defects_nasa(files: Files) -> Domains:
    tables = {}
    for name in "KC3", "MC2", "MW1", "PC1", "PC3", "PC4", "PC5":
        path = files.path(f"inst/extdata/terapromise/mccabe/{name}.arff")
        tables[name.lower()] = pd.DataFrame(scipy.io.arff.loadarff(path)[0])
    shared = [c for c in tables["pc1"].columns[:-1] if all(c in t for t in tables.values())]
    return ((name, _modules(t[shared], t.iloc[:, -1] == b"Y")) for name, t in tables.items())


def defects_promise(files: Files) -> Domains:
    releases = "ant-1.7 camel-1.6 jedit-4.1 lucene-2.4 poi-3.0 tomcat xalan-2.6 xerces-1.3"
    for release in releases.split():
        t = files.csv(f"inst/extdata/terapromise/ck/{release}.csv")
        yield release.partition("-")[0], _modules(t.loc[:, "wmc":"avg_cc"], t.bug > 0)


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
    trials = (re.search(r"/d([12])p\d+([MF])$", path) for path in sorted(files.hashes))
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


def _windows(signal: Array, size: int) -> Array:
    return signal[: len(signal) // size * size].reshape(-1, size, *signal.shape[1:])


def vibration_features(signal: Array) -> Any:
    """For each 1,024 samples: the log power in 32 bands, the spread, kurtosis, skew and crest."""
    windows = _windows(signal, 1024)
    windows = windows - windows.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(windows * np.hanning(1024))[:, 1:]) ** 2
    spread = windows.std(axis=1)
    return np.c_[
        np.log(power.reshape(-1, 32, 16).mean(axis=2)),
        spread,
        scipy.stats.kurtosis(windows, axis=1),
        scipy.stats.skew(windows, axis=1),
        np.abs(windows).max(axis=1) / spread,
    ]


def bearings_cwru(files: Files) -> Domains:
    faults = [f.format(size) for f in ("B{}", "IR{}", "OR{}@6") for size in ("007", "014", "021")]

    def heard(fault: str, load: int, sensor: str) -> Any:
        saved = files.matlab(f"Data/12k_DE/{fault}_{load}.mat")
        return vibration_features(next(saved[n] for n in saved if n.endswith(f"{sensor}_time")))

    for (end, sensor), load in itertools.product([("drive", "DE"), ("fan", "FE")], range(4)):
        parts = [heard(fault, load, sensor) for fault in faults]
        yield f"{end}-{load}hp", Rows(np.vstack(parts), np.repeat(faults, [*map(len, parts)]))


def eeg_people(files: Files) -> Domains:
    """The log power in six bands at four electrodes, for each second. A group is one recording."""
    X, about = [], []
    states = "concentrating", "neutral", "relaxed"
    for person, state, take in itertools.product("abcd", states, "12"):
        t = files.csv(f"dataset/original_data/subject{person}-{state}-{take}.csv")
        seconds = _windows(t[["TP9", "AF7", "AF8", "TP10"]].to_numpy(), 256)
        hertz, power = scipy.signal.welch(seconds, fs=256, nperseg=128, axis=1)
        masks = [(low <= hertz) & (hertz < high) for low, high in itertools.pairwise(_EEG_BANDS)]
        X.append(np.log(np.hstack([power[:, band].mean(axis=1) for band in masks]) + 1e-9))
        about += [(state, f"person-{person}", state + take)] * len(seconds)
    return split(np.vstack(X), *np.array(about).T)


def _annotations(words: list[int]) -> Iterator[tuple[int, int]]:
    """The time and code of each entry in MIT's format: 6 bits of code and 10 of delay a word."""
    time, stream = 0, iter(words)
    while word := next(stream):
        code, number = divmod(word, 1024)
        if code == 59:  # A long delay.
            time += (next(stream) << 16) + next(stream)
        elif code == 63:  # A note of so many bytes.
            list(itertools.islice(stream, (number + 1) // 2))
        elif code < 59:
            time += number
            yield time, code


def ecg_patients(files: Files) -> Domains:
    """The records with most ventricular beats: each beat's shape, and the intervals beside it."""
    kinds = {code: kind for kind, codes in _BEATS.items() for code in codes}
    for record in 106, 119, 200, 203, 208, 221, 223, 233:
        packed = np.fromfile(files.path(f"ecg_data/{record}.dat"), np.uint8).astype(int)
        twelve_bits = packed[::3] + packed[1::3] % 16 * 256  # Three bytes hold two leads.
        millivolts = ((twelve_bits + 2048) % 4096 - 2048) / 200
        words = np.fromfile(files.path(f"ecg_data/{record}.atr"), "<u2").tolist()
        times, codes = np.array([entry for entry in _annotations(words) if entry[1] in kinds]).T
        beats = millivolts[times[2:-2, None] + np.arange(-90, 150)]
        beats = (beats - np.median(beats, axis=1, keepdims=True)).reshape(-1, 40, 6).mean(axis=2)
        seconds, y = np.diff(times) / 360, [kinds[code] for code in codes[2:-2]]
        X = np.c_[beats, seconds[1:-2], seconds[2:-1]]
        yield f"record{record}", Rows(X, y, times[2:-2] // (60 * 360))


def _mel_power(signal: Array, rate: int, top: int, filters: int, **frames: int) -> Any:
    """Filters × frames, for triangular filters from 60 to `top` hertz."""
    hertz, _, spectra = scipy.signal.stft(signal, rate, **frames)  # type: ignore[call-overload]
    edges = 700 * np.expm1(np.linspace(np.log1p(60 / 700), np.log1p(top / 700), filters + 2))
    bank = np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(filters)])
    return bank @ np.abs(spectra) ** 2


def _cepstra(power: Array) -> Any:
    return scipy.fft.dct(np.log(power + 1e-6), axis=0, norm="ortho")[:13]


def spoken_digits(files: Files) -> Domains:
    """The mean cepstrum of each fifth of the word."""
    X, names = [], []
    for name, signal in files.recordings("recordings"):
        power = _mel_power(signal, 8000, 3900, 24, nperseg=200, noverlap=120, nfft=256)
        loud = np.flatnonzero(power.sum(axis=0) > power.sum(axis=0).max() / 1e3)
        word = _cepstra(power[:, loud[0] : loud[-1] + 1])
        X.append(np.repeat(word, 5, axis=1).reshape(13, 5, -1).mean(axis=2).T.ravel())
        names.append(name.split("_"))
    digit, speaker, _ = np.array(names).T
    return split(np.array(X), digit, numbered("speaker", speaker))


def emotion_voices(files: Files) -> Domains:
    """The mean and spread of the loud frames' cepstra, and the spread of their changes."""
    emotions = {"W": "anger", "L": "boredom", "E": "disgust", "A": "fear", "F": "happiness"}
    emotions |= {"T": "sadness", "N": "neutral"}
    X, y, speaker = [], [], []
    for name, signal in files.recordings("wav"):
        power = _mel_power(signal, 22050, 7600, 26, nperseg=512, noverlap=292)
        loud = _cepstra(power[:, power.sum(axis=0) > power.sum(axis=0).max() / 1e4])
        X.append(np.r_[loud.mean(axis=1), loud.std(axis=1), np.diff(loud).std(axis=1)])
        y.append(emotions[name[5]])
        speaker.append(int(name[:2]))
    sex = np.where(np.isin(speaker, [3, 10, 11, 12, 15]), "men", "women")
    return split(np.array(X), y, sex, speaker)


def etch_runs(files: Files) -> Domains:
    """Each sensor's mean and spread over a wafer. Two wafers' records are mostly missing."""
    saved = files.matlab("data/machine.mat")["LAMDATA"]
    parts = ("calibration", "calib_names", "normal"), ("test", "test_names", "fault")
    wafers = [
        (np.r_[record[:, 2:].mean(axis=0), record[:, 2:].std(axis=0)], label, f"run{name[1:3]}")
        for records, names, label in parts
        for record, name in zip(saved[records], saved[names], strict=True)
        if len(record) > 50
    ]
    return split(*map(np.array, zip(*wafers, strict=True)))


def grape_batches(files: Files) -> Domains:
    X, about = (files.julia("data/grapes.jld2", key) for key in "XY")
    return split(np.transpose(X), about[2].astype(str), np.where(about[5] == 0, "first", "second"))


def landcover_ndvi(files: Files) -> Domains:
    t = files.r("data/samples_modis_ndvi.rda")
    X = np.array([series["NDVI"] for series in t.time_series], float)
    zone = bands(t.latitude, t.latitude.quantile([1 / 3, 2 / 3]), "south centre north")
    return split(X, t.label, zone, t.groupby(["longitude", "latitude"]).ngroup())


def cells_by_gene(matrix: Any) -> Any:
    """From one of R's sparse matrices of genes × cells."""
    counts = scipy.sparse.csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim))
    return pd.DataFrame(counts.T.toarray(), columns=np.array(matrix.Dimnames[0], str))


def _most_variable(studies: dict[str, Rows]) -> Domains:
    """With the 500 genes that vary most within the two studies."""
    first, second = (rows.X for rows in studies.values())
    genes = first.columns.intersection(second.columns)
    genes = (first[genes].var() + second[genes].var()).nlargest(500).index
    return ((name, Rows(rows.X[genes], rows.y)) for name, rows in studies.items())


def pancreas_cells(files: Files) -> Domains:
    """The cell types that both studies have."""
    saved, studies = files.r("data/scClassify_example.rda"), {}
    for name in "wang", "xin":
        X, y = cells_by_gene(saved[f"exprsMat_{name}_subset"]), saved[f"{name}_cellTypes"]
        studies[f"study-{name[0]}"] = Rows(X, np.asarray(y, str))
    shared = np.intersect1d(*(rows.y for rows in studies.values()))
    for name, (X, y, _, _) in _most_variable(studies):
        yield name, Rows(X[np.isin(y, shared)], y[np.isin(y, shared)])


def rna_mixtures(files: Files) -> Domains:
    protocols = {}
    for name in "celseq2", "sortseq":
        about = files.csv(f"data/csv/RNAmix_{name}.metadata.csv.gz")
        genes = files.csv(f"data/csv/RNAmix_{name}.count.csv.gz")
        counts = genes[about.index].T.filter(like="ENSG")
        shares = about[["H2228_prop", "H1975_prop", "HCC827_prop"]].round(2).astype(str)
        X = np.log1p(1e4 * counts.div(counts.sum(axis=1), axis=0))
        protocols[name] = Rows(X, shares.agg("/".join, axis=1))
    return _most_variable(protocols)


def stem_cells(files: Files) -> Domains:
    saved = files.r("data/stemcells.rda")
    study = [f"study{number}" for number in saved["study"]]
    return split(saved["gene"].to_pandas(), saved["celltype"], study)


def crc_microbiome(files: Files) -> Domains:
    """The log abundance of the species that a tenth of the samples have."""
    shares = files.r("data/CRC_abd.RData").to_pandas().T
    about = files.r("data/CRC_meta.RData").loc[shares.index]
    years = {"Feng": "2015a", "Hann": "2017", "Vogt": "2016", "YuJ_": "2015b", "Zell": "2014"}
    X = np.log10(shares.loc[:, (shares > 0).mean() >= 0.1] + 1e-5)
    return split(X, about.study_condition, "study" + about.studyID.str[:4].map(years))


def comment_spam(files: Files) -> Domains:
    """The words of eight comments or more. They are hashed, so that no name is written out."""
    from sklearn.feature_extraction.text import HashingVectorizer

    videos = enumerate(["Psy", "KatyPerry", "LMFAO", "Eminem", "Shakira"], 1)
    t = pd.concat(files.csv(f"data/Youtube0{n}-{v}.csv").assign(video=n) for n, v in videos)
    words = HashingVectorizer(n_features=2**16, binary=True, norm=None, alternate_sign=False)
    X = scipy.sparse.csr_array(words.transform(t.CONTENT))
    y = np.where(t.label == 1, "spam", "ham")
    return split(X[:, X.sum(axis=0) >= 8].toarray(), y, numbered("video", t.video))


def sentences(files: Files) -> Domains:
    """Each review's embedding is the mean over its tokens, at unit length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    vocabulary, network = (
        hf_hub_download(_EMBEDDER[0], name, revision=_EMBEDDER[1])
        for name in ("tokenizer.json", "onnx/model.onnx")
    )
    tokenizer, session = Tokenizer.from_file(vocabulary), onnxruntime.InferenceSession(network)

    def embedded(text: str) -> Any:
        encoding = tokenizer.encode(text)
        *start, end = itertools.compress(encoding.ids, encoding.attention_mask)
        ids = np.array([[*start[: _MOST_TOKENS - 1], end]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        total = session.run(None, inputs)[0][0].sum(axis=0, dtype=float)
        return (total / np.linalg.norm(total)).astype(np.float16)

    for name, site in {"phones": "amazon_cells", "films": "imdb", "restaurants": "yelp"}.items():
        lines = files.path(f"{site}_labelled.txt").read_bytes().decode(errors="replace").split("\n")
        reviews = [line.strip().rsplit("\t", 1) for line in lines if "\t" in line]
        reviews.sort(key=lambda review: len(review[0]))
        y = [["negative", "positive"][int(rating)] for _, rating in reviews]
        yield name, Rows(np.array([embedded(text) for text, _ in reviews]), y)
