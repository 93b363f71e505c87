"""An armband has moved. A few labelled rows in a CSV repair its classifier, day after day."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import tlkit

GESTURES = np.array(["close", "extend", "flex", "open", "rest"])
CHANNELS = [f"channel {n}" for n in range(1, 9)]


def record(name, per_gesture, turned_by, seed, labelled=True, gestures=range(5)):
    """Log power at eight electrodes round an arm. Each gesture but rest works one muscle."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(gestures, per_gesture))
    angles = (np.arange(8) + turned_by) * np.pi / 4 - y[:, None] * np.pi / 2
    effort = rng.uniform(0.6, 1.4, (len(y), 1)) * (y < 4)[:, None]
    power = np.log(0.2 + effort * np.exp(1.5 * np.cos(angles))) + rng.normal(0, 0.4, angles.shape)
    table = pd.DataFrame(power, columns=CHANNELS).assign(gesture=GESTURES[y])
    table.to_csv(name, columns=table.columns if labelled else CHANNELS, index=False)
    return table


def test_recalibrate_twice_without_the_source_data_and_export(terminal):
    def accuracy(model, truth):
        return np.mean(tlkit.load(model).predict("use.csv") == truth.gesture)

    record("training.csv", 100, turned_by=0, seed=0)
    terminal("tlkit fit source-mixture --source training.csv --label gesture --out day0.tlkit")
    Path("training.csv").unlink()
    for day, turned_by in (1, 1.3), (2, -2.0):
        record("shots.csv", 3, turned_by, seed=day)
        record("idle.csv", 40, turned_by, seed=10 + day, labelled=False)
        truth = record("use.csv", 60, turned_by, seed=20 + day, labelled=False)
        old, new = f"day{day - 1}.tlkit", f"day{day}.tlkit"
        terminal(f"tlkit fit em-slgmm --from {old} --shots shots.csv --target idle.csv --out {new}")
        assert accuracy(old, truth) < 0.6
        assert accuracy(new, truth) > 0.95

    record("two.csv", 8, turned_by, seed=3, gestures=[0, 3])
    said = terminal("tlkit fit em-slgmm --from day2.tlkit --shots two.csv --out noon.tlkit").stderr
    assert "agree with the earlier calibration" in said
    terminal("tlkit fit em-slgmm --from noon.tlkit --target idle.csv --out evening.tlkit")
    assert min(accuracy(model, truth) for model in ("noon.tlkit", "evening.tlkit")) > 0.95

    onnxruntime = pytest.importorskip("onnxruntime")
    terminal("tlkit export evening.tlkit --single --out hand.onnx")
    hand = onnxruntime.InferenceSession("hand.onnx")
    labels = hand.run(["label"], {"X": truth[CHANNELS].to_numpy(np.float32)})[0]
    assert labels.tolist() == tlkit.load("evening.tlkit").predict("use.csv").tolist()


def test_a_scikit_learn_classifier_keeps_working_behind_the_map(table_from):
    training = record("training.csv", 100, turned_by=0, seed=0)
    old = LinearDiscriminantAnalysis().fit(training[CHANNELS], training.gesture)
    record("shots.csv", 8, turned_by=1.3, seed=1)
    truth = record("use.csv", 60, turned_by=1.3, seed=2, labelled=False)

    shots = pd.read_csv("shots.csv")
    tlkit.fit("em-slgmm", source=old, shots=(shots[CHANNELS], shots.gesture)).save("today.tlkit")
    assert old.score(truth[CHANNELS], truth.gesture) < 0.6
    assert old.score(table_from("tlkit transform today.tlkit use.csv"), truth.gesture) > 0.95
