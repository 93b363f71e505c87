"""Collections with classes whose features are computed: from signals, gene counts or text."""

import itertools

import numpy as np
import pandas as pd
import scipy

from .downloads import checked, fetch
from .shaping import Domains, read_csv, read_r, split, with_classes

_BEARING_ROWS, _BEARING_MEAN = 8540, 0.572561
_EEG_BANDS = 1, 4, 8, 13, 20, 30, 45  # Their edges, in hertz.
_EMBEDDER = {
    "repo_id": "Xenova/all-MiniLM-L6-v2",
    "revision": "751bff37182d3f1213fa05d7196b954e230abad9",
}
_EMBEDDER_FILES = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}


def _windows(signal: np.ndarray, size: int) -> np.ndarray:
    return signal[: len(signal) // size * size].reshape(-1, size, *signal.shape[1:])


def vibration_features(signal: np.ndarray) -> np.ndarray:
    """For each 1,024 samples: the log power in 32 bands, the spread, kurtosis, skew and crest."""
    windows = _windows(signal, 1024)
    windows = windows - windows.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(windows * np.hanning(1024))[:, 1:]) ** 2
    spread = windows.std(axis=1)
    return np.c_[
        np.log(power.reshape(-1, 32, 16).mean(axis=2)),
        spread,
        scipy.stats.kurtosis(windows, axis=1),
        scipy.stats.skew(windows, axis=1),
        np.abs(windows).max(axis=1) / spread,
    ]


def bearings_cwru() -> Domains:
    """Nine faults, heard at either end of the motor under four loads."""
    faults = [f.format(size) for f in ("B{}", "IR{}", "OR{}@6") for size in ("007", "014", "021")]

    def heard(fault: str, load: int, sensor: str) -> np.ndarray:
        found = scipy.io.loadmat(fetch("XiongMeijing/CWRU-1", f"Data/12k_DE/{fault}_{load}.mat"))
        signal = next(found[name] for name in found if name.endswith(f"{sensor}_time"))
        return vibration_features(signal.ravel())

    tables = {}
    for (end, sensor), load in itertools.product([("drive", "DE"), ("fan", "FE")], range(4)):
        parts = [heard(fault, load, sensor) for fault in faults]
        tables[f"{end}-{load}hp"] = np.vstack(parts), np.repeat(faults, list(map(len, parts)))
    domains = with_classes(tables)
    rows = np.vstack([arrays["X"] for arrays in domains.values()])
    if len(rows) != _BEARING_ROWS or not np.isclose(rows.mean(dtype=float), _BEARING_MEAN):
        raise ValueError("The bearing recordings are not the ones that the benchmark pins.")
    return domains


def eeg_people() -> Domains:
    """The log power in six bands at four electrodes, for each second. A group is one recording."""
    X, about = [], []
    for person, state, take in itertools.product(
        "abcd", ("concentrating", "neutral", "relaxed"), "12"
    ):
        name = f"dataset/original_data/subject{person}-{state}-{take}.csv"
        table = read_csv("jordan-bird/eeg-feature-generation", name)
        seconds = _windows(table[["TP9", "AF7", "AF8", "TP10"]].to_numpy(), 256)
        hertz, power = scipy.signal.welch(seconds, fs=256, nperseg=128, axis=1)
        bands = [(low <= hertz) & (hertz < high) for low, high in itertools.pairwise(_EEG_BANDS)]
        X.append(np.log(np.hstack([power[:, band].mean(axis=1) for band in bands]) + 1e-9))
        about += [(state, f"person-{person}", state + take)] * len(seconds)
    return split(np.vstack(X), *np.array(about).T)


def pancreas_cells() -> Domains:
    """The 500 most variable genes, and the cell types that both studies have."""
    saved = read_r("SydneyBioX/scClassify", "data/scClassify_example.rda")

    def study(name: str) -> tuple[pd.DataFrame, np.ndarray]:
        m = saved[f"exprsMat_{name}_subset"]
        cells = scipy.sparse.csc_array((m.x, m.i, m.p), shape=tuple(m.Dim)).T.toarray()
        genes = [str(gene) for gene in m.Dimnames[0]]
        return pd.DataFrame(cells, columns=genes), np.asarray(saved[f"{name}_cellTypes"], str)

    studies = {"study-w": study("wang"), "study-x": study("xin")}
    (first, first_types), (second, second_types) = studies.values()
    genes = first.columns.intersection(second.columns)
    genes = (first[genes].var() + second[genes].var()).nlargest(500).index
    shared = np.intersect1d(first_types, second_types)
    return with_classes(
        {n: (X.loc[(kept := np.isin(y, shared)), genes], y[kept]) for n, (X, y) in studies.items()}
    )


def sentences() -> Domains:
    """Reviews as all-MiniLM-L6-v2 embeddings: the mean over tokens, at unit length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    vocabulary, network = (
        str(checked(hf_hub_download(filename=name, **_EMBEDDER), sha256))
        for name, sha256 in _EMBEDDER_FILES.items()
    )
    tokenizer, session = Tokenizer.from_file(vocabulary), onnxruntime.InferenceSession(network)
    tokenizer.enable_truncation(96)
    tokenizer.enable_padding()

    def embedded(texts: list[str]) -> np.ndarray:
        batch = tokenizer.encode_batch(texts)
        ids, mask = np.array([t.ids for t in batch]), np.array([t.attention_mask for t in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = np.sum(session.run(None, inputs)[0] * mask[..., None], axis=1)
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float16)

    domains = {}
    for name, site in {"phones": "amazon_cells", "films": "imdb", "restaurants": "yelp"}.items():
        file = fetch("KalyaniViswanadha/Sentiment-Analysis", f"{site}_labelled.txt")
        lines = file.read_bytes().decode(errors="replace").split("\n")
        reviews = [line.strip().rsplit("\t", 1) for line in lines if "\t" in line]
        reviews.sort(key=lambda review: len(review[0]))  # Batches then need little padding.
        texts, ratings = map(list, zip(*reviews, strict=True))
        X = np.vstack([embedded(texts[at : at + 32]) for at in range(0, len(texts), 32)])
        domains[name] = X, np.where(np.array(ratings) == "1", "positive", "negative")
    return with_classes(domains)


RECIPES = bearings_cwru, eeg_people, pancreas_cells, sentences
