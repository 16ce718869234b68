"""The page as its reader meets it. Every name in it is markup, mathematics or a template."""

from dataclasses import replace

import numpy as np
import pytest
from selenium.webdriver import Keys
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.svm import LinearSVC

import keras_incnn as ki
from keras_incnn.report import reliance
from tests.hand_set import HandSet, linear_network
from tests.report import browser


def number(text):
    return float(text.replace("−", "-").strip("<>%"))


def numbers(rows):
    return np.array([[number(cell) for cell in row] for row in rows])


def test_the_model_has_pythons_numbers(reader, whole):
    clf = whole.clf
    reader.open(whole.path)
    assert reader.find("#headline h2").text == "Balanced accuracy on 6 unseen recordings"
    balanced = balanced_accuracy_score(whole.y, clf.predict(whole.X))
    assert reader.find("#headline .figure").text == f"{balanced:.3f}"
    counts = numbers(row[1:-1] for row in reader.rows("#confusion tbody"))
    np.testing.assert_array_equal(counts, confusion_matrix(whole.y, clf.predict(whole.X)))

    for value, target in [(-1, None), (2, clf.classes_[2])]:
        reader.choose("importance-class", value)
        scores = clf.importances(target=target).scores
        _, *rows = reader.numbers("importances")
        assert [row[0] for row in rows] == [" × ".join(term) for term in scores]
        np.testing.assert_allclose([number(row[1]) / 100 for row in rows], list(scores.values()), atol=1e-3)
        np.testing.assert_allclose(
            reader.find("#importances").get_property("data")[0]["x"], list(scores.values()), atol=1e-5
        )

    [star] = reader.driver.find_elements("css selector", "#pairs .marked")
    assert (star.get_attribute("title"), star.text) == (" × ".join(clf.variable_names_[1:]), "★")


