"""Which kind of shift lies between two domains, as weights and without target labels.

`samples` puts a sample of each domain on one scale and tests whether they differ, `signs` measures
how, and `weights` turns that into the one policy that every method follows.
"""

from tlkit.adapt.evidence.signs import Signs
from tlkit.adapt.evidence.weights import LOG_ODDS, Evidence, factors_towards, weigh

__all__ = ["LOG_ODDS", "Evidence", "Signs", "factors_towards", "weigh"]
