"""Finding one's way in the page, on a laptop, on a phone and on paper, in each browser."""

import base64
import re
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import keras_incnn as ki
from keras_incnn.report import samples
from keras_incnn.results import Interactions
from tests.hand_set import HandSet, linear_network, noise
from tests.report import browser

pytestmark = pytest.mark.parametrize("reader", browser.PROGRAMS, indirect=True)
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 640}
WARNING = "These predictions are not to be trusted."

# Whether the middle of an element is what the reader sees at that place.
_IN_VIEW = """
const box = arguments[0].getBoundingClientRect();
return arguments[0].contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """52 variables and 22 classes, with long names that differ midway. The page holds 30 of 66 samples."""
    names = [f"Cooling water pump {i:02} drive-end bearing temperature (degC)" for i in range(1, 53)]
    classes = np.array([f"Cooling water pump {i:02} drive-end bearing overheats" for i in range(1, 23)])
    codes = np.arange(66) % 22
    X = noise(66, variables=52) + 3 * np.eye(52, dtype=np.float32)[codes, None]
    clf = HandSet(linear_network(np.eye(52, 22))).fit(X, classes[codes], variable_names=names)
    clock = pd.date_range("2024-03-14 08:00+01:00", periods=66 * 6, freq="10s")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_MOST_SAMPLES", 30)
        path = ki.write_report(
            tmp_path_factory.mktemp("report") / "plant.html",
            clf,
            X,
            classes[np.where(np.arange(66) < 4, 5, codes)],
            starts=6 * np.arange(66),
            times=clock.array.reshape(66, 6),
            notes=["Read plant.csv", f"Variables (52): {', '.join(names)}", f"Classes: {', '.join(classes)}"],
            warnings=[WARNING],
            interactions=Interactions(
                {(*names[:2],): 0.3}, {(*names[:2],): 0.001}, 0.05, (*names,), 1326, 66
            ),
            counterfactuals=0,
        )
    return SimpleNamespace(path=path, clf=clf, clock=clock)


def shown(reader):
    return int(reader.texts("#sample-name")[0].split()[1])


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_long_names_are_told_apart_and_the_findings_come_first(reader, plant, screen):
    reader.open(plant.path, **screen)
    for labels in (
        "#importances .ytick",
        "#parts .ytick",
        "#confusion tbody th",
        "#pairs tbody th",
        "#probabilities th",
        "#importance-class option",
        "#predicted option",
        "#maps .annotation-text",
    ):
        texts = reader.texts(labels)
        numbers = [number for text in texts for number in re.findall(r"pump (\d\d)|…(\d\d)", text)]
        assert len(set(numbers)) == len(numbers) >= max(len(texts) - 2, 8), texts
    # A chooser cuts off what does not fit in it.
    cut = """
    const ruler = document.createElement("canvas").getContext("2d");
    return [...document.querySelectorAll("select:not(#sample) option")].filter((option) => {
      const {fontSize, fontFamily} = getComputedStyle(option.parentElement);
      ruler.font = `${fontSize} ${fontFamily}`;
      return ruler.measureText(option.text).width > option.parentElement.clientWidth - 20;
    }).length
    """
    assert reader.run(cut) == 0
    assert reader.run("return document.documentElement.scrollWidth") <= screen["width"]
    for first in ("#warnings p", "#headline .figure"):
        assert reader.run(_IN_VIEW, reader.find(first))
    assert reader.find("#warnings").text == WARNING and "Variables (52)" in reader.find("#notes").text


def test_on_a_phone_numbers_and_their_headings_stay_in_view(reader, plant):
    reader.open(plant.path, **PHONE).numbers("importances")
    reader.run("arguments[0].scrollIntoView()", reader.find("#importances ~ details"))
    for cell in ("th", "td", "td:last-child"):
        assert reader.run(_IN_VIEW, reader.find(f"#importances ~ details tbody {cell}"))

    to_the_end = "arguments[0].scrollIntoView({block: 'center'}); arguments[0].scrollTo(9999, 9999)"
    reader.run(to_the_end, reader.find(".scroll:has(#confusion)"))
    column = ":nth-last-child(2)"
    for cell in (f"thead tr + tr > {column}", "tbody tr:last-child th", f"tbody tr:last-child > {column}"):
        assert reader.run(_IN_VIEW, reader.find(f"#confusion {cell}")), cell


def test_a_sample_that_the_page_lacks_is_not_replaced_by_another(reader, plant):
    absent = min(set(range(66)) - set(reader.open(plant.path).listed()))
    for number, words in [(absent, f"does not hold sample {absent}"), (66, "numbered from 0 to 65")]:
        reader.open(plant.path, f"#sample-{number}")
        reader.wait(lambda words=words: words in reader.find("#no-sample").text)
        assert not reader.find("#chosen").is_displayed()
    reader.find("#next").click()
    assert reader.find("#chosen").is_displayed() and not reader.find("#no-sample").is_displayed()


def test_times_are_the_files_own(reader, plant):
    reader.open(plant.path, "#sample-2")
    assert reader.find("#origin").text == f"start 12, time {plant.clock[12]}, end_time {plant.clock[17]}"
    times = plant.clock[12:18].strftime("%H:%M:%S").tolist()
    assert reader.texts("#maps .xtick text") == times == [row[0] for row in reader.numbers("maps")[1:]]
    assert reader.texts("#maps .xtitle") == ["Time (2024-03-14, UTC+01:00)"]
    assert reader.hover("maps", 3, 1, 3)[-2].startswith("2024-03-14 08:02:30+01:00: ")


def test_shares_are_rounded_once_and_only_marks_that_occur_are_explained(reader, plant):
    _, *rows, _ = reader.open(plant.path).numbers("importances")
    shares = list(plant.clf.importances().scores.values())[:12]
    assert [row[1] for row in rows] == [f"{share:.1%}" for share in shares]
    assert not re.search(r"striped|pale bar", reader.find("main").text)


def test_paper_has_the_warning_and_no_stranded_heading(reader, plant, require):
    require("pdftotext")
    pdf = base64.b64decode(reader.open(plant.path).driver.print_page())
    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True)
    pages = [page.strip() for page in text.stdout.decode().split("\f") if page.strip()]
    assert len(pages) > 2 and WARNING in pages[0]
    assert not {page.splitlines()[-1].strip() for page in pages} & set(reader.texts("h2, h3"))


def test_back_and_a_reload_keep_the_view(reader, whole):
    def view():
        return shown(reader), reader.listed(), reader.find("#importance-class").get_property("value")

    reader.open(whole.path)
    views = [view()]
    for act in (
        lambda: reader.choose("importance-class", 1),
        lambda: reader.find("#confusion button[data-truth='0'][data-predicted='0']").click(),
        lambda: reader.find("#next").click(),
    ):
        act()
        assert view() not in views
        views.append(view())
    reader.driver.refresh()
    browser.until_drawn(reader.driver)
    assert view() == views.pop()
    for before in reversed(views):
        reader.driver.back()
        reader.wait(lambda before=before: view() == before)


def test_a_count_opens_a_counterfactual_and_that_of_a_mistake_puts_it_right(reader, whole):
    reader.open(whole.path).choose("kind", "counterfactual")
    explained, predicted, skipped = reader.listed(), whole.clf.predict(whole.X), False
    assert {4, 9} <= set(explained)
    for index in explained:
        truth, answer = whole.clf.target_.encode([whole.y[index], predicted[index]])
        reader.find(f"#confusion button[data-truth='{truth}'][data-predicted='{answer}']").click()
        assert shown(reader) in explained
        skipped |= shown(reader) != reader.listed()[0]
        if truth != answer:
            assert reader.find("#what-if-title").text == "What would have made it right"
            assert reader.find("#becomes b").text == whole.y[index]
    assert skipped


def test_a_rules_picture_shows_why_a_shape_matches(reader, whole):
    reader.open(whole.path, "#sample-4")
    _, *traces = reader.run("return arguments[0].data.map(({x, y}) => ({x, y}))", reader.find("#shapes"))
    titles = reader.texts("#shapes .annotation-text")[::2]
    assert len(traces) == 3 * len(titles) >= 6
    for title, band, series, shape in zip(titles, traces[::3], traces[1::3], traces[2::3], strict=True):
        off = np.array(series["y"])[shape["x"]] - shape["y"]
        allowed = abs(band["y"][0] - band["y"][-1]) / 2
        assert (np.sqrt(np.mean(off**2)) <= allowed) == (" has " in title)
