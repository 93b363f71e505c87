"""The dataset `my-dataset`."""

import attrs
import numpy as np
import tlkit


@attrs.frozen(kw_only=True)
class MyDatasetDataset(tlkit.Dataset):
    """Three Gaussian classes, before and after a drift."""

    name = "my-dataset"

    drift: float = tlkit.param(2.0, "How far the second domain has moved.")

    def load(self) -> tlkit.Suite:
        rng = np.random.default_rng(0)
        y = np.arange(300) % 3
        domains = {}
        for name, offset in {"before": 0.0, "after": self.drift}.items():
            X = 4 * np.eye(3, 5)[y] + rng.normal(size=(300, 5))
            X[:, 0] += offset
            domains[name] = tlkit.Domain(X, y, name=name)
        return tlkit.Suite(domains, tasks=[("before", "after")])


@tlkit.hookimpl
def tlkit_datasets() -> list[type[tlkit.Dataset]]:
    return [MyDatasetDataset]