def test_a_chosen_sample_has_pythons_numbers(reader, whole):
    clf, x = whole.clf, whole.X[[13]]
    reader.open(whole.path).choose("sample", 13)
    shown = {row[0]: number(row[2]) / 100 for row in reader.rows("#probabilities")}
    np.testing.assert_allclose([shown[name] for name in clf.classes_], clf.predict_proba(x)[0], atol=1e-3)
    assert reader.find("#origin").text == "recording <i>1/4, start 4, end 11"

    parts = ki.explainers.Contributions(clf).explain(x)
    shown = {name: number(value) for name, value in reader.numbers("parts")[1:]}
    by_term = [shown[" × ".join(term)] for term in parts.terms]
    np.testing.assert_allclose(by_term, parts.by_term[0], atol=1e-3)
    assert f"{abs(parts.logit[0]):.2f}" in reader.find("#sum").text
    table = numbers(reader.numbers("maps")[1:])
    np.testing.assert_allclose(table[:, 1], parts.time_map[0], atol=1e-3)
    np.testing.assert_array_equal(table[:, 2::2].astype("float32"), x[0])
    np.testing.assert_allclose(table[:, 3::2], parts.variable_map[0], atol=1e-3)

    heat, *lines, _ = reader.find("#maps").get_property("data")
    np.testing.assert_allclose(heat["z"][::2], parts.variable_map[0].T, atol=1e-3)
    for line, values in zip(lines, x[0].T, strict=True):
        # The y axis counts pixels from the top.
        assert np.corrcoef(line["y"], values)[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize("variable", range(3))
def test_hovering_gives_the_name_as_text_and_the_value_in_its_units(reader, whole, variable):
    name, value, _ = reader.open(whole.path, "#sample-7").hover("maps", 5, 1 + variable, 5)
    assert name == whole.clf.variable_names_[variable]
    assert value == f"step 5: {whole.X[7, 5, variable]!s}"


def test_names_stay_text(reader, whole):
    names, classes = list(whole.clf.variable_names_), whole.clf.classes_.tolist()
    reader.open(whole.path)
    assert reader.driver.title == reader.find("h1").text == "</title><u>plant"
    assert reader.find("#notes").text == r"<u>a note\x1b[31m"
    assert reader.texts("#pairs tfoot th") == names
    assert reader.texts("#confusion tbody th") == classes
    assert set(reader.texts("#probabilities th")) == set(classes)
    assert reader.texts("#maps .annotation-text") == [
        "Time map",
        *names,
        "Contribution: against the class, for it",
    ]
    assert set(names[:2]) <= set(reader.texts("#importances .ytick")) & set(reader.texts("#parts .ytick"))
    assert reader.hover("importances", 0.1, 0, 0)[0] == names[0]
    assert reader.texts("img, u, i, svg a, main script") == []
    assert len(reader.texts("script")) == 3


def test_counterfactuals_are_those_of_lasts_and_go_to_mistakes_first(reader, whole):
    reader.open(whole.path).choose("kind", "counterfactual")
    wrong = np.flatnonzero(whole.clf.predict(whole.X) != whole.y)
    assert len(reader.listed()) == 3 and len(set(reader.listed()) & set(wrong)) == min(3, len(wrong))

    index = reader.listed()[-1]
    reader.choose("sample", index)
    why = whole.lasts.explain(whole.X[index], whole.y[index] if index in wrong else None, confidence=0.9)
    assert reader.find("#becomes b").text == why.counterfactual_label
    assert reader.find("#becomes").text.endswith(f", at {why.probability:.1%}, with {why.describe()}.")
    assert reader.texts("#rules dd") == [str(why.factual_rule), str(why.counterfactual_rule)]
    head, *rows = reader.numbers("counterfactual")
    changed = whole.X[index].copy()
    changed[:, [why.variable_names.index(name) for name in head[1::2]]] = numbers(rows)[:, 2::2]
    np.testing.assert_array_equal(changed, why.counterfactual)
    assert whole.clf.predict(changed[None])[0] == why.counterfactual_label != why.label


def test_filters(reader, whole):
    predicted, classes = whole.clf.predict(whole.X), whole.clf.classes_
    reader.open(whole.path).choose("kind", "wrong")
    assert reader.listed() == np.flatnonzero(predicted != whole.y).tolist()
    reader.choose("truth", 1)
    reader.choose("predicted", 1)
    assert reader.find("#no-sample").is_displayed() and not reader.find("#chosen").is_displayed()
    reader.find("#next").click()
    reader.choose("kind", "all")
    assert reader.listed() == np.flatnonzero((whole.y == classes[1]) & (predicted == classes[1])).tolist()
    assert reader.find("#maps svg").is_displayed()


def test_the_keyboard_reaches_everything(reader, whole):
    reader.open(whole.path, afresh=True)
    shown = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
    controls = reader.run(shown, "a, button, select, summary, [tabindex='0']")
    reached = []
    for _ in range(len(controls) + 3):
        reader.press(Keys.TAB)
        reached.append(reader.driver.switch_to.active_element)
    assert [control.tag_name for control in controls if control not in reached] == []

    reader.find("#confusion button[data-truth='0'][data-predicted='0']").send_keys(Keys.ENTER)
    first, second, third, *_ = reader.listed()
    reader.press(Keys.HOME)
    for keys, index in [((), first), ((Keys.ARROW_DOWN,), second), ((Keys.TAB, Keys.TAB, Keys.ENTER), third)]:
        reader.press(*keys)
        assert reader.find("#sample-name").text.startswith(f"Sample {index} ")
    assert reader.driver.current_url.endswith(f"#sample-{third}&truth=0&predicted=0")


def test_it_fits_a_turned_phone_and_a_tap_gives_the_value(reader, whole):
    overflow = """
    const parts = [...document.querySelectorAll(".card, select, .chart svg, .chart text")];
    return parts.map(e => e.getBoundingClientRect()).filter(b => b.left < 0 || b.right > arguments[0]).length
    """
    reader.open(whole.path, width=740)
    browser.resize(reader.driver, 340)
    reader.wait(lambda: reader.driver.execute_script(overflow, 340) == 0)
    left, top = reader.point("maps", 3, 1, 3)
    for kind, points in [("touchStart", [{"x": left, "y": top}]), ("touchEnd", [])]:
        reader.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert reader.wait(lambda: reader.texts("#maps .hovertext tspan.line"))[1].startswith("step 3: ")
    reader.numbers("maps")
    assert reader.driver.execute_script("return document.documentElement.scrollWidth") == 340


@pytest.mark.parametrize(("kind", "head"), [("mtex", "network"), ("incnn", "forest"), ("mtex", LinearSVC())])
def test_other_models_say_whose_each_picture_is(reader, fitted, held_out, tmp_path, kind, head):
    clf, X = fitted(kind, head), np.asarray(held_out)
    reader.open(ki.write_report(tmp_path / "r.html", clf, X, counterfactuals=0), "#sample-8")
    assert reader.find("#verdict").text == f"The model answers {clf.predict(X)[8]}."
    assert bool(reader.rows("#probabilities")) == hasattr(clf, "predict_proba")
    maps, table = ki.explainers.LayerCAM(clf).explain(X), numbers(reader.numbers("maps")[1:])
    np.testing.assert_allclose(table[:, 1], maps.time_map[8], atol=1e-3)
    np.testing.assert_allclose(table[:, 3::2], maps.variable_map[8], atol=1e-3)
    # The first variable alone decides the class.
    assert reader.numbers("parts")[1][0] == clf.variable_names_[0]

    warned = reader.texts("#whose-maps")
    assert len(warned) == (head != "network") and all(
        f"not the {clf.head_name_} head" in text for text in warned
    )
    sources = reader.texts(".source")
    assert sum(f"{clf.head_name_} head" in text for text in sources) == (0 if head == "network" else 4)
    assert not any("Exact" in text for text in sources)


def test_a_network_that_ignores_its_input_gets_no_false_explanation(reader, whole, train, tmp_path):
    clf, forest = (
        HandSet(linear_network(np.zeros((3, 3)), steps=8), head).fit(train) for head in ("network", "forest")
    )
    lasts = ki.explainers.LASTS(clf, vae=whole.lasts.vae_, max_queries=100, random_state=0).fit(train)
    reader.open(ki.write_report(tmp_path / "r.html", clf, whole.X, lasts=lasts, counterfactuals=1))
    assert reader.find("#top-term .figure").text == "Nothing"
    assert reader.find("#no-counterfactual").text.startswith("No counterfactual was found")
    assert not reader.find("#what-if").is_displayed()

    reader.open(ki.write_report(tmp_path / "forest.html", forest, whole.X, counterfactuals=0))
    assert reader.find("#empty-map").is_displayed()
    assert reader.texts("#maps .annotation-text")[0] == "Time map (empty)"


def test_gaps_broken_sensors_and_unsupported_terms_are_shown(reader, whole, tmp_path, monkeypatch):
    clf, X = whole.clf, whole.X[:4].copy()
    X[:, 2:4, 0], X[1, :, 1] = np.nan, 1e6
    first, second, third = ((name,) for name in clf.variable_names_)
    shares = {first: 0.5, second: 0.3, third: 0.2}
    found = replace(
        clf.importances(), scores=shares, supported=[second, third], alternatives=((second, third),)
    )
    monkeypatch.setattr(reliance, "shares_of", lambda *_: found)
    path = ki.write_report(tmp_path / "r.html", clf, X, lasts=whole.lasts, counterfactuals=4)

    reader.open(path, "#sample-1")
    assert [row[1] for row in reader.numbers("importances")[1:]] == ["50.0% ?", "30.0%", "20.0%"]
    assert reader.texts(".remark") == [f"{second[0]} and {third[0]} repeat each other: either would do."]
    assert "may be chance" in reader.find("#top-term").text and reader.find(".if-doubtful").is_displayed()
    assert reader.find("#unfamiliar").text.startswith(f"Unlike anything in training: {second[0]}.")
    reader.choose("sample", 0)
    assert not reader.find("#unfamiliar").is_displayed()
    for chart in ("maps", "counterfactual"):
        assert [row[2] == "missing" for row in reader.numbers(chart)[1:]] == np.isnan(X[0, :, 0]).tolist()
