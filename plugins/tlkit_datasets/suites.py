"""Reading the embedded digits and the benchmarks that are published as MATLAB files."""

from collections.abc import Callable
from typing import Any

from tlkit import Domain, Suite
from tlkit.preprocessing import UnitLength, UnitSum, ZScore
from tlkit_datasets.files import GITHUB, PublishedFile, embedded

_SURF = (
    f"{GITHUB}/viggin/domain-adaptation-toolbox/2a991816a0ac39043b526c2b0cbe01bc844d8890/"
    "ToRelease_GFK/data/"
)
_JDA = f"{GITHUB}/AngryCarrot/JDA/12167daf32b01a07b85fdfa3db57a42b3be7eefe/data/"
_REVIEWS = (
    f"{GITHUB}/caokangx/MK-MMCD-MEDA/61bc949ec59a3b030476a04bb1dd647a1990eeca/data/amazon_review/"
)

_SHA256 = {
    "Caltech10_SURF_L10.mat": "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
    "amazon_SURF_L10.mat": "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f",
    "webcam_SURF_L10.mat": "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700",
    "dslr_SURF_L10.mat": "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216",
    "COIL_1.mat": "5001c5bcef8d95217d66a08bdccbcaae2bc8cd3142540ed4ec38ca0796342534",
    "USPS_vs_MNIST.mat": "77d2df99e2aab8a722c8d4ff7c93a92d8b29d409a065f12e972168d1089e2971",
    "books_400.mat": "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a",
    "dvd_400.mat": "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce",
    "elec_400.mat": "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35",
    "kitchen_400.mat": "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5",
}


def digits() -> Suite:
    arrays = embedded("digits.npz")
    return Suite(
        {n: Domain(arrays[f"{n}_X"], arrays[f"{n}_y"], name=n) for n in ("optical", "mfeat")}
    )


def _office_caltech_surf(dataset: str) -> Suite:
    stems = {"caltech": "Caltech10", "amazon": "amazon", "webcam": "webcam", "dslr": "dslr"}
    files = {domain: f"{stem}_SURF_L10.mat" for domain, stem in stems.items()}
    return Suite(_file_per_domain(dataset, _SURF, files), preprocessing=(UnitSum(), ZScore()))


def _amazon_reviews(dataset: str) -> Suite:
    files = {domain: f"{domain}_400.mat" for domain in ("books", "dvd", "elec", "kitchen")}
    return Suite(_file_per_domain(dataset, _REVIEWS, files), preprocessing=(ZScore(),))


def _coil20(dataset: str) -> Suite:
    return _pair_in_one_file(dataset, "COIL_1.mat", {"coil1": "src", "coil2": "tar"})


def _usps_mnist(dataset: str) -> Suite:
    return _pair_in_one_file(dataset, "USPS_vs_MNIST.mat", {"usps": "src", "mnist": "tar"})


BENCHMARKS: dict[str, Callable[[str], Suite]] = {
    "office-caltech-surf": _office_caltech_surf,
    "amazon-reviews": _amazon_reviews,
    "coil20": _coil20,
    "usps-mnist": _usps_mnist,
}


def _file_per_domain(dataset: str, base_url: str, files: dict[str, str]) -> dict[str, Domain]:
    arrays = {domain: _read(dataset, base_url, name) for domain, name in files.items()}
    return {name: Domain(a["fts"], a["labels"], name=name) for name, a in arrays.items()}


def _pair_in_one_file(dataset: str, file: str, suffixes: dict[str, str]) -> Suite:
    arrays = _read(dataset, _JDA, file)
    domains = {
        name: Domain(arrays[f"X_{suffix}"].T, arrays[f"Y_{suffix}"], name=name)
        for name, suffix in suffixes.items()
    }
    return Suite(domains, preprocessing=(UnitLength(),))


def _read(dataset: str, base_url: str, name: str) -> dict[str, Any]:
    from scipy.io import loadmat

    return dict(
        loadmat(PublishedFile(base_url, name, _SHA256[name]).fetch(dataset), spmatrix=False)
    )
