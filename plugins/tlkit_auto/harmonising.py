"""Giving each of the target's columns the source's mean and spread."""

import numpy as np

from tlkit import Array
from tlkit.adapt.scaling import Spreads
from tlkit.parts import Scaler

_MOST_LEVELS, _ROWS = 3, 1000


def harmoniser(source: Array, target: Array) -> Scaler:
    """The map of target rows. A column of two or three values cannot have drifted, and stays."""
    ours, theirs = Spreads.measure(source, target).separate()
    sample = np.sort(np.vstack([X[:: len(X) // _ROWS + 1] for X in (source, target)]), axis=0)
    drifts = np.count_nonzero(np.diff(sample, axis=0), axis=0) >= _MOST_LEVELS
    drifts &= np.isfinite(ours.scale)
    scale = np.divide(theirs.scale, ours.scale, out=np.ones(len(drifts)), where=drifts)
    return Scaler(np.where(drifts, theirs.centre - scale * ours.centre, 0), scale)


def partly(scaler: Scaler, part: float) -> Scaler:
    """The map that moves rows this `part` of the way."""
    gain = 1 - part + part / scaler.scale
    return Scaler(part * scaler.centre / scaler.scale / gain, 1 / gain)


def inverse(scaler: Scaler) -> Scaler:
    return Scaler(-scaler.centre / scaler.scale, 1 / scaler.scale)


def identity(rows: Array) -> Scaler:
    return Scaler(np.zeros(rows.shape[1]), np.ones(rows.shape[1]))
