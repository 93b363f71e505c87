"""Two embedded datasets, the standard benchmarks, and the field benchmark."""

from typing import Literal

import attrs

import tlkit
from tlkit_datasets import field
from tlkit_datasets.catalogue import CATALOGUE


class _Standard(tlkit.Dataset):
    """Its reader in `standard` has its name, and takes its parameters."""

    def load(self) -> tlkit.Suite:
        from tlkit_datasets import standard

        suite: tlkit.Suite = getattr(standard, self.name.replace("-", "_"))(**self.settings())
        return suite


@attrs.frozen(kw_only=True)
class _Benchmark(_Standard):
    preprocess: bool = tlkit.param(True, "Apply the benchmark's standard preprocessing.")


class Digits(_Standard):
    """Handwritten digits from two collections at 8×8 pixels. Embedded.

    Domains: optical (1,797 rows) and mfeat (2,000 rows, averaged down from 16×15). Both are from
    the UCI Machine Learning Repository, under CC BY 4.0.
    """

    name = "digits"
    papers = CATALOGUE[name].papers


class OfficeCaltechSurf(_Benchmark):
    """Ten kinds of object in four photo collections, as 800 SURF features.

    Domains: caltech, amazon, webcam, dslr. Each row is divided by its sum, then each domain is
    z-scored.
    """

    name = "office-caltech-surf"
    papers = CATALOGUE[name].papers


class Coil20(_Benchmark):
    """Twenty objects seen from two ranges of angles, as 1,024 pixels.

    Domains: coil1, coil2. Rows are scaled to unit length.
    """

    name = "coil20"
    papers = CATALOGUE[name].papers


class UspsMnist(_Benchmark):
    """Handwritten digits from USPS and MNIST, as 256 pixels.

    Domains: usps, mnist. Rows are scaled to unit length.
    """

    name = "usps-mnist"
    papers = CATALOGUE[name].papers


class AmazonReviews(_Benchmark):
    """Positive and negative reviews of four kinds of product, as 400 word features.

    Domains: books, dvd, elec, kitchen. Each domain is z-scored.
    """

    name = "amazon-reviews"
    papers = CATALOGUE[name].papers


@attrs.frozen(kw_only=True)
class EmgShift(_Standard):
    """Five hand gestures in 8-channel EMG, before and after the electrodes moved.

    Each subject N gives one task, subjectN-before to subjectN-after. Windows of 40 samples overlap
    by half, so each repetition of the gestures is a group that no split divides.
    """

    name = "emg-shift"
    papers = CATALOGUE[name].papers

    features: Literal["hudgins", "logvar"] = tlkit.param(
        "hudgins", "Four time-domain features per channel, or each channel's log variance."
    )
    subjects: tuple[int, ...] = tlkit.param((), "Subjects to read; by default all that are found.")


class Bikes(_Standard):
    """Bicycles hired in each hour in Washington, from the time and the weather. Values; embedded.

    Domains: 2011 and 2012, when demand was two thirds higher. Each has every fifth day, and a day
    is a group that no split divides. From the UCI Machine Learning Repository, under CC BY 4.0.
    """

    name = "bikes"
    papers = CATALOGUE[name].papers


class Corn(_Standard):
    """Moisture, oil, protein and starch of 80 samples of corn, from near-infrared spectra. Values.

    Domains: the spectrometers m5, mp5 and mp6, each of which measured every sample at 700
    wavelengths. Cargill made the measurements.
    """

    name = "corn"
    papers = CATALOGUE[name].papers


class Tablets(_Standard):
    """The active ingredient of 655 tablets, in mg, from near-infrared spectra. Values.

    Domains: instrument1 and instrument2, each of which measured every tablet. The 597 wavelengths
    up to 1,792 nm are kept, and the noise beyond is not. Reading it needs the extra `r`.
    """

    name = "tablets"
    papers = CATALOGUE[name].papers


@tlkit.hookimpl
def tlkit_datasets() -> list[type[tlkit.Dataset]]:
    of_classes = Digits, OfficeCaltechSurf, Coil20, UspsMnist, AmazonReviews, EmgShift
    return [*of_classes, Bikes, Corn, Tablets, *field.TIERS, *field.COLLECTIONS]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"dataset:default": [Digits], "dataset:values": [Bikes]}
