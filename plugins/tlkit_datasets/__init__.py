"""Two embedded datasets, the standard benchmarks, and the field benchmark."""

from __future__ import annotations

from typing import Literal

import attrs

import tlkit
from tlkit_datasets import field

_LONG = tlkit.Paper(
    authors="Mingsheng Long and Jianmin Wang and Guiguang Ding and Jiaguang Sun and Philip S. Yu",
    title="Transfer feature learning with joint distribution adaptation",
    venue="ICCV",
    year=2013,
)


@attrs.frozen(kw_only=True)
class Digits(tlkit.Dataset):
    """Handwritten digits from two collections at 8×8 pixels. Embedded.

    Domains: optical (1,797 rows) and mfeat (2,000 rows, averaged down from 16×15). Both are from
    the UCI Machine Learning Repository, under CC BY 4.0.
    """

    name = "digits"
    papers = (
        tlkit.Paper(
            authors="Ethem Alpaydin and Cenk Kaynak",
            title="Optical Recognition of Handwritten Digits",
            year=1998,
        ),
        tlkit.Paper(authors="R. P. W. Duin", title="Multiple Features", year=1998),
    )

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import digits

        return digits()


@attrs.frozen(kw_only=True)
class _Benchmark(tlkit.Dataset):
    preprocess: bool = tlkit.param(True, "Apply the benchmark's standard preprocessing.")

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import BENCHMARKS

        suite = BENCHMARKS[self.name](self.name)
        return suite if self.preprocess else attrs.evolve(suite, preprocessing=())


@attrs.frozen(kw_only=True)
class OfficeCaltechSurf(_Benchmark):
    """Ten kinds of object in four photo collections, as 800 SURF features.

    Domains: caltech, amazon, webcam, dslr. Each row is divided by its sum, then each domain is
    z-scored.
    """

    name = "office-caltech-surf"
    papers = (
        tlkit.Paper(
            authors="Boqing Gong and Yuan Shi and Fei Sha and Kristen Grauman",
            title="Geodesic flow kernel for unsupervised domain adaptation",
            venue="CVPR",
            year=2012,
        ),
        tlkit.Paper(
            authors="Kate Saenko and Brian Kulis and Mario Fritz and Trevor Darrell",
            title="Adapting visual category models to new domains",
            venue="ECCV",
            year=2010,
        ),
        tlkit.Paper(
            authors="Gregory Griffin and Alex Holub and Pietro Perona",
            title="Caltech-256 object category dataset",
            year=2007,
        ),
    )


@attrs.frozen(kw_only=True)
class Coil20(_Benchmark):
    """Twenty objects seen from two ranges of angles, as 1,024 pixels.

    Domains: coil1, coil2. Rows are scaled to unit length.
    """

    name = "coil20"
    papers = (
        tlkit.Paper(
            authors="Sameer A. Nene and Shree K. Nayar and Hiroshi Murase",
            title="Columbia Object Image Library (COIL-20)",
            year=1996,
        ),
        _LONG,
    )


@attrs.frozen(kw_only=True)
class UspsMnist(_Benchmark):
    """Handwritten digits from USPS and MNIST, as 256 pixels.

    Domains: usps, mnist. Rows are scaled to unit length.
    """

    name = "usps-mnist"
    papers = (
        tlkit.Paper(
            authors="Jonathan J. Hull",
            title="A database for handwritten text recognition research",
            venue="IEEE Transactions on Pattern Analysis and Machine Intelligence",
            year=1994,
        ),
        tlkit.Paper(
            authors="Yann LeCun and Léon Bottou and Yoshua Bengio and Patrick Haffner",
            title="Gradient-based learning applied to document recognition",
            venue="Proceedings of the IEEE",
            year=1998,
        ),
        _LONG,
    )


