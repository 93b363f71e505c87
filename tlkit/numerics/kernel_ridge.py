"""Moved to kernels.py."""

from tlkit.numerics.kernels import as_single as as_single
from tlkit.numerics.kernels import unit_gaussian as unit_gaussian
