"""Development collections with classes, whose features come from signals, counts or text."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from tlkit import Array
from tlkit_datasets.field.recipes.shaping import (
    Domains,
    Files,
    Rows,
    Table,
    bands,
    numbered,
    split,
)

_EEG_BANDS = 1, 4, 8, 13, 20, 30, 45  # Their edges, in hertz.
_EMBEDDER = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_MOST_TOKENS = 96
_BEATS = {"N": (1, 2, 3, 11, 34), "S": (4, 7, 8, 9), "V": (5, 10), "F": (6,)}  # MIT's codes.


def _windows(signal: Array, size: int) -> Array:
    return signal[: len(signal) // size * size].reshape(-1, size, *signal.shape[1:])


def vibration_features(signal: Array) -> Any:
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


def bearings_cwru(files: Files) -> Domains:
    faults = [f.format(size) for f in ("B{}", "IR{}", "OR{}@6") for size in ("007", "014", "021")]

    def heard(fault: str, load: int, sensor: str) -> Any:
        saved = files.matlab(f"Data/12k_DE/{fault}_{load}.mat")
        return vibration_features(next(saved[n] for n in saved if n.endswith(f"{sensor}_time")))

    domains = {}
    for (end, sensor), load in itertools.product([("drive", "DE"), ("fan", "FE")], range(4)):
        parts = [heard(fault, load, sensor) for fault in faults]
        domains[f"{end}-{load}hp"] = Rows(np.vstack(parts), np.repeat(faults, [*map(len, parts)]))
    return domains


def eeg_people(files: Files) -> Domains:
    """The log power in six bands at four electrodes, for each second. A group is one recording."""
    X, about = [], []
    states = "concentrating", "neutral", "relaxed"
    for person, state, take in itertools.product("abcd", states, "12"):
        t = files.csv(f"dataset/original_data/subject{person}-{state}-{take}.csv")
        seconds = _windows(t[["TP9", "AF7", "AF8", "TP10"]].to_numpy(), 256)
        hertz, power = scipy.signal.welch(seconds, fs=256, nperseg=128, axis=1)
        masks = [(low <= hertz) & (hertz < high) for low, high in itertools.pairwise(_EEG_BANDS)]
        X.append(np.log(np.hstack([power[:, band].mean(axis=1) for band in masks]) + 1e-9))
        about += [(state, f"person-{person}", state + take)] * len(seconds)
    return split(np.vstack(X), *np.array(about).T)


def _annotations(words: list[int]) -> Iterator[tuple[int, int]]:
    """The time and code of each entry in MIT's format: 6 bits of code and 10 of delay a word."""
    time, stream = 0, iter(words)
    while word := next(stream):
        code, number = divmod(word, 1024)
        if code == 59:  # A long delay.
            time += (next(stream) << 16) + next(stream)
        elif code == 63:  # A note of so many bytes.
            list(itertools.islice(stream, (number + 1) // 2))
        elif code < 59:
            time += number
            yield time, code


def ecg_patients(files: Files) -> Domains:
    """The records with most ventricular beats: each beat's shape, and the intervals beside it."""
    kinds, domains = {code: kind for kind, codes in _BEATS.items() for code in codes}, {}
    for record in 106, 119, 200, 203, 208, 221, 223, 233:
        packed = np.fromfile(files.path(f"ecg_data/{record}.dat"), np.uint8).astype(int)
        twelve_bits = packed[::3] + packed[1::3] % 16 * 256  # Three bytes hold two leads.
        millivolts = ((twelve_bits + 2048) % 4096 - 2048) / 200
        words = np.fromfile(files.path(f"ecg_data/{record}.atr"), "<u2").tolist()
        times, codes = np.array([entry for entry in _annotations(words) if entry[1] in kinds]).T
        beats = millivolts[times[2:-2, None] + np.arange(-90, 150)]
        beats = (beats - np.median(beats, axis=1, keepdims=True)).reshape(-1, 40, 6).mean(axis=2)
        seconds, y = np.diff(times) / 360, [kinds[code] for code in codes[2:-2]]
        X = np.c_[beats, seconds[1:-2], seconds[2:-1]]
        domains[f"record{record}"] = Rows(X, y, times[2:-2] // (60 * 360))
    return domains


def _mel_power(signal: Array, rate: int, top: int, filters: int, **frames: int) -> Any:
    """Filters × frames, for triangular filters from 60 to `top` hertz."""
    hertz, _, spectra = scipy.signal.stft(signal, rate, **frames)  # type: ignore[call-overload]
    edges = 700 * np.expm1(np.linspace(np.log1p(60 / 700), np.log1p(top / 700), filters + 2))
    bank = np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(filters)])
    return bank @ np.abs(spectra) ** 2


def _cepstra(power: Array) -> Any:
    return scipy.fft.dct(np.log(power + 1e-6), axis=0, norm="ortho")[:13]


def spoken_digits(files: Files) -> Domains:
    """The mean cepstrum of each fifth of the word."""
    X, names = [], []
    for name, signal in files.recordings("recordings"):
        power = _mel_power(signal, 8000, 3900, 24, nperseg=200, noverlap=120, nfft=256)
        loud = np.flatnonzero(power.sum(axis=0) > power.sum(axis=0).max() / 1e3)
        word = _cepstra(power[:, loud[0] : loud[-1] + 1])
        X.append(np.repeat(word, 5, axis=1).reshape(13, 5, -1).mean(axis=2).T.ravel())
        names.append(name.split("_"))
    digit, speaker, _ = np.array(names).T
    return split(np.array(X), digit, numbered("speaker", speaker))


def emotion_voices(files: Files) -> Domains:
    """The mean and spread of the loud frames' cepstra, and the spread of their changes."""
    emotions = {"W": "anger", "L": "boredom", "E": "disgust", "A": "fear", "F": "happiness"}
    emotions |= {"T": "sadness", "N": "neutral"}
    X, y, speaker = [], [], []
    for name, signal in files.recordings("wav"):
        power = _mel_power(signal, 22050, 7600, 26, nperseg=512, noverlap=292)
        loud = _cepstra(power[:, power.sum(axis=0) > power.sum(axis=0).max() / 1e4])
        X.append(np.r_[loud.mean(axis=1), loud.std(axis=1), np.diff(loud).std(axis=1)])
        y.append(emotions[name[5]])
        speaker.append(int(name[:2]))
    sex = np.where(np.isin(speaker, [3, 10, 11, 12, 15]), "men", "women")
    return split(np.array(X), y, sex, speaker)


def etch_runs(files: Files) -> Domains:
    """Each sensor's mean and spread over a wafer. Two wafers' records are mostly missing."""
    saved = files.matlab("data/machine.mat")["LAMDATA"]
    parts = ("calibration", "calib_names", "normal"), ("test", "test_names", "fault")
    wafers = [
        (np.r_[record[:, 2:].mean(axis=0), record[:, 2:].std(axis=0)], label, f"run{name[1:3]}")
        for records, names, label in parts
        for record, name in zip(saved[records], saved[names], strict=True)
        if len(record) > 50
    ]
    return split(*map(np.array, zip(*wafers, strict=True)))


def grape_batches(files: Files) -> Domains:
    X, about = (files.julia("data/grapes.jld2", key) for key in "XY")
    return split(np.transpose(X), about[2].astype(str), np.where(about[5] == 0, "first", "second"))


def landcover_ndvi(files: Files) -> Domains:
    t = files.r("data/samples_modis_ndvi.rda")
    X = np.array([series["NDVI"] for series in t.time_series], float)
    zone = bands(t.latitude, t.latitude.quantile([1 / 3, 2 / 3]), "south centre north")
    return split(X, t.label, zone, t.groupby(["longitude", "latitude"]).ngroup())


def cells_by_gene(matrix: Any) -> Table:
    """From one of R's sparse matrices of genes × cells."""
    counts = scipy.sparse.csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim))
    return pd.DataFrame(counts.T.toarray(), columns=np.array(matrix.Dimnames[0], str))


