import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import keras_incnn as ki
from keras_incnn.explainers.lasts.goals import goal_for
from keras_incnn.explainers.lasts.limits import Wishes
from keras_incnn.explainers.lasts.refinement import Refinement, Way
from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths


def four_classes(X):
    return 10 * (X[:, 40:50, 1].mean(axis=1) > 101) + (X[:, 10:20, 0].mean(axis=1) > 1)


def vicinity_of(lasts, x):
    wishes = Wishes.check(x, lasts.variable_names_, lasts._space.habits, (), None)
    return Vicinity(x, lasts._space, goal_for(lasts._black_box, x, None, None), wishes)


def test_changes_lie_where_the_class_is_decided(lasts, plant):
    for x in plant[160:165]:
        why = lasts.explain(x)
        before, after = lasts.black_box(np.stack([x, why.counterfactual]))
        assert (why.label, why.counterfactual_label) == (before, after) and before != after
        np.testing.assert_array_equal(why.saliency, np.abs(why.counterfactual - x))
        assert why.saliency[40:50, 1].sum() > 0.95 * why.saliency.sum()
        assert why.summary().variable.tolist() == ["pressure"]
        # The boundary is a plane, so the least distance is known.
        assert why.distance < 1.15 * abs(x[40:50, 1].mean() - 101) * np.sqrt(10)


@pytest.mark.parametrize(
    "soft_spot",
    [
        lambda X: np.diff(X[:, :, 2]).std(axis=1) < 0.25,
        lambda X: X[:, :, 2] @ (-1.0) ** np.arange(60) > 8,
    ],
    ids=["less noise", "a faint zigzag"],
)
def test_a_soft_spot_that_no_real_series_has_is_not_used(lasts, refit, plant, soft_spot):
    """Either flips the black box with less change than a real rise in pressure does."""
    explainer = refit(lambda X: (lasts.black_box(X) == "high") | soft_spot(X))
    for x in plant[lasts.black_box(plant) == "low"][-3:]:
        why = explainer.explain(x)
        assert lasts.black_box(why.counterfactual[None]) == ["high"]
        assert why.summary().variable.tolist() == ["pressure"]


def test_a_counterfactual_lies_past_the_reach_of_ordinary_variation(lasts, plant):
    x, bump = plant[0].copy(), np.zeros((60, 3))
    x[40:50, 1], bump[40:50, 1] = 100.9, 1
    vicinity = vicinity_of(lasts, x)
    bump /= vicinity.space.spread
    way = Refinement(vicinity, 100).make_firm(Way(bump, 0.101 * lengths(bump)), 0.4 * bump[None])
    # A quarter of the variation is 0.1, and the boundary is at 101.
    assert 101.1 < vicinity.series(way.move[None])[0, 45, 1] < 101.25


def test_a_change_is_visible_even_if_any_change_would_do(refit, plant):
    x, bump = plant[0], np.zeros((60, 3))
    bump[40:50, 1] = 1
    lasts = refit(lambda X: (x != X).any(axis=(1, 2)))
    vicinity = vicinity_of(lasts, x)
    way = Refinement(vicinity, 100).make_firm(Way(bump, 0.01), 0.4 * bump[None])
    assert way.move.max() == pytest.approx(0.1, abs=0.01)


def test_a_class_decided_by_a_pair_changes_that_pair():
    X, _ = ki.data.make_planted_pair(300, variables=4, pair=(1, 3), random_state=0)
    lasts = ki.explainers.LASTS(lambda X: (X[:, :, 1] * X[:, :, 3]).sum(axis=1) > 0, random_state=0).fit(
        X[5:]
    )
    for x in X[:5]:
        assert set(lasts.explain(x).summary().variable) in ({"x2"}, {"x4"}, {"x2", "x4"})


def test_the_target_class_is_reached_even_past_others(refit, plant):
    lasts, x = refit(four_classes), plant[four_classes(plant) == 0][0]
    for target in (1, 10, 11):
        why = lasts.explain(x, target=target)
        assert four_classes(why.counterfactual[None]) == [target] == [why.counterfactual_rule.label]
        assert set(four_classes(why.counterexemplars)) == {target}


@pytest.mark.parametrize("fixed", ["pressure", ["heat", "pressure"], [1]])
def test_fixed_variables_keep_every_bit(refit, plant, fixed):
    why = refit(four_classes).explain(plant[200], fixed=fixed)
    for series in (why.counterfactual, *why.exemplars, *why.counterexemplars):
        np.testing.assert_array_equal(series[:, 1], plant[200, :, 1])


def test_nothing_is_found_if_the_deciding_variable_is_fixed(lasts, plant):
    assert not lasts.explain(plant[200], fixed="pressure").found


def test_a_black_box_of_one_class_has_no_counterfactual(refit, plant):
    why = refit(lambda X: np.full(len(X), "same")).explain(plant[200])
    assert not why.found and why.queries <= 800
    assert why.counterfactual is why.saliency is why.factual_rule is why.fidelity is None
    assert repr(why).startswith("No counterfactual")


@pytest.mark.parametrize("budget", [100, 333, 1500])
def test_every_query_is_counted_and_within_the_budget(refit, plant, budget):
    sent = []
    lasts = refit(lambda X: sent.append(len(X)) or four_classes(X), max_queries=budget)
    sent.clear()
    why = lasts.explain(plant[201])
    assert why.found and sum(sent) == why.queries <= budget


def test_a_constant_background_ends_the_search():
    X = np.full((6, 5, 2), 3.0)
    assert not ki.explainers.LASTS(lambda X: X[:, 0, 0] > 3, random_state=0).fit(X).explain(X[0]).found


