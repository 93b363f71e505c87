"""Reading the standard datasets: those of classes, those of values, and the EMG recordings."""

import re
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tlkit import Array, Domain, InputError, Suite, Unavailable, optional_import
from tlkit.preprocessing import UnitLength, UnitSum, ZScore
from tlkit_datasets.catalogue import CATALOGUE
from tlkit_datasets.files import Files, places

CORN_OUTPUTS = "moisture", "oil", "protein", "starch"
_TABLET_WAVELENGTHS = range(600, 1794, 2)  # Beyond these is noise.
WINDOW, STEP, CHANNELS = 40, 20, 8
_HUDGINS = ["mav", "zc", "ssc", "wl"]
# In the order of the class numbers in the file names, as the recordings' metadata gives them.
GESTURES = ("Hand_Close", "Hand_Open", "No_Motion", "Wrist_Extension", "Wrist_Flexion")


def _embedded(name: str) -> dict[str, Any]:
    with resources.files(__package__).joinpath(name).open("rb") as file:
        return dict(np.load(file))


def _files(dataset: str) -> Files:
    return Files(CATALOGUE[dataset], own_folder=True)


def digits() -> Suite:
    saved, names = _embedded("digits.npz"), ("optical", "mfeat")
    return Suite({n: Domain(saved[f"{n}_X"], saved[f"{n}_y"], name=n) for n in names})


def office_caltech_surf(preprocess: bool) -> Suite:
    stems = {"caltech": "Caltech10", "amazon": "amazon", "webcam": "webcam", "dslr": "dslr"}
    paths = {name: f"ToRelease_GFK/data/{stem}_SURF_L10.mat" for name, stem in stems.items()}
    steps = (UnitSum(), ZScore()) if preprocess else ()
    return Suite(_file_per_domain("office-caltech-surf", paths), preprocessing=steps)


def amazon_reviews(preprocess: bool) -> Suite:
    paths = {n: f"data/amazon_review/{n}_400.mat" for n in ("books", "dvd", "elec", "kitchen")}
    steps = (ZScore(),) if preprocess else ()
    return Suite(_file_per_domain("amazon-reviews", paths), preprocessing=steps)


def _file_per_domain(dataset: str, paths: dict[str, str]) -> dict[str, Domain]:
    saved = {name: _files(dataset).matlab(path) for name, path in paths.items()}
    return {name: Domain(own["fts"], own["labels"], name=name) for name, own in saved.items()}


def coil20(preprocess: bool) -> Suite:
    return _pair(_files("coil20").matlab("data/COIL_1.mat"), "coil1", "coil2", preprocess)


def usps_mnist(preprocess: bool) -> Suite:
    return _pair(_files("usps-mnist").matlab("data/USPS_vs_MNIST.mat"), "usps", "mnist", preprocess)


def _pair(saved: Any, first: str, second: str, preprocess: bool) -> Suite:
    keys = {first: "src", second: "tar"}
    domains = {n: Domain(saved[f"X_{key}"].T, saved[f"Y_{key}"], name=n) for n, key in keys.items()}
    return Suite(domains, preprocessing=(UnitLength(),) if preprocess else ())


def bikes() -> Suite:
    saved, domains = _embedded("bikes.npz"), {}
    columns = saved["columns"].tolist()
    for year in "2011", "2012":
        X, y, days = (saved[f"{year}_{part}"] for part in ("X", "y", "day"))
        domains[year] = Domain(X, y, groups=days, columns=columns, outputs=["hires"], name=year)
    return Suite(domains, response="values")


def corn() -> Suite:
    return _paired(*corn_spectra(_files("corn")), range(1100, 2500, 2), *CORN_OUTPUTS)


def corn_spectra(files: Files) -> tuple[dict[str, Array], Array]:
    saved = files.matlab("data/corn.mat")
    return {n: saved[f"{n}spec"]["data"] for n in ("m5", "mp5", "mp6")}, saved["propvals"]["data"]


def tablets() -> Suite:
    with optional_import("rdata", "read tablets, which is an R file"):
        return _paired(*tablet_spectra(_files("tablets")), _TABLET_WAVELENGTHS, "assay")


