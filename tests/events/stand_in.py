"""A model that needs no network: the mean of the first sensor decides, and values past 50 are unfamiliar."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from keras_incnn.events.rule import AlarmRule
from keras_incnn.events.watcher import Model

NAMES = ("flow", "heat", "hum")
CLASSES = np.array(["fine", "high", "low"])


def stand_in(window=10, normal=0, threshold=0.8, memory=1.0, numbers=False):
    def slide(rows):
        windows = sliding_window_view(rows.astype(float), window, axis=0)
        level = sum(np.nan_to_num(windows[:, 0, step]) for step in range(window)) / window
        level[np.isnan(windows).all(axis=(1, 2))] = np.nan
        outputs = softmax(np.c_[0 * level, 6 * (level - 1), 6 * (-level - 1)], axis=1)
        return level[:, None] if numbers else outputs, (np.abs(windows) > 50).any(axis=2)

    def reasons(windows, labels):
        return [((("flow",),), f"flow was {np.nansum(x[:, 0]) / window:.1f}") for x in windows]

    if numbers:
        return Model(window, NAMES, slide)
    return Model(window, NAMES, slide, True, CLASSES, AlarmRule(normal, threshold, memory), reasons)


def plant(rows=600, faults=((200, 299, "high"),), noise=0.1, seed=0, start="2024-03-14 08:00+01:00"):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(0, noise, (rows, 3)), columns=NAMES)
    frame["state"], frame["time"] = "fine", pd.date_range(start, periods=rows, freq="10s")
    for first, last, label in faults:
        frame.loc[first:last, "flow"] += 2 if label == "high" else -2
        frame.loc[first:last, "state"] = label
    return frame


def rough_log(seed, rows=400):
    """Faults, dropouts, wild readings, gaps and a clock that is set back, all at random places."""
    random = np.random.default_rng(seed)
    frame = plant(rows, (), noise=0.8, seed=seed)
    frame["flow"] += random.choice([0, 0, 1, 2, -2], rows // 20).repeat(20)
    for value in (np.nan, np.nan, np.nan, 999, np.inf):
        first, columns = random.integers(rows), random.choice(NAMES, random.integers(1, 5))
        frame.loc[first : first + random.integers(30), sorted(set(columns))] = value
    frame.loc[random.random(rows) < 0.05, "hum"] = np.nan
    steps = random.choice([10, 11, 0, 60, 9000, -3600], rows, p=[0.7, 0.27, 0.01, 0.01, 0.005, 0.005])
    frame["time"] = frame["time"][0] + pd.to_timedelta(steps.cumsum(), "s")
    frame.loc[random.integers(rows), "time"] = pd.NaT
    return frame
