from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from keras_incnn.results import ContributionMaps, Importances
from keras_incnn.results.effects_stored import StoredEffects
from keras_incnn.results.effects_words import Wording

NAMES = (r"$\broken{$", *(f"Reactor cooling water outlet temperature, sensor {i}" for i in range(51)))
TERMS = (*((name,) for name in NAMES), NAMES[:2], NAMES[3:5])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def importances():
    shares = dict(zip((TERMS[-2], *TERMS[:-2], TERMS[-1]), 0.5 ** np.arange(1, 55), strict=True))
    intervals = {term: (share / 2, share * 1.5) for term, share in shares.items()}
    return Importances(
        shares, intervals, 1.0, "purified", "a model", NAMES[0], NAMES, TERMS[-2:], "its measure"
    )


@pytest.fixture
def parts():
    cells = np.zeros((5, 6, len(TERMS)))
    cells[:, 4, -2] = [1, 5, -7, 3, 2]
    cells[:, 2, 7] = 0.5
    series = np.random.default_rng(0).normal(size=(5, 6, 52))
    series[:, :, 0] = 0
    ones = np.ones(5)
    effects = StoredEffects({}, Wording(NAMES, 6, NAMES[:2]))
    return ContributionMaps(cells, TERMS, np.array([NAMES[0]] * 5), ones, ones, ones, series, effects, series)


def labels_apart(ax):
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    return all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes)


def test_bars_are_ranked_and_legible(importances):
    ax = importances.plot()
    widths = [bar.get_width() for bar in sorted(ax.patches, key=lambda bar: bar.get_y())]
    assert widths == list(importances.scores.values())[:15]
    assert labels_apart(ax)


def test_matrix_holds_pairs_twice_and_marks_the_missing(importances):
    matrix = importances.matrix()
    assert (matrix[0, 1], matrix[1, 0], matrix[0, 0]) == (0.5, 0.5, 0.25)
    assert np.isnan(matrix).sum() == 2 * len(importances.left_out)
    ax = importances.plot_matrix()
    assert labels_apart(ax)
    assert ax.get_xlabel() and ax.get_ylabel() and ax.images[0].colorbar


def test_a_pair_is_halved_between_its_variables(parts):
    assert parts.variable_map[1, 4, :3].tolist() == [2.5, 2.5, 0]
    row = parts.to_frame().query("sample == 2").nsmallest(1, "contribution").iloc[0]
    assert (row.term, row.contribution, row.peak_step) == (" × ".join(NAMES[:2]), -7, 4)


def test_the_map_shows_all_of_the_score_above_its_series(parts):
    top, first, *_ = parts.plot(sample=1)
    assert top.images[0].get_array().sum() == 5.5
    assert top.images[0].get_array()[0, 4] == 5
    assert first.lines[0].get_ydata().tolist() == parts.series[1, :, 0].tolist()
    assert labels_apart(top)


@pytest.mark.parametrize("inside", [False, True])
def test_the_strongest_windows_of_a_pair(parts, inside):
    axes = parts.plot_strongest(NAMES[1::-1], plt.subplots()[1] if inside else None, count=2)
    axes[0].figure.canvas.draw()
    assert [ax.get_title("left")[:8] for ax in axes] == ["Sample 1", "Sample 3"]


def test_the_strongest_windows_may_have_gaps(parts):
    series = parts.series.copy()
    series[:, 0, 0], series[:, :, 1] = np.nan, np.nan
    gappy, absent = replace(parts, series=series).plot_strongest(NAMES[:2])[0].lines
    assert np.isfinite(gappy.get_ydata()[1:]).all() and np.isnan(absent.get_ydata()).all()


def test_a_curve_is_raw_unless_its_label_says_that_it_is_for_the_conditions(parts):
    effects = StoredEffects({}, replace(parts.effects.wording, adjusted=NAMES[1:]))
    parts = replace(parts, effects=effects, readings=parts.series - 5)
    _, condition, sensor, *_ = parts.plot()
    np.testing.assert_array_equal(condition.lines[0].get_ydata(), parts.series[0, :, 0])
    np.testing.assert_array_equal(sensor.lines[0].get_ydata(), parts.readings[0, :, 1])
    assert ["for its conditions" in panel.get_ylabel() for panel in (condition, sensor)] == [False, True]
    assert "for its conditions" in parts.plot_strongest(NAMES[:2])[0].lines[1].get_label()


def test_a_missing_term_is_named(parts):
    with pytest.raises(ValueError, match="left out"):
        parts.strongest(NAMES[5:7])
    with pytest.raises(ValueError, match="Unknown variables"):
        parts.strongest("pressure")
