"""SPL's classifier, apart from its fitting so that predicting imports little."""

import attrs
import numpy as np

from tlkit import Array, stored
from tlkit.numerics import ScoringModel, normalise_logs, squared_distances


@stored("means-and-clusters")
@attrs.frozen(eq=False)
class MeansAndClusters(ScoringModel):
    """Each class gets the larger of two probabilities: by its source mean, and by its cluster."""

    means: Array
    clusters: Array
    temperature: float = 1.0

    def scores(self, X: Array) -> Array:
        logs = [-np.sqrt(squared_distances(X, points)) for points in (self.means, self.clusters)]
        by_mean, by_cluster = (log - normalise_logs(log)[1][:, None] for log in logs)
        larger: Array = np.maximum(by_mean, by_cluster)
        return larger / self.temperature
