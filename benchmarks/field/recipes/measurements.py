"""Collections whose labels are values: spectra, sensors and tables."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.io

from .downloads import fetch
from .shaping import Domains, read_csv, read_r, with_values


def _read_matlab(repository: str, name: str) -> dict[str, Any]:
    return scipy.io.loadmat(fetch(repository, name), simplify_cells=True)


def air() -> Domains:
    """Five gas sensors and the weather. Benzene is left out, as a function of one sensor."""
    table = read_csv("ishanag9/air-quality-prediction", "AirQualityUCI.csv", encoding="utf-8-sig")
    columns, targets = [*table.filter(regex="^PT08"), "T", "RH", "AH"], ["CO(GT)", "NO2(GT)"]
    table = table.replace(-200, np.nan).dropna(subset=columns + targets)
    day = pd.to_datetime(table.Date, format="%d-%m-%Y")
    table = table.assign(week=(day - day.min()).dt.days // 7)
    starts = pd.to_datetime(["2004-03", "2004-06", "2004-09", "2004-12", "2005-05"])
    season = pd.cut(day, starts, right=False, labels=["spring", "summer", "autumn", "winter"])
    return {
        name: with_values(t[columns], t[targets], groups=t.week, columns=columns, targets=targets)
        for name, t in table.groupby(season, observed=True)
    }


def bike() -> Domains:
    """Hires in each hour. The counts of casual and registered riders, which sum to it, are out."""
    table = read_csv("hcancelik/dlnd-first-neural-network", "Bike-Sharing-Dataset/hour.csv")
    table = table.assign(day=pd.factorize(table.dteday)[0])
    columns = list(table.loc[:, "hr":"windspeed"])
    return {
        f"{2011 + year}h{1 + late}": with_values(
            t[columns], t.cnt, groups=t.day, columns=columns, targets=["hires"]
        )
        for (year, late), t in table.groupby([table.yr, table.mnth > 6])
    }


def cassava() -> Domains:
    """Every other channel, which leaves them 4 nm apart."""
    X, about = (read_csv("mlesnoff/JchemoData.jl", f"data/cassav_{p}.csv", sep=";") for p in "XY")
    X = X.iloc[:, ::2]
    harvest = np.where(about.year <= 2011, "2009-11", about.year.astype(str))
    names = {"columns": X.columns.astype(int), "targets": ["carotene"]}
    return {h: with_values(t, about.tbc[t.index], **names) for h, t in X.groupby(harvest)}


def corn() -> Domains:
    found = _read_matlab("B-Analytics/di-PLS", "data/corn.mat")
    return {
        instrument: with_values(
            found[f"{instrument}spec"]["data"],
            found["propvals"]["data"],
            sample=np.arange(80),
            columns=np.arange(1100, 2500, 2),
            targets=["moisture", "oil", "protein", "starch"],
        )
        for instrument in ("m5", "mp5", "mp6")
    }


def housing() -> Domains:
    """Prices in 100,000 dollars, without coordinates. A group is a cell of 0.1 degrees."""
    table = read_csv("ageron/data", "housing/housing.csv").dropna()
    X = pd.DataFrame(
        {
            "income": table.median_income,
            "age": table.housing_median_age,
            "log_rooms": np.log(table.total_rooms / table.households),
            "log_bedrooms": np.log(table.total_bedrooms / table.households),
            "log_occupancy": np.log(table.population / table.households),
            "log_population": np.log(table.population),
        }
    )
    cells = table.groupby([table.longitude.round(1), table.latitude.round(1)], sort=False).ngroup()
    regions = {"inland": "INLAND", "bay": "NEAR BAY", "coast": "NEAR OCEAN", "hour": "<1H OCEAN"}
    domains = {}
    for name, proximity in regions.items():
        rows = table.index[table.ocean_proximity == proximity]
        if len(rows) > 3000:
            rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), 3000, replace=False))]
        y = table.median_house_value[rows] / 1e5
        domains[name] = with_values(
            X.loc[rows], y, groups=cells[rows], columns=list(X), targets=["value"]
        )
    return domains


def parkinsons() -> Domains:
    """The voice measures alone. A domain is a patient, and a group is a day."""
    table = read_csv("shikashyam/ParkinsonsTelemonitoring", "parkinsons_updrs.data", sep="\t")
    columns = list(table.columns[6:])
    return {
        f"p{patient:02}": with_values(
            t[columns],
            t.total_UPDRS,
            groups=t.test_time.round().astype(int),
            columns=columns,
            targets=["total_UPDRS"],
        )
        for patient, t in table.groupby("subject#")
    }


def tablets() -> Domains:
    """All 655 tablets, up to 1,792 nm, above which is noise. `part` is the official split."""
    found = read_r("rwehrens/ChemometricsWithR", "data/shootout.RData")
    parts = "calibrate", "validate", "test"

    def stacked(suffix: str) -> np.ndarray:
        return np.vstack([np.asarray(found[f"{part}.{suffix}"]) for part in parts])

    return {
        f"instrument{number}": with_values(
            stacked(number)[:, :597],
            stacked("Y")[:, 2],
            sample=np.arange(655),
            part=np.repeat(parts, [len(found[f"{part}.Y"]) for part in parts]),
            columns=np.arange(600, 1794, 2),
            targets=["assay_mg"],
        )
        for number in "12"
    }


def wheat() -> Domains:
    repository = "dario-passos/DeepLearning_for_VIS-NIR_Spectra"
    found = _read_matlab(repository, "notebooks/CuiFearn2018_CNN/NITSingleSeed.MAT")
    names = {"columns": np.arange(850, 1050, 2), "targets": ["protein"]}
    return {
        name: with_values(found[f"{part}_X"], found[f"{part}_Y"], **names)
        for name, part in {"fresh": "Calibration", "stored": "Validation"}.items()
    }


def wine() -> Domains:
    """Without repeated rows."""
    domains = {}
    for colour in "red", "white":
        table = read_csv("jbrownlee/Datasets", f"winequality-{colour}.csv", header=None)
        rows = table.drop_duplicates().to_numpy()
        domains[colour] = with_values(rows[:, :-1], rows[:, -1], targets=["quality"])
    return domains


RECIPES = air, bike, cassava, corn, housing, parkinsons, tablets, wheat, wine
