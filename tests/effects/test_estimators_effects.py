import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import keras_incnn as ki
from tests.classifiers import LABELS, NAMES, fitted
from tests.hand_set import HandSet, linear_network, noise

FIRST = NAMES[:1]


@pytest.mark.parametrize("head", ["network", "logistic"])
def test_each_class_has_its_own_direction(head):
    clf = fitted("incnn", head)
    effects = [clf.effects(label)[FIRST] for label in LABELS]
    assert [effect.direction for effect in effects] == ["lower", "middle", "higher"]
    assert [effect.target for effect in effects] == LABELS.tolist()
    assert next(iter(clf.effects())) == FIRST


def test_the_curve_is_the_contribution_and_the_second_class_is_the_default():
    X = noise(400)
    clf = HandSet(linear_network([[-1, 1], [0, 0], [0, 0]])).fit(
        X, np.where(X[:, :, 0].sum(1) > 0, "on", "off")
    )
    how = clf.effects()
    assert (list(how), how.target, how["x1"].trait, how["x1"].direction) == (
        [("x1",)],
        "on",
        "level",
        "higher",
    )
    assert clf.effects("off")["x1"].direction == "lower"

    new = noise(20, seed=1) / 2
    parts, curve = ki.explainers.Contributions(clf).explain(new, "on"), how["x1"].curve
    told = np.interp(new[:, :, 0].mean(axis=1), curve["value"], curve["effect"])
    np.testing.assert_allclose(told, parts.by_term[:, 0], atol=0.15)
    [best] = parts.strongest("x1", 1)
    assert parts.sentence(best).startswith(f"x1's level was {new[best, :, 0].mean():.2f}, where −0.")
    assert parts.sentence(best).endswith(f"is usual for off: {parts.by_term[best, 0]:+.1f} for on")
    many = parts.strongest("x1", 5)
    assert parts.sentence(many).endswith(f"{parts.by_term[many, 0].mean():+.1f} for on")
    idle = replace(parts, term_map=np.zeros_like(parts.term_map))
    assert (idle.reasons(), idle.sentence()) == ([], "No variable moves this answer")
    with pytest.raises(ValueError, match="one class"):
        ki.explainers.Contributions(clf).explain(new).sentence(slice(None))


def test_a_saved_model_tells_the_same(tmp_path):
    clf = fitted("incnn")
    clf.save(tmp_path / "m.keras")
    loaded = ki.load(tmp_path / "m.keras")
    assert repr(loaded.effects()) == repr(clf.effects())
    assert loaded.effects()[FIRST].curve.equals(clf.effects()[FIRST].curve)


@pytest.mark.parametrize(
    ("kind", "head", "name"), [("incnn", "forest", "forest"), ("mtex", "network", "MTEX")]
)
def test_a_model_that_is_no_sum_refuses_by_name(kind, head, name):
    with pytest.raises(ValueError, match=rf"effects\(\) needs .*{name}"):
        fitted(kind, head).effects()


def test_a_model_of_format_1_says_to_fit_again_and_still_gives_reasons():
    clf = ki.load(Path(__file__).parents[1] / "storage" / "format_1" / "incnn.keras")
    with pytest.raises(ValueError, match="Fit it again"):
        clf.effects()
    parts = ki.explainers.Contributions(clf).explain(noise(1, *clf.input_shape_))
    assert f"{parts.by_term[0].max():+.1f} for " in parts.sentence()


def test_under_conditions_a_sensor_is_told_against_what_they_lead_one_to_expect():
    X = noise(400, steps=8, variables=2)
    wear = np.random.default_rng(1).uniform(-2, 2, 400)
    X[:, :, 1] = 500 + 20 * X[:, :, 0] + 0.3 * X[:, :, 1] + wear[:, None]
    reg = ki.InCNNRegressor(pairs=(), conditions=["load"], random_state=0)
    effect = reg.fit(X, 100 - 10 * wear, variable_names=["load", "heat"]).effects()["heat"]
    assert (effect.trait, effect.direction, effect.target) == ("level", "lower", None)
    assert np.interp([-1, 1], effect.curve["value"], effect.curve["effect"]) == pytest.approx(
        [10, -10], abs=2
    )
    assert str(effect).startswith("heat adds up to ") and "its level for its conditions is lower" in str(
        effect
    )
    told = ki.explainers.Contributions(reg).explain(X[[np.abs(wear - 1.5).argmin()]]).sentence()
    assert re.fullmatch(
        r"heat's level for its conditions was 1\.\d+, .*: that takes 1\d off the prediction", told
    )


def test_when_values_are_missing_is_told_as_such():
    X, y = np.random.default_rng(0).normal(size=(160, 12, 2)), np.arange(160) % 2
    X[y == 1, 8:, 1] = X[y == 0, :4, 1] = np.nan
    effect = ki.InCNNClassifier(random_state=0).fit(X, y).effects()[("x2",)]
    assert effect.trait == "missing" and "its time of missing values is later" in str(effect)


def test_a_placeholder_does_not_round_the_readings_away():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 12, 1)) / 2 + 3 + 2 * y[:, None, None]
    X[:20, 5] = 1e20
    sentence = str(ki.InCNNClassifier(random_state=0).fit(X, y).effects()[("x1",)])
    said = [float(number) for number in re.findall(r"(?:usually|against) ([\d.]+)", sentence)[:2]]
    assert 2 < said[1] < said[0] < 6, sentence