def tablet_spectra(files: Files) -> tuple[dict[str, Array], Array]:
    saved, parts = files.r("data/shootout.RData"), ("calibrate", "validate", "test")
    whole = {key: np.vstack([saved[f"{part}.{key}"] for part in parts]) for key in "12Y"}
    spectra = {f"instrument{key}": whole[key][:, : len(_TABLET_WAVELENGTHS)] for key in "12"}
    return spectra, whole["Y"][:, 2]


def _paired(spectra: dict[str, Array], y: Array, wavelengths: range, *outputs: str) -> Suite:
    """Row i of every domain is one sample."""
    columns, samples = [str(nanometres) for nanometres in wavelengths], np.arange(len(y))
    domains = {
        name: Domain(X, y, columns=columns, outputs=outputs, samples=samples, name=name)
        for name, X in spectra.items()
    }
    return Suite(domains, response="values")


def logvar(windows: Array) -> Array:
    """Log variance of each channel, from windows × channels × samples."""
    return np.asarray(np.log(windows.var(axis=2) + 0.001))


def hudgins(windows: Array) -> Array:
    """Mean absolute value, zero crossings, slope sign changes and waveform length."""
    slopes = np.diff(windows, axis=2)
    crossings = (windows[..., 1:] * windows[..., :-1] < 0).sum(axis=2)
    turns = (slopes[..., 1:] * slopes[..., :-1] <= 0).sum(axis=2)
    return np.hstack([np.abs(windows).mean(axis=2), crossings, turns, np.abs(slopes).sum(axis=2)])


def emg_shift(features: str, subjects: tuple[int, ...]) -> Suite:
    found, domains, tasks = _subject_folders(), {}, []
    if missing := sorted(set(subjects) - set(found)):
        raise InputError(f"emg-shift: no subject {missing[0]}. Found: {sorted(found)}.")
    for number in sorted(set(subjects or found)):
        before, after = f"subject{number}-before", f"subject{number}-after"
        domains[before] = _read_sessions(found[number], "training", features, before)
        domains[after] = _read_sessions(found[number], "trial_*", features, after)
        tasks.append((before, after))
    return Suite(domains, tasks)


def _subject_folders() -> dict[int, Path]:
    for place in (searched := places("emg-shift")):
        paths = place.glob("ElectrodeShift/subject*")
        if found := {int(m[1]): p for p in paths if (m := re.fullmatch(r"subject(\d+)", p.name))}:
            return found
    repository, commit = CATALOGUE["emg-shift"].source.split("@")
    raise Unavailable(
        f"emg-shift: no recordings were found. Run `git clone https://github.com/{repository}`, "
        f"check out {commit}, and move its ElectrodeShift folder into {searched[-1]}, or into "
        "$TLKIT_DATA/emg-shift/."
    )


def _read_sessions(subject: Path, sessions: str, kind: str, name: str) -> Domain:
    features, names = (logvar, ["logvar"]) if kind == "logvar" else (hudgins, _HUDGINS)
    columns = [f"{feature}_{channel + 1}" for feature in names for channel in range(CHANNELS)]
    blocks, labels, groups = [], [], []
    for path in sorted(subject.glob(f"{sessions}/R_*_C_[0-4].csv")):
        _, repetition, _, gesture = path.stem.split("_")
        blocks.append(features(_windows(path)))
        labels += [GESTURES[int(gesture)]] * len(blocks[-1])
        groups += [f"{path.parent.name}/{repetition}"] * len(blocks[-1])
    if not blocks:
        raise InputError(f"{subject / sessions}: no recordings named R_<n>_C_<n>.csv.")
    return Domain(np.vstack(blocks), labels, groups=groups, columns=columns, name=name)


def _windows(path: Path) -> Array:
    try:
        samples = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{path}: not a recording as published: {error}") from None
    if len(samples) < WINDOW or samples.shape[1] != CHANNELS:
        raise InputError(
            f"{path}: expected at least {WINDOW} samples × {CHANNELS}, not {samples.shape}."
        )
    return sliding_window_view(samples, WINDOW, axis=0)[::STEP]