@attrs.frozen(kw_only=True)
class AmazonReviews(_Benchmark):
    """Positive and negative reviews of four kinds of product, as 400 word features.

    Domains: books, dvd, elec, kitchen. Each domain is z-scored.
    """

    name = "amazon-reviews"
    papers = (
        tlkit.Paper(
            authors="John Blitzer and Mark Dredze and Fernando Pereira",
            title="Biographies, Bollywood, boom-boxes and blenders: domain adaptation for "
            "sentiment classification",
            venue="ACL",
            year=2007,
        ),
    )


@attrs.frozen(kw_only=True)
class EmgShift(tlkit.Dataset):
    """Five hand gestures in 8-channel EMG, before and after the electrodes moved.

    Each subject N gives one task, subjectN-before to subjectN-after. Windows of 40 samples overlap
    by half, so each repetition of the gestures is a group that no split divides.
    """

    name = "emg-shift"
    papers = (
        tlkit.Paper(
            authors="Evan Campbell and Ethan Eddy and Scott Bateman and Ulysse Côté-Allard and "
            "Erik Scheme",
            title="Context-informed incremental learning improves both the performance and "
            "resilience of myoelectric control",
            venue="Journal of NeuroEngineering and Rehabilitation",
            year=2024,
            doi="10.1186/s12984-024-01355-4",
        ),
    )

    features: Literal["hudgins", "logvar"] = tlkit.param(
        "hudgins", "Four time-domain features per channel, or each channel's log variance."
    )
    subjects: tuple[int, ...] = tlkit.param((), "Subjects to read; by default all that are found.")

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import read_subjects

        return read_subjects(self.name, self.features, self.subjects)


@attrs.frozen(kw_only=True)
class Bikes(tlkit.Dataset):
    """Bicycles hired in each hour in Washington, from the time and the weather. Values; embedded.

    Domains: 2011 and 2012, when demand was two thirds higher. Each has every fifth day, and a day
    is a group that no split divides. From the UCI Machine Learning Repository, under CC BY 4.0.
    """

    name = "bikes"
    papers = (
        tlkit.Paper(
            authors="Hadi Fanaee-T and Joao Gama",
            title="Event labeling combining ensemble detectors and background knowledge",
            venue="Progress in Artificial Intelligence",
            year=2013,
            doi="10.1007/s13748-013-0040-3",
        ),
    )

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import bikes

        return bikes()


@attrs.frozen(kw_only=True)
class Corn(tlkit.Dataset):
    """Moisture, oil, protein and starch of 80 samples of corn, from near-infrared spectra. Values.

    Domains: the spectrometers m5, mp5 and mp6, each of which measured every sample at 700
    wavelengths. Cargill made the measurements.
    """

    name = "corn"
    papers = (
        tlkit.Paper(
            authors="{Eigenvector Research}",
            title="NIR of corn samples for standardization benchmarking",
            year=2005,
            url="https://eigenvector.com/resources/data-sets/",
        ),
    )

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import corn

        return corn(self.name)


@attrs.frozen(kw_only=True)
class Tablets(tlkit.Dataset):
    """The active ingredient of 655 tablets, in mg, from near-infrared spectra. Values.

    Domains: instrument1 and instrument2, each of which measured every tablet. The 597 wavelengths
    up to 1,792 nm are kept, and the noise beyond is not. Reading it needs the extra `r`.
    """

    name = "tablets"
    papers = (
        tlkit.Paper(
            authors="{International Diffuse Reflectance Conference}",
            title="NIR spectra of pharmaceutical tablets from the shoot-out",
            year=2002,
            url="https://eigenvector.com/resources/data-sets/",
        ),
    )

    def load(self) -> tlkit.Suite:
        from tlkit_datasets.standard import tablets

        return tablets(self.name)


@tlkit.hookimpl
def tlkit_datasets() -> list[type[tlkit.Dataset]]:
    of_classes = Digits, OfficeCaltechSurf, Coil20, UspsMnist, AmazonReviews, EmgShift
    return [*of_classes, Bikes, Corn, Tablets, *field.TIERS, *field.COLLECTIONS]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {"dataset:default": [Digits], "dataset:values": [Bikes]}
