import attrs
import numpy as np
import tlkit
from attrs.validators import ge, le


@attrs.frozen(eq=False)
class NearestMean:
    centre: tlkit.Array
    scale: tlkit.Array
    means: tlkit.Array

    def predict(self, X: tlkit.Array) -> tlkit.Codes:
        rows = (X - self.centre) / self.scale
        return tlkit.numerics.squared_distances(rows, self.means).argmin(axis=1)


@attrs.frozen(kw_only=True)
class Rescale(tlkit.Solver):
    """Standardise each domain, then take the nearest class mean.

    It takes both domains to have the same class shares.
    """

    name = "rescale"

    floor: float = tlkit.param(
        0.5, "Share of each variance that is pooled.", ge(0.01), le(1), search=(0.1, 0.5, 1.0)
    )

    def fit(self, task: tlkit.Task, rng: tlkit.Rng) -> NearestMean:
        source, y, target = task.source.X, task.source.y, task.target.X
        pooled = (source.var(axis=0) + target.var(axis=0)) / 2

        def scale(X: tlkit.Array) -> tlkit.Array:
            variance = (1 - self.floor) * X.var(axis=0) + self.floor * pooled
            return np.sqrt(np.where(variance > 0, variance, 1))

        rows = (source - source.mean(axis=0)) / scale(source)
        means = np.array([rows[y == code].mean(axis=0) for code in range(task.n_classes)])
        return NearestMean(target.mean(axis=0), scale(target), means)


@tlkit.hookimpl
def tlkit_solvers() -> list[type[tlkit.Solver]]:
    return [Rescale]
