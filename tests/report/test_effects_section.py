import numpy as np

import keras_incnn as ki
from keras_incnn.explainers.effects.fitting import fit_effects
from tests.hand_set import HandSet, linear_network, noise


def test_the_page_opens_on_pythons_sentences_and_curves(reader, whole):
    clf, shown = whole.clf, ".effects:not([hidden])"
    reader.open(whole.path)
    for choice, target in enumerate([None, *clf.classes_]):
        reader.choose("effect-class", choice)
        effects = list(clf.effects(target).values())
        assert reader.texts(f"{shown} .sentence") == [str(effect) for effect in effects]
        line, curve = reader.find(f"{shown} .chart").get_property("data")[2], effects[0].curve
        np.testing.assert_allclose(
            line["y"], np.interp(line["x"], curve["value"], curve["effect"]), atol=0.01
        )
    parts = ki.explainers.Contributions(clf).explain(whole.X)
    reader.open(whole.path, "#sample-3")
    assert reader.texts("#why") == [f"{parts.sentence(3)}."]


def test_two_named_classes_are_told_for_the_rarer_and_a_shape_is_drawn(reader, tmp_path):
    X = noise(200, steps=12)
    network = linear_network([[1, -1], [0, 0], [0, 0]], steps=12)
    clf = HandSet(network).fit(X, np.where(X[:, :, 0].sum(axis=1) > 2, "anomaly", "normal"))
    reader.open(ki.write_report(tmp_path / "level.html", clf, X[:10], counterfactuals=0))
    assert reader.texts(".sentence")[0] == str(clf.effects("anomaly")["x1"])

    zigzag = np.outer(X[:, 2:10, 0] @ np.resize([1, -1], 8), [-1, 1])
    clf.effects_["tables"] = fit_effects(X, {(0,): zigzag}, zigzag.argmax(axis=1), np.arange(200))
    reader.open(ki.write_report(tmp_path / "shape.html", clf, X[:10], counterfactuals=0))
    drawn = reader.find(".effects .chart").get_property("data")[2]["y"]
    np.testing.assert_allclose(drawn, clf.effects("anomaly")["x1"].shapes[0].mean[0], atol=1e-6)
