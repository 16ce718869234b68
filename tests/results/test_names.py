"""Users' names in Matplotlib's plots."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.font_manager import findSystemFonts

from keras_incnn.results import Interactions
from keras_incnn.results.names import short_names


def _plot(names):
    pair = tuple(names[:2])
    return Interactions({pair: 0.2}, {pair: 0.01}, 0.05, tuple(names), 3, 50).plot()


@pytest.mark.parametrize("seed", range(20))
def test_different_names_get_different_short_labels(seed):
    rng = np.random.default_rng(seed)
    words = [
        "Cooling ",
        "pump ",
        "01 ",
        "02 ",
        "bearing_",
        "temperature ",
        "(degC)",
        "冷却水",
        "X",
        "aaaaaaaaaaaaaaaa",
    ]
    names = {"".join(rng.choice(words, rng.integers(1, 9))) for _ in range(60)}
    labels = short_names(sorted(names), 22)
    assert len(set(labels.values())) == len(names) and max(map(len, labels.values())) <= 25


def test_a_plot_tells_long_names_apart():
    ax = _plot([f"Cooling water pump {i:02} drive-end bearing temperature (degC)" for i in range(1, 9)])
    assert all(any(f"{i:02}" in text.get_text() for text in ax.texts) for i in range(1, 9))
    plt.close(ax.figure)


@pytest.mark.skipif(
    not any("CJK" in path for path in findSystemFonts()), reason="No Chinese font is installed."
)
def test_chinese_names_have_glyphs():
    fonts, ax = list(plt.rcParams["font.family"]), _plot(["冷却水温度", "流量", "pressure"])
    with warnings.catch_warnings(action="error"):
        ax.figure.canvas.draw()
    assert plt.rcParams["font.family"] == fonts
    plt.close(ax.figure)
