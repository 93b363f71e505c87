"""The electrode-shift recordings, cut into windows and turned into features."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tlkit import Array, Domain, InputError, Suite, Unavailable
from tlkit_datasets.files import folders

WINDOW, STEP, CHANNELS = 40, 20, 8
# In the order of the class numbers in the file names, as the recordings' metadata gives them.
GESTURES = ("Hand_Close", "Hand_Open", "No_Motion", "Wrist_Extension", "Wrist_Flexion")
_REPOSITORY = "https://github.com/LibEMG/CIILData"
_COMMIT = "b7230dd253b3cd2c2603f5fdeb0c3711551ba19f"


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
    features = {"logvar": logvar, "hudgins": hudgins}[feature_set]
    domains, tasks = {}, []
    for number in sorted(set(wanted or found)):
        before, after = f"subject{number}-before", f"subject{number}-after"
        domains[before] = _read_domain(found[number], "training", features, before)
        domains[after] = _read_domain(found[number], "trial_*", features, after)
        tasks.append((before, after))
    return Suite(domains, tasks)


def _subject_folders(dataset: str) -> dict[int, Path]:
    places = folders(dataset)
    for place in places:
        paths = place.glob("ElectrodeShift/subject*")
        if found := {int(m[1]): p for p in paths if (m := re.fullmatch(r"subject(\d+)", p.name))}:
            return found
    raise Unavailable(
        f"{dataset}: no recordings were found. Run `git clone {_REPOSITORY}`, check out {_COMMIT}, "
        f"and move its ElectrodeShift folder into {places[-1]}, or into $TLKIT_DATA/{dataset}/."
    )


def _read_domain(
    subject: Path, sessions: str, features: Callable[[Array], Array], name: str
) -> Domain:
    blocks, labels, groups = [], [], []
    for path in sorted(subject.glob(f"{sessions}/R_*_C_[0-4].csv")):
        _, repetition, _, gesture = path.stem.split("_")
        blocks.append(features(_windows(path)))
        labels += [GESTURES[int(gesture)]] * len(blocks[-1])
        groups += [f"{path.parent.name}/{repetition}"] * len(blocks[-1])
    if not blocks:
        raise InputError(f"{subject / sessions}: no recordings named R_<n>_C_<n>.csv.")
    return Domain(np.vstack(blocks), np.array(labels), groups=np.array(groups), name=name)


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
