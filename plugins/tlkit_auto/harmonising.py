"""Giving each of the target's columns the source's mean and spread."""

from tlkit.parts import Scaler


def partly(scaler: Scaler, part: float) -> Scaler:
    """The map that moves rows this `part` of the way."""
    gain = 1 - part + part / scaler.scale
    return Scaler(part * scaler.centre / scaler.scale / gain, 1 / gain)
