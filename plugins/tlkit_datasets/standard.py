"""Reading the standard datasets: those of classes, those of values, and the EMG recordings."""

import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tlkit import Array, Domain, InputError, Suite, Unavailable, optional_import
from tlkit.preprocessing import UnitLength, UnitSum, ZScore
from tlkit_datasets.files import GITHUB, PublishedFile, embedded, folders

_SURF = (
    f"{GITHUB}/viggin/domain-adaptation-toolbox/2a991816a0ac39043b526c2b0cbe01bc844d8890/"
    "ToRelease_GFK/data/"
)
_JDA = f"{GITHUB}/AngryCarrot/JDA/12167daf32b01a07b85fdfa3db57a42b3be7eefe/data/"
_REVIEWS = (
    f"{GITHUB}/caokangx/MK-MMCD-MEDA/61bc949ec59a3b030476a04bb1dd647a1990eeca/data/amazon_review/"
)

_SHA256 = {
    "Caltech10_SURF_L10.mat": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    "amazon_SURF_L10.mat": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    "webcam_SURF_L10.mat": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
    "dslr_SURF_L10.mat": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    "COIL_1.mat": "5001c5bcef8d95217d66a08bdccbcaae2bc8cd3142540ed4ec38ca0796342534",
    "USPS_vs_MNIST.mat": "77d2df99e2aab8a722c8d4ff7c93a92d8b29d409a065f12e972168d1089e2971",
    "books_400.mat": "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a",
    "dvd_400.mat": "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce",
    "elec_400.mat": "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35",
    "kitchen_400.mat": "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5",
}
_CORN = (
    "B-Analytics/di-PLS",
    "92659d0f3db0d661231f7bbc3e721fbb99c85e77",
    "corn.mat",
    "e28fd4be274a54ca57b1f2c67ef5a8bf4981f8314bcc73e4c64836fe658c46b5",
)
_TABLETS = (
    "rwehrens/ChemometricsWithR",
    "9d15f50972ffa7fe254567c097eab7cbced586c6",
    "shootout.RData",
    "75749374279e320bce2d8583452729ce8dbbb09f0883448c02e0741c4f26b30a",
)

WINDOW, STEP, CHANNELS = 40, 20, 8
# In the order of the class numbers in the file names, as the recordings' metadata gives them.
GESTURES = ("Hand_Close", "Hand_Open", "No_Motion", "Wrist_Extension", "Wrist_Flexion")
_EMG_REPOSITORY = "https://github.com/LibEMG/CIILData"
_EMG_COMMIT = "b7230dd253b3cd2c2603f5fdeb0c3711551ba19f"


def digits() -> Suite:
    arrays = embedded("digits.npz")
    return Suite(
        {n: Domain(arrays[f"{n}_X"], arrays[f"{n}_y"], name=n) for n in ("optical", "mfeat")}
    )


def _office_caltech_surf(dataset: str) -> Suite:
    stems = {"caltech": "Caltech10", "amazon": "amazon", "webcam": "webcam", "dslr": "dslr"}
    files = {domain: f"{stem}_SURF_L10.mat" for domain, stem in stems.items()}
    return Suite(_file_per_domain(dataset, _SURF, files), preprocessing=(UnitSum(), ZScore()))


def _amazon_reviews(dataset: str) -> Suite:
    files = {domain: f"{domain}_400.mat" for domain in ("books", "dvd", "elec", "kitchen")}
    return Suite(_file_per_domain(dataset, _REVIEWS, files), preprocessing=(ZScore(),))


def _coil20(dataset: str) -> Suite:
    return _pair_in_one_file(dataset, "COIL_1.mat", {"coil1": "src", "coil2": "tar"})


def _usps_mnist(dataset: str) -> Suite:
    return _pair_in_one_file(dataset, "USPS_vs_MNIST.mat", {"usps": "src", "mnist": "tar"})


BENCHMARKS: dict[str, Callable[[str], Suite]] = {
    "office-caltech-surf": _office_caltech_surf,
    "amazon-reviews": _amazon_reviews,
    "coil20": _coil20,
    "usps-mnist": _usps_mnist,
}


def _file_per_domain(dataset: str, base_url: str, files: dict[str, str]) -> dict[str, Domain]:
    arrays = {domain: _read_matlab(dataset, base_url, name) for domain, name in files.items()}
    return {name: Domain(a["fts"], a["labels"], name=name) for name, a in arrays.items()}


def _pair_in_one_file(dataset: str, file: str, suffixes: dict[str, str]) -> Suite:
    arrays = _read_matlab(dataset, _JDA, file)
    domains = {
        name: Domain(arrays[f"X_{suffix}"].T, arrays[f"Y_{suffix}"], name=name)
        for name, suffix in suffixes.items()
    }
    return Suite(domains, preprocessing=(UnitLength(),))