def _most_variable(studies: Domains) -> Domains:
    """With the 500 genes that vary most within the two studies."""
    first, second = (rows.X for rows in studies.values())
    genes = first.columns.intersection(second.columns)
    genes = (first[genes].var() + second[genes].var()).nlargest(500).index
    return {name: Rows(rows.X[genes], rows.y) for name, rows in studies.items()}


def pancreas_cells(files: Files) -> Domains:
    """The cell types that both studies have."""
    saved, studies = files.r("data/scClassify_example.rda"), {}
    for name in "wang", "xin":
        X, y = cells_by_gene(saved[f"exprsMat_{name}_subset"]), saved[f"{name}_cellTypes"]
        studies[f"study-{name[0]}"] = Rows(X, np.asarray(y, str))
    shared = np.intersect1d(*(rows.y for rows in studies.values()))
    return {
        name: Rows(X[np.isin(y, shared)], y[np.isin(y, shared)])
        for name, (X, y, _, _) in _most_variable(studies).items()
    }


def rna_mixtures(files: Files) -> Domains:
    protocols = {}
    for name in "celseq2", "sortseq":
        about = files.csv(f"data/csv/RNAmix_{name}.metadata.csv.gz")
        counts = files.csv(f"data/csv/RNAmix_{name}.count.csv.gz")[about.index].T.filter(
            like="ENSG"
        )
        shares = about[["H2228_prop", "H1975_prop", "HCC827_prop"]].round(2).astype(str)
        X = np.log1p(1e4 * counts.div(counts.sum(axis=1), axis=0))
        protocols[name] = Rows(X, shares.agg("/".join, axis=1))
    return _most_variable(protocols)


