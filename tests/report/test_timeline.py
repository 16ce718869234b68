"""The report of a log."""

import numpy as np
from selenium.webdriver.common.actions.action_builder import ActionBuilder

import keras_incnn as ki
from keras_incnn.data import sliding_windows, take
from tests.report.conftest import LABELS, NAMES


def log(rows):
    """Class 0 is normal, with an event of class 2 that has its label, and one that has none."""
    codes = np.zeros(rows, int)
    codes[300:400] = codes[-200:-100] = 2
    values = 100 + 20 * np.random.default_rng(2).normal(0, 0.5, (rows, 3))
    values[:, 0] += 40 * codes
    codes[-200:] = 0
    return values, LABELS[codes]


def write(path, clf, rows, part=slice(None)):
    values, labels = log(rows)
    windows = sliding_windows([values], [labels], 8, 40, groups=["<i>log"], variable_names=NAMES)
    windows = take(windows, part)
    return ki.write_report(path, clf, windows, counterfactuals=0), windows, clf.scan(values, labels)


def test_a_click_on_an_event_leads_to_its_explanation(reader, fitted, tmp_path):
    path, windows, line = write(tmp_path / "log.html", fitted(), 3000)
    reader.open(path)
    assert reader.find("main section").get_attribute("id") == "timeline"
    assert "Found 1 of 1 true events" in reader.find("#timeline-counts").text
    event = next(line.events.query("label == @LABELS[2] and verdict == 'false'").itertuples())
    mouse = ActionBuilder(reader.driver, duration=0)
    place = reader.run(
        """const chart = document.getElementById("log"), {xaxis} = chart._fullLayout;
        const box = chart.getBoundingClientRect();
        return [box.left + xaxis._offset + xaxis.l2p(arguments[0]), box.top + 60]""",
        (event.start + event.end) / 2 / 2,
    )
    mouse.pointer_action.move_to_location(*place).click()
    mouse.perform()
    assert reader.find("#event-name").text.startswith(f"alarm: {LABELS[2]} (false), rows {event.start:,} to ")
    assert reader.find("#event-why").text.startswith(event.why)
    reader.find("#event-sample").click()
    assert event.start <= windows.ends[int(reader.find("#sample").get_property("value"))] <= event.end
    reader.driver.back()
    reader.driver.back()
    reader.wait(lambda: not reader.find("#event").is_displayed())
    reader.numbers("log")
    assert len(reader.wait(lambda: reader.rows("#events tbody"))) == 1 + len(line.events)


def test_only_the_samples_rows_are_scored_and_recordings_of_one_class_get_no_timeline(
    fitted, whole, tmp_path
):
    page = write(tmp_path / "late.html", fitted(), 2000, slice(20, None))[0].read_text()
    assert "No true events" in page and "such as those trained on" in page
    assert 'id="timeline"' not in whole.path.read_text()
