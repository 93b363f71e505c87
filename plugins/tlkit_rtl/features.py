"""The feature map in front of W: align the domains, weigh the columns, and reduce by PCA.

Columns are standardised and clipped, so that units and stray values stop mattering. One is weighed
down if its spread differs between the domains, or if it neither parts the classes nor correlates
with others. Rows then move onto a sphere. PCA keeps step 1 of ADMM cheap, and a constant feature
gives the regression an intercept.
"""

import numpy as np

from tlkit import Array, Codes, Rng
from tlkit.adapt.scaling import CLIP, Domains, Spreads
from tlkit.numerics import informativeness, principal_axes, sketched_axes, typical_length
from tlkit.parts import Affine, Chain, Clip, Scaler, Sphere

_CLIP = CLIP - 0.5  # Squared loss heeds long tails more than a classifier does.
_VARIANCE_FLOOR = 0.1  # So that a column that clipping has shrunk is not blown up again.
_LEAST_WEIGHT = 0.8  # A column may tell the classes apart only together with others.
_SAMPLE = 5000  # Rows of each domain that the map is fitted on.
_EXACT_UP_TO = 1024  # Rows or columns. A sketch is quicker, but blurs a flat spectrum.
_CORRELATED_ROWS, _PARTNERS = 4000, 400  # The most rows and columns that correlations are from.
_AGREEMENT_POWER = 6  # A column whose spread doubles keeps a quarter of its weight.


def fit_features(
    raw: Domains, y: Codes, shares: Array, dimensions: int, rng: Rng
) -> tuple[Domains, Array, Array]:
    """The domains; columns × features of slopes; and each column's signal, which is 0 for noise.

    The target gets the mean and spread that the source would have with these class `shares`.
    """
    sample, y = raw.sample(y, _SAMPLE, rng)
    spreads = Spreads.measure(sample.source, sample.target, (shares / np.bincount(y))[y])
    ours, theirs = spreads.separate()
    rows = np.vstack([ours.clipped(sample.source, _CLIP), theirs.clipped(sample.target, _CLIP)])
    centre, spread = Scaler.moments(rows)
    rows -= centre
    useful = informativeness(rows[: len(y)], y)
    correlated = _correlated(rows, spread, rng)
    # A column whose spread differs much between the domains means something else in each, and
    # clipping has shrunk those that are mostly zero.
    weights = np.maximum(useful, _LEAST_WEIGHT * correlated) * spreads.agreement**_AGREEMENT_POWER
    weights = np.maximum(weights, 1e-9) / np.sqrt(spread**2 + _VARIANCE_FLOOR)
    rows *= weights
    sphere = Sphere(typical_length(rows) / 2)
    rows = sphere(rows)
    middle = rows.mean(axis=0)
    rows -= middle
    exact = min(rows.shape) <= _EXACT_UP_TO
    axes = (principal_axes(rows, dimensions) if exact else sketched_axes(rows, dimensions, rng))[0]
    rows = rows @ axes
    length = typical_length(rows)
    matrix = np.pad(axes / length, [(0, 0), (0, 1)])
    projection = Affine(matrix, np.append(-middle @ axes / length, 1))
    steps = Clip(_CLIP), Scaler(centre, 1 / weights), sphere, projection
    if len(rows) == len(raw.source) + len(raw.target):
        source, target = np.split(np.column_stack([rows / length, np.ones(len(rows))]), [len(y)])
    else:
        source, target = Chain((ours, *steps))(raw.source), Chain((theirs, *steps))(raw.target)
    domains = Domains(source, target, (theirs, *steps), (ours, *steps))
    return domains, weights[:, None] * matrix[:-1], np.maximum(useful, correlated)


def _correlated(rows: Array, spread: Array, rng: Rng) -> Array:
    """For each centred column, from 0 to 1: how clearly it is correlated with others.

    By chance, n·r² summed over k other columns has mean k and variance 2k. An excess of one
    standard deviation counts as nothing, and of four as certain.
    """
    sample = (rows[:: -(-len(rows) // _CORRELATED_ROWS)] / (spread + 1e-9)).astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-9
    partners = rng.permutation(np.flatnonzero(spread))[:_PARTNERS]
    squares = np.square(sample[:, partners].T @ sample)
    squares[np.arange(len(partners)), partners] = 0
    count = max(len(partners), 1)
    excess = (len(sample) * squares.sum(axis=0, dtype=float) - count) / np.sqrt(2 * count)
    clearness: Array = np.clip((excess - 1) / 3, 0, 1)
    return clearness
