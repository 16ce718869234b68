"""Counterfactuals that one can act on: confident, few, possible, and told in words."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import keras_incnn as ki
from keras_incnn.explainers.lasts import choice
from keras_incnn.explainers.lasts.limits import Habits, Limits, Wishes
from keras_incnn.results.lasts_words import changes_of, in_words
from tests.hand_set import HandSet, linear_network


def bump(X):
    return np.nanmean(X[:, 40:50, 1], axis=1)


def chance_of_high(X):
    return expit(4 * (bump(X) - 101))


@pytest.fixture(scope="module")
def low(plant):
    return plant[160:][bump(plant[160:]) < 101]


@pytest.mark.parametrize("confidence", [0.6, 0.9, 0.98])
def test_the_confidence_is_reached_and_not_by_far(refit, low, confidence):
    why = refit(chance_of_high).explain(low[0], confidence=confidence)
    [reached] = chance_of_high(why.counterfactual[None])
    assert why.probability == pytest.approx(reached) and confidence <= reached < (1 + confidence) / 2
    assert why.queries <= 800 and f"(p = {reached:.2f})" in repr(why)


def test_a_confidence_out_of_reach_finds_nothing(refit, low):
    why = refit(lambda X: 0.1 + 0.7 * chance_of_high(X)).explain(low[0], confidence=0.9)
    assert not why.found and "at a probability of 0.9" in repr(why) and why.changes == []


def test_bounds_hold_for_every_value(lasts, low):
    why = lasts.explain(low[0], bounds={"pressure": (None, 101.2), 0: (0, 0.1)})
    assert bump(why.counterfactual[None]) > 101 and why.counterfactual[:, 1].max() <= 101.2
    np.testing.assert_array_equal(why.counterfactual[:, 0], low[0][:, 0].clip(0, 0.1))
    assert not lasts.explain(low[0], bounds={"pressure": (90, 100.9)}).found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 0.9}, "labels only"),
        ({"confidence": 90}, "below 1"),
        ({"bounds": {"presure": (0, 1)}}, "presure"),
        ({"bounds": {"flow": (1, 0)}}, r"'flow' must be a range \(low, high\)"),
        ({"bounds": {"flow": 1}}, "must be a range"),
        ({"bounds": [(0, 1)]}, "dictionary"),
        ({"bounds": {"flow": (5, 6)}, "fixed": "flow"}, "it is `fixed`"),
    ],
)
def test_bad_wishes_name_their_cause(lasts, low, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lasts.explain(low[0], **options)


def office(seed, count=80, steps=24):
    """CO2 that rises fast and falls slowly, a head count, a fan of three speeds, and a mode of three."""
    rng = np.random.default_rng(seed)
    co2 = (
        rng.uniform(500, 900, (count, 1))
        + rng.exponential(4, (count, steps)).cumsum(axis=1)
        - 3 * np.arange(steps)
    )
    people = rng.integers(30, 60, (count, 1)) + rng.integers(-1, 2, (count, steps)).cumsum(axis=1)
    fan, mode = rng.integers(3, size=(2, count, 3)).repeat(steps // 3, axis=2)
    return np.dstack([co2, people, np.array([0, 0.5, 2.5])[fan], np.eye(3)[mode]])


def assert_possible(series, X):
    assert (series[..., 1] % 1 == 0).all() and np.isin(series[..., 2], [0, 0.5, 2.5]).all()
    assert np.isin(series[..., 3:], [0, 1]).all() and (series[..., 3:].sum(axis=-1) == 1).all()
    steps, seen = np.diff(series, axis=1), np.diff(X, axis=1)
    assert (steps <= seen.max(axis=(0, 1)) + 1e-9).all() and (steps >= seen.min(axis=(0, 1)) - 1e-9).all()


@pytest.mark.parametrize("seed", range(5))
def test_any_wanted_change_becomes_a_possible_one_and_spreads_nowhere(seed):
    X, rng = office(seed), np.random.default_rng(seed)
    habits = Habits.of(X, X)
    wishes = Wishes.check(X[0], tuple("abcdef"), habits, (), {"b": (0.5, 70.5)})
    limits = Limits(X[0], X.min(axis=(0, 1)), X.max(axis=(0, 1)), habits, wishes)
    wanted = 3 * X.std(axis=(0, 1)) * rng.normal(size=(50, 24, 6)) * (rng.random((50, 24, 1)) < 0.8)
    series = limits.apply(wanted)
    assert_possible(series, X)
    assert (series == X[0])[wanted == 0].all() and (series != X[0]).any(axis=(0, 1)).all()
    np.testing.assert_allclose(limits.apply(series - X[0]), series)


def test_counterfactuals_are_possible_in_each_kind_of_variable(tmp_path):
    X, watched = office(0), [0]

    def rule(X):
        return X[:, 14:, watched[0]].mean(axis=1) > [720, 45, 1, 0.5][watched[0]]

    ki.explainers.LASTS(rule, max_queries=600, random_state=0).fit(X).save(tmp_path / "l.keras")
    lasts = ki.load(tmp_path / "l.keras", black_box=rule)
    for watched[0] in range(4):
        why = lasts.explain(X[1])
        assert_possible(why.counterfactual[None], X)
        changed = set(np.flatnonzero(why.saliency.any(axis=0)))
        assert changed == set(watched) if watched[0] < 3 else 3 in changed <= {3, 4, 5}
    assert not lasts.explain(X[1], fixed="x6").found


@pytest.mark.parametrize("exact", [True, False])
def test_one_variable_is_changed_where_a_little_of_all_would_be_nearer(refit, plant, exact, monkeypatch):
    X = plant - plant.mean(axis=(0, 1))
    clf = HandSet(linear_network([[0, 1], [0, 1], [0, 1]], steps=60)).fit(X, X.sum(axis=(1, 2)) > 0)
    monkeypatch.delattr(choice, "_by_swaps" if exact else "_by_terms")
    lasts = ki.explainers.LASTS(clf if exact else clf.predict, latent_dim=2, max_queries=600, random_state=0)
    lasts.fit(X[:40])
    for x in X[np.argsort(np.abs(X.sum(axis=(1, 2)) - 4))[:3]]:
        assert lasts.explain(x).summary().variable.tolist() in (["x1"], ["x2"])


def test_where_two_variables_must_change_they_do_so_for_part_of_the_time(refit, plant):
    def both(X):
        return expit(9 * np.minimum(X[:, :, 0].max(axis=1) - 1.5, X[:, :, 1].max(axis=1) - 101.5))

    why = refit(both, max_queries=2400).explain(plant[both(plant).argmin()], confidence=0.9)
    assert {change.variable for change in why.changes} == {"flow", "pressure"}
    assert (why.saliency > 0).mean() < 0.2


def test_no_counterfactual_breaks_a_sensor(lasts, plant, low):
    class Doubting:
        """The pressure's bump is its one way to another class, and that is unfamiliar."""

        knows_sensors, predict = True, staticmethod(lasts.black_box)

        def unfamiliar(self, X):
            return X.max(axis=1) > [9, 101, 9]

    explainer = ki.explainers.LASTS(Doubting(), vae=lasts.vae_, max_queries=400, random_state=0).fit(plant)
    assert not explainer.explain(low[0]).found
    assert explainer.explain(plant[bump(plant) > 101][0]).found


