import zlib

import matplotlib.pyplot as plt
import numpy as np
import pytest

from keras_incnn.explainers.lasts.transforms import TRANSFORMS
from keras_incnn.results.lasts_rules import Condition, Rule, Shape

PLOTS = ("plot", "plot_neighbours", "plot_rules", "plot_tree", "plot_latent")


@pytest.fixture(scope="module", params=list(TRANSFORMS))
def why(request, lasts, refit, plant):
    why = refit(lasts.black_box, transform=request.param, max_queries=2400).explain(plant[200])
    assert why.transform == request.param
    return why


def contains(x, shape):
    """The definition, written out."""
    for start in range(len(x) - shape.length + 1):
        means = x[start : start + shape.length, shape.variable].reshape(-1, shape.width).mean(axis=1)
        misses = [
            max(low - m, m - high, 0) for m, low, high in zip(means, shape.lower, shape.upper, strict=True)
        ]
        if np.sqrt(np.mean(np.square(misses))) <= shape.tolerance:
            return True
    return False


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("steps", [1, 2, 7, 45])
def test_the_trees_features_are_the_shapes_presence(transform, steps):
    rng = np.random.default_rng(steps)
    X = 1e4 + rng.normal(size=(12, steps, 2)).cumsum(axis=1)
    candidates = TRANSFORMS[transform](X, {1: "b"}, rng)
    for column in rng.choice(candidates.misfits.shape[1], 15):
        misfits = candidates.misfits[:, column].astype(float)
        shape = candidates.shape(column, cut := (misfits.min() + misfits.max()) / 2)
        assert shape.occurs(X).tolist() == (misfits <= cut).tolist() == [contains(x, shape) for x in X]


def test_each_rule_holds_for_its_own_series_only(why):
    both = np.stack([why.series, why.counterfactual])
    assert why.factual_rule.holds(both).tolist() == [True, False]
    assert why.counterfactual_rule.holds(both).tolist() == [False, True]
    assert (why.factual_rule.label, why.counterfactual_rule.label) == (why.label, why.counterfactual_label)
    assert len(why.factual_rule.conditions) <= 3 and "in pressure" in str(why.factual_rule)


def test_rules_are_true_of_real_series(why, lasts, plant):
    for rule in (why.factual_rule, why.counterfactual_rule):
        assert (rule.holds(plant[160:]) == (lasts.black_box(plant[160:]) == rule.label)).mean() > 0.9
    assert why.fidelity > 0.95


def test_neighbours_are_balanced_and_fill_the_way_to_the_series(why, lasts):
    assert len(why.exemplars) == len(why.counterexemplars) > 200
    assert set(lasts.black_box(why.exemplars)) == {why.label}
    assert set(lasts.black_box(why.counterexemplars)) == {why.counterfactual_label}
    way = (why.series - why.counterfactual).ravel()
    neighbours = np.concatenate([why.exemplars, why.counterexemplars])
    along = (neighbours - why.counterfactual).reshape(-1, len(way)) @ way / (way @ way)
    assert np.histogram(along, bins=11, range=(0, 1.1))[0].min() > 5


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_fidelity_is_near_chance_where_no_shape_explains(refit, plant, transform):
    why = refit(lambda X: [zlib.crc32(x) % 2 for x in X], transform=transform).explain(plant[200])
    assert why.fidelity < 0.7


def test_rules_read_as_sentences():
    def sentence(*present):
        shapes = [Shape(0, name, 1, (0.0,), (0.0,), (0.0,)) for name in ("pressure", "flow\x1b")]
        return str(Rule(tuple(map(Condition, "AB", shapes, present, strict=False)), "fault", (5, 1)))

    assert sentence(True) == "If the series contains shape A in pressure, then its class is fault."
    assert r"contains shape B in flow\x1b, and not shape A in pressure, then" in sentence(False, True)
    assert "does not contain shape A in pressure, nor shape B" in sentence(False, False)


def test_a_shape_is_laid_where_it_matches():
    values = (1.0, 3.0, 2.0)
    x = np.concatenate([np.zeros(7), np.repeat(values, 2), np.zeros(4)])
    start, laid = Shape(0, "x1", 2, values, values, values).overlay(x)
    assert start == 7 and laid.tolist() == x[7:13].tolist()


def test_holds_checks_the_axes(why, plant):
    with pytest.raises(ValueError, match="axis order"):
        why.factual_rule.holds(plant.transpose(0, 2, 1))


def test_the_table_has_every_cell(why):
    table = why.to_frame().set_index(["step", "variable"])
    assert len(table) == 180 and table.saliency[45, "pressure"] == why.saliency[45, 1] > 0


def test_plots_keep_names_as_text(lasts, refit, plant):
    why = refit(lasts.black_box, names=["a", r"$\oops$", "c"], transform="sax").explain(plant[200])
    for name in PLOTS:
        figure, ax = plt.subplots()
        assert np.ravel(getattr(why, name)(ax))[0].figure is figure
        figure.canvas.draw()
    plt.close("all")


def test_plots_show_the_numbers(why):
    *lines, saliency = why.plot()
    assert [line.get_ydata().tolist() for line in lines[0].lines] == [
        why.counterfactual[:, 1].tolist(),
        why.series[:, 1].tolist(),
    ]
    np.testing.assert_allclose(saliency.images[0].get_array(), (why.saliency / why.spread).T)
    assert len(why.plot_rules()) == len(why.factual_rule.conditions + why.counterfactual_rule.conditions)
    plt.close("all")


def test_without_a_counterfactual_only_the_series_is_drawn(lasts, plant):
    why = lasts.explain(plant[0], fixed="pressure")
    assert why.plot()[0].get_title() == "No counterfactual found"
    plt.close("all")
    for name in PLOTS[1:]:
        with pytest.raises(ValueError, match="No counterfactual"):
            getattr(why, name)()


def test_a_mean_on_a_breakpoint_has_the_letter_that_the_tree_saw():
    X = np.random.default_rng(0).integers(3, size=(30, 16, 1)).astype(float)
    X[1] = X[0]
    X[1, 3] += 1
    candidates = TRANSFORMS["sax"](X, {0: "level"}, np.random.default_rng(0))
    for i, absent in enumerate(candidates.misfits.T):
        np.testing.assert_array_equal(candidates.shape(i, 0.5).occurs(X), ~absent)
