from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

from keras_incnn.results.maps import ActivationMaps
from keras_incnn.results.measures import Curves, MaskAgreement, RandomizationCheck

HEAT = np.zeros((2, 6, 6), "float32")
HEAT[0, 4, 1] = 1
MAPS = ActivationMaps(
    variable_map=HEAT,
    time_map=HEAT.max(axis=2),
    series=np.arange(72.0).reshape(HEAT.shape),
    target=np.array(["up", "up"]),
    probabilities=np.array([[0.25, 0.75], [0.6, 0.4]]),
    classes=np.array(["$^$", "up"]),
    variable_names=("a", "$_$", "c", "d", "e", "f"),
    method="LayerCAM",
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_square_map_has_labelled_axes_a_colour_bar_and_time_running_across():
    series, time, variables = MAPS.plot()
    image = variables.images[0]
    variables.figure.canvas.draw()
    assert (variables.get_xlabel(), variables.get_ylabel()) == ("step", "variable")
    assert [label.get_text() for label in variables.get_yticklabels()][:2] == ["a", r"\$_\$"]
    assert image.colorbar is not None and image.get_array()[1, 4] == 1
    assert series.get_xlim() == time.get_xlim() == variables.get_xlim()
    assert "up: 0.75" in series.get_title("left")
    (red, _, blue, _), low = image.cmap(1.0), image.cmap(0.0)
    assert red > blue and low[2] > low[0]


def test_a_series_with_gaps_keeps_its_lane_and_its_range():
    series = MAPS.series.copy()
    series[0, 0, 0], series[0, :, 1] = np.nan, np.nan
    lanes = replace(MAPS, series=series).plot()[0]
    assert [text.get_text() for text in lanes.texts[:2]] == ["6 to 30", "no readings"]
    assert np.isfinite(lanes.lines[0].get_ydata()).sum() == 5


def test_an_empty_map_says_so_inside_the_users_axes():
    figure, ax = plt.subplots()
    axes = MAPS.plot(ax, sample=1)
    assert axes[2].figure is figure and "empty" in axes[2].texts[0].get_text()


def test_of_many_variables_the_plot_keeps_those_with_evidence():
    heat = np.zeros((2, 6, 60))
    heat[:, 2, 51] = 1
    many = replace(MAPS, variable_map=heat, series=heat, variable_names=tuple(map(str, range(60))))
    series, _, variables = many.plot()
    assert "top 16 of 60" in variables.get_ylabel()
    assert [ax.get_yticklabels()[-1].get_text() for ax in (series, variables)] == ["51", "51"]


def test_plots_by_term_and_without_a_variable_map():
    by_term = replace(MAPS, term_map=HEAT[:, :, :2], terms=(("a",), ("a", "c")))
    assert by_term.plot(by_term=True)[2].get_yticklabels()[1].get_text() == "a × c"
    assert len(replace(MAPS, variable_map=None).plot()) == 2
    with pytest.raises(ValueError, match="InCNN"):
        MAPS.plot(by_term=True)


def test_the_table_has_a_row_for_each_cell():
    table = MAPS.to_frame()
    assert len(table) == HEAT.size
    assert table[table["variable_map"] > 0].to_numpy().tolist() == [[0, 4, "$_$", 25, 1, 1]]


@pytest.mark.parametrize(
    ("result", "rows"),
    [
        (Curves("deletion", np.array([0, 0.5, 1]), np.eye(2, 3), np.ones((2, 3))), 6),
        (MaskAgreement(*np.full((3, 2), 0.5)), 2),
        (RandomizationCheck(("$^$", "conv"), np.eye(2)), 4),
    ],
)
def test_measures_print_tabulate_and_plot(result, rows):
    ax = result.plot()
    ax.figure.canvas.draw()
    assert ax.get_xlabel() and ax.get_ylabel()
    assert "standard error" in repr(result) and len(result.to_frame()) == rows
