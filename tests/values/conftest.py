import numpy as np
import pytest


class Lab:
    """Samples with two contents, and what an old and a new spectrometer make of them."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def samples(self, count):
        return self.rng.normal(1, 0.2, (count, 5))

    def old(self, samples, channels=80, shift=0.0, breadth=0.05):
        at = np.linspace(0, 1, channels) + shift
        peaks = np.exp(-(((at - np.linspace(0.15, 0.85, 5)[:, None]) / breadth) ** 2) / 2)
        scatter = self.rng.normal(0, 0.1, (len(samples), 1))
        return samples @ peaks + scatter / 4 + self.rng.normal(0, 0.002, (len(samples), channels))

    def new(self, samples, channels=80):
        at = np.linspace(0, 1, channels)
        return self.old(samples, channels, 0.015, 0.053) * (1.3 - 0.4 * at) + 0.3 * np.sin(9 * at)

    def problem(self, pairs=10, channels=80):
        """The source, the pairs, and the target's rows and values."""
        source, standards, test = map(self.samples, (60, pairs, 200))
        twins = self.old(standards), self.new(standards, channels)
        return (self.old(source), source[:, 1:3]), twins, self.new(test, channels), test[:, 1:3]


@pytest.fixture
def lab():
    return Lab()