def _read_matlab(dataset: str, base_url: str, name: str) -> dict[str, Any]:
    from scipy.io import loadmat

    return dict(
        loadmat(PublishedFile(base_url, name, _SHA256[name]).fetch(dataset), spmatrix=False)
    )


def bikes() -> Suite:
    arrays = embedded("bikes.npz")
    names = {"columns": arrays["columns"].tolist(), "outputs": ["hires"]}
    domains = {
        year: Domain(
            arrays[f"{year}_X"],
            arrays[f"{year}_y"],
            groups=arrays[f"{year}_day"],
            name=year,
            **names,
        )
        for year in ("2011", "2012")
    }
    return Suite(domains, response="values")


def corn(dataset: str) -> Suite:
    from scipy.io import loadmat

    found = loadmat(_fetch(dataset, *_CORN), simplify_cells=True, spmatrix=False)
    spectra = {name: found[f"{name}spec"]["data"] for name in ("m5", "mp5", "mp6")}
    outputs = ["moisture", "oil", "protein", "starch"]
    return _paired(spectra, found["propvals"]["data"], range(1100, 2500, 2), outputs)


def tablets(dataset: str) -> Suite:
    with optional_import("rdata", f"read {dataset}, which is an R file"):
        import rdata

    path, wavelengths = _fetch(dataset, *_TABLETS), range(600, 1794, 2)
    with warnings.catch_warnings(action="ignore"):  # The file does not name its encoding.
        found = rdata.read_rda(path)["shootout"]

    def whole(suffix: str) -> Array:
        return np.vstack([found[f"{part}.{suffix}"] for part in ("calibrate", "validate", "test")])

    spectra = {f"instrument{number}": whole(number)[:, : len(wavelengths)] for number in "12"}
    return _paired(spectra, whole("Y")[:, 2], wavelengths, ["assay"])


def _paired(spectra: dict[str, Array], y: Array, wavelengths: range, outputs: list[str]) -> Suite:
    """Row i of every domain is one sample."""
    columns, samples = [str(nanometres) for nanometres in wavelengths], np.arange(len(y))
    domains = {
        name: Domain(X, y, columns=columns, outputs=outputs, samples=samples, name=name)
        for name, X in spectra.items()
    }
    return Suite(domains, response="values")


def _fetch(dataset: str, repository: str, commit: str, name: str, sha256: str) -> Path:
    """The field benchmark reads the same files, so its copies serve too."""
    file = PublishedFile(f"{GITHUB}/{repository}/{commit}/data/", name, sha256)
    return file.fetch(dataset, f"field/raw/{repository}/data")


def logvar(windows: Array) -> Array:
    """Log variance of each channel, from windows × channels × samples."""
    features: Array = np.log(windows.var(axis=2) + 0.001)
    return features


def hudgins(windows: Array) -> Array:
    """Mean absolute value, zero crossings, slope sign changes and waveform length."""
    slopes = np.diff(windows, axis=2)
    return np.hstack(
        [
            np.abs(windows).mean(axis=2),
            (windows[..., 1:] * windows[..., :-1] < 0).sum(axis=2),
            (slopes[..., 1:] * slopes[..., :-1] <= 0).sum(axis=2),
            np.abs(slopes).sum(axis=2),
        ]
    )


def read_subjects(dataset: str, feature_set: str, wanted: Sequence[int]) -> Suite:
    found = _subject_folders(dataset)
    if missing := sorted(set(wanted) - set(found)):
        raise InputError(f"{dataset}: no subject {missing[0]}. Found: {sorted(found)}.")
    domains, tasks = {}, []
    for number in sorted(set(wanted or found)):
        before, after = f"subject{number}-before", f"subject{number}-after"
        domains[before] = _read_sessions(found[number], "training", feature_set, before)
        domains[after] = _read_sessions(found[number], "trial_*", feature_set, after)
        tasks.append((before, after))
    return Suite(domains, tasks)


def _subject_folders(dataset: str) -> dict[int, Path]:
    places = folders(dataset)
    for place in places:
        paths = place.glob("ElectrodeShift/subject*")
        if found := {int(m[1]): p for p in paths if (m := re.fullmatch(r"subject(\d+)", p.name))}:
            return found
    raise Unavailable(
        f"{dataset}: no recordings were found. Run `git clone {_EMG_REPOSITORY}`, check out "
        f"{_EMG_COMMIT}, and move its ElectrodeShift folder into {places[-1]}, or into "
        f"$TLKIT_DATA/{dataset}/."
    )


def _read_sessions(subject: Path, sessions: str, feature_set: str, name: str) -> Domain:
    features, names = {"logvar": (logvar, "logvar"), "hudgins": (hudgins, "mav zc ssc wl")}[
        feature_set
    ]
    columns = [
        f"{feature}_{channel + 1}" for feature in names.split() for channel in range(CHANNELS)
    ]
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
