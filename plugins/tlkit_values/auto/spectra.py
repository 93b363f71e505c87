"""The source models for spectra: ridge after each of the usual pretreatments."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tlkit import Task
from tlkit.parts import Affine, Scaler, Sphere
from tlkit_values.auto.features import Representation
from tlkit_values.auto.members import Member, SourceModel, bayesian_ridge
from tlkit_values.filters import savitzky_golay, smoothed

_CHANNELS = 160  # Spectra are filtered at about so many places.
# The filters' widths, as shares of the spectrum. A derivative needs more smoothing.
_SMOOTHING = {"spectra": 0.003, "first derivatives": 0.006, "second derivatives": 0.009}
# Spectra are taken to vary within the target by a tenth of the shift of their mean.
_ridge = partial(bayesian_ridge, shift_penalty=0.1**2)


def models_of_spectra(task: Task) -> list[SourceModel]:
    """Ridge on each pretreatment, and on overlapping bands of it."""
    models = []
    for name, features in _pretreatments(task):
        whole = _ridge(f"ridge on whole {name}", features)
        bands = [_ridge(name, features, band) for band in _bands(features.width)]
        by_output = zip(zip(*bands, strict=True), whole, strict=True)
        banded = [Member.mean_of(b, like, f"ridge on bands of {name}") for b, like in by_output]
        models += [whole, banded]
    return models


def _pretreatments(task: Task) -> Iterator[tuple[str, Representation]]:
    """Savitzky–Golay filters, alone and normalised as by SNV."""
    width = task.source.X.shape[1]
    centres = np.arange(0, width, max(width // _CHANNELS, 1), dtype=float)
    for order, (name, share) in enumerate(_SMOOTHING.items()):
        matrix = savitzky_golay(width, centres, max(width * share, 1.0))[order].matrix(width)
        centred = Affine.linear(matrix - matrix.mean(axis=1, keepdims=True))
        for prefix, steps in ("", [Affine.linear(matrix)]), ("normalised ", [centred, Sphere()]):
            features = Representation.of(task, *steps)
            yield prefix + name, features.then(_scaler_by_agreement(features.task))


def _scaler_by_agreement(task: Task) -> Scaler:
    """Scales down the regions where the domains differ most. The total variance becomes 1."""
    centre, spread = Scaler.moments(task.source.X)
    squares = (task.target.X.mean(axis=0) - centre) ** 2
    if task.pairs is not None:
        squares = np.mean((task.pairs.target - task.pairs.source) ** 2, axis=0)
    squares = smoothed(squares, 1 / 30)
    scale = np.sqrt(squares + np.median(squares) + 1e-6 * np.mean(spread**2) + 1e-300)
    return Scaler(centre, scale * (np.linalg.norm(spread / scale) or 1.0))


def _bands(width: int) -> list[slice]:
    """Thirds and sevenths of the channels, each overlapping half of the next."""
    return [
        slice(start, start + width // count)
        for count in (3, 7)
        for start in np.linspace(0, width - width // count, 2 * count - 1).astype(int)
    ]