def test_units_change_nothing_and_a_constant_variable_stays():
    X = np.random.default_rng(1).normal(size=(60, 8, 3)).cumsum(axis=1) * [1, 1, 0]
    results = []
    for units in (np.ones(3), 2.0 ** np.array([20, -20, 3])):
        lasts = ki.explainers.LASTS(lambda X, u=units: (X / u).sum(axis=(1, 2)) > 0, random_state=0)
        results.append(lasts.fit(X * units).explain(X[0] * units).saliency / units)
    np.testing.assert_allclose(*results, atol=1e-3)
    assert results[0][:, :2].any() and not results[0][:, 2].any()


def test_vibration_that_the_vae_loses_can_be_calmed_and_raised():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(60, 80)) * np.tile([0.2, 2.0], 30)[:, None]
    lasts = ki.explainers.LASTS(lambda X: X.std(axis=1) > 0.8, latent_dim=2, random_state=0).fit(X[2:])
    assert lasts.agreement(X) < 0.9
    why = lasts.explain(X[1])
    assert why.counterfactual.shape == why.saliency.shape == why.exemplars.shape[1:] == (80,)
    assert 0.7 < why.counterfactual.std() <= 0.8 < lasts.explain(X[0]).counterfactual.std() < 0.9


def test_results_repeat_in_any_order_and_leave_the_global_seed(refit, plant):
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = refit(four_classes), refit(four_classes)
    second.explain(plant[1])
    one, other = first.explain(plant[0]), pickle.loads(pickle.dumps(second.explain(plant[0])))
    np.testing.assert_array_equal(one.counterfactual, other.counterfactual)
    assert one.factual_rule == other.factual_rule
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_a_saved_explainer_explains_as_before(lasts, plant, tmp_path):
    lasts.save(tmp_path / "lasts.keras")
    loaded = ki.load(tmp_path / "lasts.keras", black_box=lasts.black_box)
    before, after = lasts.explain(plant[200]), loaded.explain(plant[200])
    np.testing.assert_array_equal(before.counterfactual, after.counterfactual)
    assert repr(before) == repr(after) and loaded.agreement_ == lasts.agreement_


def test_an_explainer_that_was_used_can_be_pickled(lasts, plant):
    before = lasts.explain(plant[200])
    after = pickle.loads(pickle.dumps(lasts)).explain(plant[200])
    np.testing.assert_array_equal(before.counterfactual, after.counterfactual)


def test_the_stored_parts_hold_no_series(lasts, plant):
    vae, _, arrays = lasts.to_parts()
    assert not any(160 in array.shape or 60 in array.shape for array in arrays.values())
    # The noise has a spread of 0.3. A VAE that had learnt it by heart would give it back.
    assert np.std(np.asarray(vae(plant[:160])) - plant[:160]) > 0.15


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (np.transpose, {}, "axis order"),
        (lambda x: x[None], {}, "one series"),
        (lambda x: np.where(np.arange(3) == 2, np.inf, x), {}, "step 0, variable 'heat'"),
        (np.copy, {"fixed": ["presure"]}, "presure"),
        (np.copy, {"fixed": [3]}, "positions"),
        (np.copy, {"fixed": [True, False, False]}, "positions"),
        (np.copy, {"fixed": [0, 1, 2]}, "every variable"),
    ],
)
def test_bad_calls_name_their_cause(lasts, plant, change, options, message):
    with pytest.raises(ValueError, match=message):
        lasts.explain(change(plant[0]), **options)


def test_the_series_own_class_is_no_target(lasts, plant):
    with pytest.raises(ValueError, match="already has"):
        lasts.explain(plant[0], target=lasts.black_box(plant[:1])[0])


def test_bad_options_are_refused_before_training(lasts, plant):
    refused = {"transform": "fourier", "max_queries": 5, "latent_dim": 0, "vae": ki.TimeSeriesVAE((60, 3))}
    for name, value in refused.items():
        with pytest.raises(ValueError, match=name):
            ki.explainers.LASTS(lasts.black_box, **{name: value}).fit(plant)
    with pytest.raises(ValueError, match="at least 2"):
        ki.explainers.LASTS(lasts.black_box).fit(plant[:1])
    with pytest.raises(NotFittedError):
        ki.explainers.LASTS(lasts.black_box).explain(plant[0])


def test_named_variables_in_another_order_are_refused(lasts, plant):
    names = ("pressure", "flow", "heat")
    windows = ki.data.sliding_windows(list(plant[:4, :, [1, 0, 2]]), None, window=60, variable_names=names)
    table = pd.DataFrame(windows[0], columns=names)
    rule = lasts.explain(plant[0]).factual_rule
    for attempt, X in ((lasts.explain, table), (lasts.agreement, windows), (rule.holds, windows)):
        with pytest.raises(ValueError, match="order"):
            attempt(X)


def test_mixed_precision_does_not_overflow_raw_units():
    X = 1e5 + 1e3 * np.random.default_rng(0).normal(size=(20, 4, 1))
    keras.config.set_dtype_policy("mixed_float16")
    try:
        lasts = ki.explainers.LASTS(lambda X: X[:, 0, 0] > 1e5, max_queries=200, random_state=0).fit(X)
        assert lasts.explain(X[0]).found
    finally:
        keras.config.set_dtype_policy("float32")


def test_very_large_series_get_fewer_neighbours(lasts, plant, monkeypatch):
    monkeypatch.setattr("keras_incnn.explainers.lasts.surrogate._QUARTER_VALUES", 30 * plant[0].size)
    why = lasts.explain(plant[200])
    assert len(why.exemplars) <= 30 and why.factual_rule.label == why.label