def stem_cells(files: Files) -> Domains:
    saved = files.r("data/stemcells.rda")
    return split(
        saved["gene"].to_pandas(), saved["celltype"], [f"study{n}" for n in saved["study"]]
    )


def crc_microbiome(files: Files) -> Domains:
    """The log abundance of the species that a tenth of the samples have."""
    shares = files.r("data/CRC_abd.RData").to_pandas().T
    about = files.r("data/CRC_meta.RData").loc[shares.index]
    years = {"Feng": "2015a", "Hann": "2017", "Vogt": "2016", "YuJ_": "2015b", "Zell": "2014"}
    X = np.log10(shares.loc[:, (shares > 0).mean() >= 0.1] + 1e-5)
    return split(X, about.study_condition, "study" + about.studyID.str[:4].map(years))


def comment_spam(files: Files) -> Domains:
    """The words of eight comments or more. They are hashed, so that no name is written out."""
    from sklearn.feature_extraction.text import HashingVectorizer

    videos = enumerate(["Psy", "KatyPerry", "LMFAO", "Eminem", "Shakira"], 1)
    t = pd.concat(files.csv(f"data/Youtube0{n}-{v}.csv").assign(video=n) for n, v in videos)
    words = HashingVectorizer(n_features=2**16, binary=True, norm=None, alternate_sign=False)
    X = scipy.sparse.csr_array(words.transform(t.CONTENT))
    y = np.where(t.label == 1, "spam", "ham")
    return split(X[:, X.sum(axis=0) >= 8].toarray(), y, numbered("video", t.video))


def sentences(files: Files) -> Domains:
    """Each review's embedding is the mean over its tokens, at unit length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    vocabulary, network = (
        hf_hub_download(_EMBEDDER[0], name, revision=_EMBEDDER[1])
        for name in ("tokenizer.json", "onnx/model.onnx")
    )
    tokenizer, session = Tokenizer.from_file(vocabulary), onnxruntime.InferenceSession(network)

    def embedded(text: str) -> Any:
        encoding = tokenizer.encode(text)
        *start, end = itertools.compress(encoding.ids, encoding.attention_mask)
        ids = np.array([[*start[: _MOST_TOKENS - 1], end]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        total = session.run(None, inputs)[0][0].sum(axis=0, dtype=float)
        return (total / np.linalg.norm(total)).astype(np.float16)

    domains = {}
    for name, site in {"phones": "amazon_cells", "films": "imdb", "restaurants": "yelp"}.items():
        lines = files.path(f"{site}_labelled.txt").read_bytes().decode(errors="replace").split("\n")
        reviews = [line.strip().rsplit("\t", 1) for line in lines if "\t" in line]
        reviews.sort(key=lambda review: len(review[0]))
        y = [["negative", "positive"][int(rating)] for _, rating in reviews]
        domains[name] = Rows(np.array([embedded(text) for text, _ in reviews]), y)
    return domains