def test_a_regressor_takes_a_range(refit, plant, low):
    model = LinearRegression().fit(plant.reshape(240, -1), 10 * bump(plant) - 1000)
    lasts = refit(model)
    for target, words in [((12, None), "at least 12"), ((8, 8.5), "between 8 and 8.5")]:
        why = lasts.explain(low[0], target)
        before, after = model.predict(np.stack([low[0], why.counterfactual]).reshape(2, -1))
        assert (why.label, why.counterfactual_label) == pytest.approx((before, after))
        assert target[0] <= after <= (target[1] or 15) and why.summary().variable.tolist() == ["pressure"]
        assert str(why.counterfactual_rule).endswith(f"then the prediction is {words}.")
    for options, message in [
        ({}, "must be a range"),
        ({"target": (None, 50)}, "at most 50 already"),
        ({"target": (12, 20), "confidence": 0.9}, "a regressor has none"),
    ]:
        with pytest.raises(ValueError, match=message):
            lasts.explain(low[0], **options)


def test_gaps_stay_gaps(lasts, plant, low):
    holes = np.random.default_rng(0).random(plant.shape) < 0.2
    holes[::3, :, 2] = holes[::2, :7] = True
    background, x = np.where(holes, np.nan, plant)[:160], np.where(holes[0], np.nan, low[0])
    explainer = ki.explainers.LASTS(lambda X: bump(X) > 101, latent_dim=2, max_queries=800, random_state=0)
    why = explainer.fit(background).explain(x)
    assert bump(why.counterfactual[None]) > 101 and explainer.agreement_ > 0.9
    for series in (why.counterfactual, *why.exemplars):
        np.testing.assert_array_equal(np.isnan(series), holes[0])
    assert why.factual_rule.holds(np.stack([x, why.counterfactual])).tolist() == [True, False]
    assert why.describe().startswith("x2 ") and np.isfinite(why.distance) and why.fidelity > 0.9


def test_a_table_lends_its_times(lasts, low):
    clock = pd.date_range("2024-03-14 10:00", periods=60, freq="min")
    why = lasts.explain(pd.DataFrame(low[0], clock, lasts.variable_names_))
    [change] = why.changes
    assert 38 <= change.first < change.last <= 51
    assert why.describe().endswith(f" from 10:{change.first}:00 to 10:{change.last}:00")


WAVE = np.resize([1.0, -1.0], 20)


@pytest.mark.parametrize(
    ("before", "change", "words"),
    [
        (1e9 + WAVE, 2.3 * (np.arange(20) >= 12), "flow 2.3 higher from step 12 on"),
        (WAVE, -WAVE / 2, "flow's spread 0.5 lower throughout"),
        (0 * WAVE, (np.arange(20) - 9.5) / 4, "flow's slope 0.25 per step higher throughout"),
        (WAVE, 4 + 3 * WAVE, "flow 4 higher and its spread 3 higher throughout"),
        (0 * WAVE, 1.0 * (np.arange(20) < 5), "flow 1 instead of 0 until step 4"),
        (
            WAVE,
            np.repeat([0.5, -2, 0.5], [7, 6, 7]),
            "flow 2 lower from step 7 to step 12; flow 0.5 higher until step 6; "
            "flow 0.5 higher from step 13 on",
        ),
        (WAVE, -2 * WAVE, "flow in another shape, up to 2 lower, throughout"),
        (
            WAVE,
            np.r_[0, 1, 1, np.zeros(12), -9, -9, -9, 0, 0],
            "flow 9 lower from step 15 to step 17; flow 1 higher from step 1 to step 2",
        ),
    ],
)
def test_changes_are_told_by_their_traits(before, change, words):
    assert (
        in_words(changes_of(before[:, None], (before + change)[:, None], ("flow",), np.ones(1)), 20) == words
    )
