"""The default network leaves a broken sensor out, and measures sensors against their conditions."""

import pickle

import numpy as np
import pytest

import keras_incnn as ki

NAMES = ("pressure", "flow", "temp")


def pump(seed, samples=300):
    """The label raises the pressure by one spread."""
    y = np.arange(samples) % 2
    X = np.random.default_rng(seed).normal([5, 80, 20], [1, 9, 2], (samples, 20, 3))
    X[:, :, 0] += y[:, None]
    return X.astype(np.float32), y


X, Y = pump(1, 100)


@pytest.fixture(scope="module")
def clf():
    return ki.InCNNClassifier(random_state=0).fit(*pump(0), variable_names=NAMES)


BROKEN = {
    "× 14.5": X * [14.5, 1, 1],
    "× 1000": X * [1000, 1, 1],
    "0": X * [0, 1, 1],
    "-999": X * [0, 1, 1] - [999, 0, 0],
    "1e38": X * [0, 1, 1] + [1e38, 0, 0],
    "empty": X * [np.nan, 1, 1],
}


@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_the_other_sensors_answer_for_a_broken_one_and_are_unsure(clf, broken):
    assert (clf.unfamiliar(broken) == [True, False, False]).all()
    np.testing.assert_allclose(clf.predict_proba(broken), clf.predict_proba(BROKEN["empty"]), atol=1e-5)
    assert clf.predict_proba(broken).max() < 0.75


def test_a_few_placeholders_do_not_turn_the_answer(clf):
    broken = X.copy()
    broken[:, -4:, 0] = -999
    assert clf.unfamiliar(broken)[:, 0].all()
    assert clf.score(broken, Y) > 0.9
    assert clf.predict_proba(broken).max() < 0.9


@pytest.mark.parametrize("change", [np.nan, 0, 1000])
def test_a_broken_minor_sensor_is_named_and_costs_little(clf, change):
    broken = X * [1, 1, change]
    assert (clf.unfamiliar(broken) == [False, False, True]).all()
    np.testing.assert_allclose(clf.predict_proba(broken), clf.predict_proba(X), atol=0.1)
    assert clf.predict_proba(broken).max() > 0.99


def test_a_minor_sensor_is_not_followed_far_out(clf):
    fahrenheit = X * [1, 1, 1.8] + [0, 0, 40]
    assert np.isnan(clf.model_.get_layer("familiarity")(fahrenheit)[:, :, 2]).all()


def test_a_solved_keras_model_doubts_as_far_as_a_sensor_matters():
    model, mixed = (
        ki.training.solve(ki.InCNN((20, 3), 2), *pump(0)),
        np.r_[X * [1, 1, 0], X + np.array([10, 0, 0])],
    )
    sure = np.max(model(mixed), axis=1)
    assert sure[100:].max() < 0.9 < 0.99 < sure[:100].max()


@pytest.mark.parametrize(("shift", "label"), [(10, 1), (30, 1), (-15, 0)])
def test_a_plausible_extreme_keeps_its_class_and_is_never_near_certain(clf, shift, label):
    extreme = X + np.float32([shift, 0, 0])
    probability = clf.predict_proba(extreme)[:, label]
    assert 0.6 < probability.min() <= probability.max() < 0.9


def test_contributions_and_the_keras_model_agree_with_the_answer(clf):
    mixed = np.r_[X[:4], X[:4] + np.float32([10, 0, 0]), BROKEN["0"][:4], X[:4] * [1, 1000, 1]].astype(
        "float32"
    )
    parts, probabilities = ki.explainers.Contributions(clf).explain(mixed, 1), clf.predict_proba(mixed)
    np.testing.assert_allclose(parts.baseline + parts.by_term.sum(axis=1), parts.logit, atol=1e-4)
    np.testing.assert_allclose(1 / (1 + np.exp(-2 * parts.logit)), probabilities[:, 1], atol=1e-4)
    np.testing.assert_allclose(clf.model_(mixed), probabilities, atol=1e-4)
    np.testing.assert_allclose(parts.by_term[8:12, 0], 0, atol=0.05)


def test_an_unfamiliar_sensor_widens_an_interval_as_far_as_it_matters():
    train = pump(0)[0]
    noise = np.random.default_rng(2).normal(0, 0.5, len(train))
    reg = ki.InCNNRegressor(random_state=0).fit(train, 10 * train[:, :, 0].mean(axis=1) + noise)
    usual, minor, major, extreme = (
        np.ptp(reg.predict_interval(samples), axis=1).mean()
        for samples in (X, X * [1, 1, 0], BROKEN["0"], X + np.float32([10, 0, 0]))
    )
    assert minor < 1.3 * usual < 4 * usual < min(major, extreme)


def under_load(seed, samples=300):
    """A load that moves the heat by twenty spreads, where the fault moves it by one."""
    rng, y = np.random.default_rng(seed), np.arange(samples) % 2
    load = rng.uniform(0, 10, (samples, 1)) + rng.normal(0, 0.1, (samples, 20))
    heat = 40 + 0.66 * load**2 + y[:, None] + rng.normal(size=(samples, 20))
    return np.stack([heat, load], axis=2), y


@pytest.fixture(scope="module")
def conditioned():
    clf = ki.InCNNClassifier(conditions=["load"], random_state=0)
    return clf.fit(*under_load(0), variable_names=["heat", "load"])


def test_conditions_uncover_a_small_fault_and_are_stored(conditioned):
    X, y = under_load(1)
    assert conditioned.score(X, y) > 0.95
    assert next(iter(conditioned.importances().scores)) == ("heat",)
    assert "for its conditions" in str(conditioned.effects()["heat",])
    copy = pickle.loads(pickle.dumps(conditioned))
    np.testing.assert_allclose(copy.model_(X[:20]), conditioned.predict_proba(X[:20]), atol=1e-3)


def test_a_broken_condition_brings_full_doubt(conditioned):
    X = under_load(1)[0] + np.array([0, 20])
    assert conditioned.unfamiliar(X)[:, 1].all()
    assert conditioned.predict_proba(X).max() < 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"conditions": ["speed"]}, "'speed', which is none of the variables"),
        ({"conditions": [3]}, "3, which is none of the variables"),
        ({"conditions": [1, 1]}, "distinct positions from 0 to 2"),
        ({"conditions": [0.5]}, "must be positions"),
        ({"conditions": NAMES}, "leave a sensor"),
        ({"conditions": ["flow"], "filters": (3,)}, "default network"),
    ],
)
def test_bad_conditions_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ki.InCNNClassifier(**arguments).fit(X, Y, variable_names=NAMES)
