"""Recipes of the development collections with values: spectra, sensors and tables."""

from typing import Any

import numpy as np
import pandas as pd

from tlkit_datasets import standard
from tlkit_datasets.field.shaping import Domains, Rows, bands, columns, commonest, split, thinned
from tlkit_datasets.files import Files


def _paired(instruments: dict[str, Any], y: Any) -> Domains:
    """Row i of each instrument is one sample."""
    return ((name, Rows(X, y, sample=np.arange(len(X)))) for name, X in instruments.items())


def abalone(files: Files) -> Domains:
    t = files.csv("abalone.csv", header=None)
    sex = t[0].map({"M": "male", "F": "female", "I": "infant"})
    return split(t.iloc[:, 1:8], {"rings": t[8]}, sex)


def air(files: Files) -> Domains:
    """Benzene is left out, as a function of one sensor. A group is a week."""
    t = files.csv("AirQualityUCI.csv", encoding="utf-8-sig")
    features, outputs = [*t.filter(regex="^PT08"), "T", "RH", "AH"], ["CO(GT)", "NO2(GT)"]
    t = t.replace(-200, np.nan).dropna(subset=features + outputs)
    day = pd.to_datetime(t.Date, format="%d-%m-%Y")
    month = 12 * (day.dt.year - 2004) + day.dt.month
    season = bands(month, [6, 9, 12], "spring summer autumn winter")
    return split(t[features], t[outputs], season, (day - day.min()).dt.days // 7)


def ames(files: Files) -> Domains:
    """The year of building would give the neighbourhood away."""
    t = files.r("data/ames.rda")
    X = columns(
        t,
        "Gr_Liv_Area Lot_Area Total_Bsmt_SF First_Flr_SF Garage_Area Full_Bath Half_Bath "
        "Bedroom_AbvGr TotRms_AbvGrd Fireplaces Wood_Deck_SF Open_Porch_SF",
    )
    y = {"log10_price": np.log10(t.Sale_Price.astype(float))}
    largest = split(X, y, t.Neighborhood, keep=commonest(t.Neighborhood, 6))
    return ((f"district{rank}", rows) for rank, (_, rows) in enumerate(largest, 1))


def battery(files: Files) -> Domains:
    """How the discharge curve changed from cycle 10 to 100: three summaries, and 20 voltages."""
    X, lives, batch = [], [], []
    for part, name in {"train": "early", "test1": "early", "test2": "late"}.items():
        cycles = np.loadtxt(files.path(f"data/cycle_lives/{part}_cycle_lives.csv"), delimiter=",")
        for cell, life in enumerate(cycles.ravel(), 1):
            curves = files.csv(f"data/{part}/cell{cell}.csv", header=None).to_numpy()
            change = curves[:, 98] - curves[:, 8]
            summaries = np.log10([change.var(), abs(change.min()), np.abs(change).mean()])
            X.append(np.r_[summaries, change[25::50]])
            lives.append(life)
            batch.append(name)
    return split(np.array(X), {"log10_cycles": np.log10(lives)}, batch)


def bike(files: Files) -> Domains:
    """The counts of casual and registered riders, which sum to the label, are left out."""
    t = files.csv("Bike-Sharing-Dataset/hour.csv")
    half = (2011 + t.yr).astype(str) + bands(t.mnth, [7], "h1 h2")
    return split(t.loc[:, "hr":"windspeed"], {"hires": t.cnt}, half, pd.factorize(t.dteday)[0])


def cassava(files: Files) -> Domains:
    X, about = (files.csv(f"data/cassav_{part}.csv", sep=";") for part in "XY")
    harvest = bands(about.year, [2012, 2013], "2009-11 2012 2013")
    return split(X.iloc[:, ::2], {"carotene": about.tbc}, harvest)


def corn(files: Files) -> Domains:
    spectra, y = standard.corn_spectra(files)
    return _paired(spectra, pd.DataFrame(y, columns=standard.CORN_OUTPUTS))


def forages(files: Files) -> Domains:
    X, about = (files.julia("data/forages2.jld2", key) for key in "XY")
    y = pd.DataFrame({"fibre": about[1], "dry_matter": about[0]}).dropna()
    kind = [name.decode().lower().replace(" ", "-") for name in about[2][y.index]]
    return split(np.transpose(X)[y.index, ::2], y, kind)


def gas(files: Files) -> Domains:
    """The gases and batches that have nine concentrations or more."""
    folder = "Gas Sensor Array Drift at Different Concentrations - Dataset"
    for batch in 1, 2, 3, 6:  # A line is "gas;concentration 1:reading 2:reading ...".
        text = files.path(f"{folder}/batch{batch}.dat").read_text("ascii")
        t = np.loadtxt(text.replace(";", " ").replace(":", " ").splitlines())
        for code, name in {1: "ethanol", 2: "ethylene", 5: "acetone"}.items():
            rows = t[t[:, 0] == code]
            yield f"{name}-batch{batch}", Rows(rows[:, 3::2], {f"{name}_ppmv": rows[:, 1]})


def grain(files: Files) -> Domains:
    channels = [str(nanometres) for nanometres in range(730, 1101, 2)]
    for name in "xA1", "xA2", "xA3", "B1", "B2", "B3":
        t = files.csv(f"cnn-transfer/Data/IDRC2016/Cal_Manufacturer{name}.csv")
        yield name[-2:].lower(), Rows(t[channels], {"protein": t.Protein}, sample=t.ID.astype(int))


def housing(files: Files) -> Domains:
    """Prices in 100,000 dollars, without coordinates. A group is a cell of 0.1 degrees."""
    t = files.csv("housing/housing.csv").dropna()
    each = columns(t, "total_rooms total_bedrooms population").div(t.households, axis=0)
    X = np.c_[t.median_income, t.housing_median_age, np.log(each), np.log(t.population)]
    cell = t.groupby([t.longitude.round(1), t.latitude.round(1)], sort=False).ngroup()
    regions = {"INLAND": "inland", "NEAR BAY": "bay", "NEAR OCEAN": "coast", "<1H OCEAN": "hour"}
    y = {"value": t.median_house_value / 1e5}
    for name, rows in split(X, y, t.ocean_proximity.map(regions), cell, regions.values()):
        yield name, thinned(rows)


def parkinsons(files: Files) -> Domains:
    """The voice measures alone. A group is a day."""
    t = files.csv("parkinsons_updrs.data", sep="\t")
    patient = [f"p{number:02}" for number in t["subject#"]]
    return split(t.iloc[:, 6:], t[["total_UPDRS"]], patient, t.test_time.round().astype(int))


def salaries(files: Files) -> Domains:
    t = files.r("data/stackoverflow.rda")
    X = t.drop(columns=["Country", "Salary", "Remote"]).astype(float)
    X = X.assign(CompanySizeNumber=np.log10(X.CompanySizeNumber), Remote=t.Remote == "Remote")
    return split(X, {"salary": t.Salary / 1000}, t.Country.str.lower().str.replace(" ", "-"))


def scaleup(files: Files) -> Domains:
    """A group is a batch of ten tablets."""
    saved = files.matlab("datasets/nir_tablets/data/NIRdata_tablets.mat")
    t, batch = saved["Matrix"], [int(label[:2]) for label in saved["ObjLabels"]]
    scale = bands(t[:, 2], [1, 2], "lab pilot full")
    return split(t[:, 3:], {"active_percent": t[:, 0]}, scale, batch)


def sugarcane(files: Files) -> Domains:
    """All spectra are interpolated to MicroNIR's wavelengths. Sugar has gaps, and is left out."""
    names = {"micronir": "Micronir1700rep1", "nirscan": "Nirscan_nano", "tellspec": "Tellspec"}
    tables = {
        name: files.csv(f"Chaix_Dataset/{file}.CSV", sep=";", index_col=0).rename(columns=float)
        for name, file in names.items()
    }
    y = files.csv("Chaix_Dataset/References.csv", sep=";", index_col=0)[["CP", "ADF", "IVOMD"]]
    grid = tables["micronir"].columns
    for name, t in tables.items():
        X = [np.interp(grid, t.columns, row) for row in t.to_numpy()]
        yield name, Rows(X, y, sample=y.index)


def tablets(files: Files) -> Domains:
    spectra, y = standard.tablet_spectra(files)
    return _paired(spectra, {"assay_mg": y})


def temperature(files: Files) -> Domains:
    saved = files.r("data/nir.rda")
    X, y, degrees = (np.asarray(saved[key]) for key in ("spectra", "composition", "temperature"))
    mixture = np.unique(y.round(5), axis=0, return_inverse=True)[1].ravel()
    shares = pd.DataFrame(y, columns=["ethanol", "water", "isopropanol"])
    for celsius in range(30, 71, 10):
        at = degrees == celsius
        yield f"c{celsius}", Rows(X[at], shares[at], sample=mixture[at])


def turbine(files: Files) -> Domains:
    """A group is a run of 168 hours."""
    for year in range(2011, 2016):
        t = files.csv(f"gt_{year}.csv", header=None)
        y = pd.DataFrame({"NOx": t[10], "CO": t[9]})
        yield str(year), thinned(Rows(t.iloc[:, :9], y, t.index // 168))


def wheat(files: Files) -> Domains:
    saved = files.matlab("notebooks/CuiFearn2018_CNN/NITSingleSeed.MAT")
    for name, part in {"fresh": "Calibration", "stored": "Validation"}.items():
        yield name, Rows(saved[f"{part}_X"], {"protein": saved[f"{part}_Y"]})


def wine(files: Files) -> Domains:
    for name in "red", "white":
        t = files.csv(f"winequality-{name}.csv", header=None).drop_duplicates()
        yield name, Rows(t.iloc[:, :11], {"quality": t[11]})
