"""What can be measured of a shift without target labels, on a sample of each domain."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt import evidence_chance as chance
from tlkit.adapt.moments import covariance, matrix_power
from tlkit.adapt.scaling import Spreads
from tlkit.core.arrays import Array, Codes, Rng, dense
from tlkit.numerics import (
    Discrepancy,
    as_single,
    class_means,
    factor_inverse,
    fit_temperature,
    kernel_factor,
    nearest,
    nearest_mixture,
    normalise_logs,
    one_hot,
    principal_axes,
    sample_by_class,
    share_change,
    sketched_axes,
    squared_distances,
    typical_length,
    unit_gaussian,
)

_ROWS, _AXES, _CLIP, _RIDGE = 600, 48, 5.0, 0.3


@attrs.frozen(eq=False)
class Signs:
    p_value: float
    unexplained: float
    mixture_shares: Array
    predicted_shares: Array
    separability: float
    more: dict[str, Any]

    @classmethod
    def measure(
        cls,
        source: Array,
        y: Codes,
        target: Array,
        rng: Rng,
        groups: tuple[NDArray[Any] | None, NDArray[Any] | None] = (None, None),
    ) -> Self:
        ours, theirs = sample_by_class(y, _ROWS, rng), rng.permutation(target.shape[0])[:_ROWS]
        p = np.bincount(y) / len(y)
        S, X, ys = dense(source[ours]), dense(target[theirs]), y[ours]
        c, o = len(p), {}
        sp = Spreads.measure(S, X)
        (a, b), sh = sp.separate(), sp.shared()
        Z0, U0 = sh.clipped(S, _CLIP), sh.clipped(X, _CLIP)
        A = sh.clipped(a.centre + b(X) * np.where(sp.pooled > 0, a.scale, 0), _CLIP)
        nu = (np.diff(np.sort(S, 0), axis=0) > 0).sum(0) + 1
        o["disc"] = np.sum((nu > 1) & (nu <= 3)) / max(np.sum(nu > 1), 1)
        o["even"] = np.exp(-(p * np.log(p)).sum()) / c
        o["ld"], o["ln"] = np.log(max(np.sum(nu > 1), 1)), np.log(len(y))
        m = Z0.mean(0)
        Z, U, A = Z0 - m, U0 - m, A - m
        if Z.shape[1] > _AXES:
            ax = sketched_axes(np.r_[Z, U], _AXES, rng)[0]
            Z, U, A = Z @ ax, U @ ax, A @ ax
        length = typical_length(Z)
        Z, U, A = Z / length, U / length, A / length
        kept = [None if g is None else g[k] for g, k in zip(groups, (ours, theirs), strict=True)]
        p_value = chance.p_value(
            chance.Sample(Z0, Z, len(y), kept[0]), chance.Sample(U0, U, target.shape[0], kept[1])
        )
        for nm, W in ("U", U), ("A", A):
            d = Discrepancy.measure(Z, ys, W)
            o["tot" + nm], o["left" + nm], o["noise" + nm] = d.total, d.left, d.noise
            o["dsh" + nm], o["mmd" + nm] = share_change(d.shares, p), d.shares
        Y, inverse = one_hot(ys, c) - p, factor_inverse(kernel_factor(Z, _RIDGE))
        al = inverse @ Y
        loo = Y - al / np.diag(inverse)[:, None]
        Tm = fit_temperature(loo + p, ys)
        o["r2"] = 1 - ((Y - loo) ** 2).sum() / max((Y**2).sum(), 1e-9)
        for nm, W in ("S", Z), ("U", U), ("A", A):
            sc = loo if nm == "S" else unit_gaussian(as_single(W), as_single(Z)) @ al
            P = normalise_logs((sc + p) / Tm)[0]
            o["k" + nm], o["cc" + nm], o["P" + nm] = P.max(1).mean(), P.mean(0), P
        M = class_means(Z, one_hot(ys, c))
        Wh = matrix_power(covariance(Z - M[ys], 0.1), -0.5)
        Mw, dl = M @ Wh, U.mean(0) @ Wh
        o["off"] = np.mean((dl - nearest_mixture(Mw, dl, p, 0) @ Mw) ** 2) ** 0.5
        B = principal_axes(Mw - p @ Mw, max(c - 1, 1))[0]
        o["inmove"] = np.mean((dl @ B) ** 2) ** 0.5
        o["gap"] = np.sqrt(p @ ((Mw @ B) ** 2).mean(1))
        for nm, W in ("S", Z), ("U", U), ("A", A):
            o["g" + nm] = np.log(squared_distances(W @ Wh, Mw).min(1) + 1e-3).mean() / 2
            D = squared_distances(W @ Wh @ B, Mw @ B)
            o["d" + nm] = np.log(D.min(1) + B.shape[1] * 0.3).mean() / 2
            o["w" + nm] = np.log((W @ Wh @ B).var(0).sum() + 1e-3) / 2
        e = o["noiseU"]
        unexplained = min((max(o["leftU"], 0) + e) / (max(o["totU"], 0) + e), 1)
        if rng is not None and EXTRA:
            for nm, W in ("S", Z), ("U", U), ("A", A):
                D = squared_distances(as_single(W), as_single(Z))
                if nm == "S":
                    np.fill_diagonal(D, np.inf)
                o["nn" + nm], o["rn" + nm] = (np.log(D.min(i) + 0.01).mean() / 2 for i in (1, 0))
                lab = o["P" + nm].argmax(1)
                o["rough" + nm] = np.mean(lab[nearest(W, W, 6)] != lab[:, None])
        return cls(p_value, unexplained, o["mmdU"], o["ccU"], max(o["r2"], 0), o)


EXTRA = False
