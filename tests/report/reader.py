"""What a reader does with the page, in either browser."""

import json

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.report import browser

_POINT = """
const [chart, step, trace, point] = arguments;
chart.scrollIntoView({block: "center"});
const {xaxis, yaxis} = chart._fullLayout, box = chart.getBoundingClientRect();
const y = chart.data[trace].y[point];
return [box.left + xaxis._offset + xaxis.l2p(step), box.top + yaxis._offset + yaxis.l2p(y)];
"""
_START_OVER = """
for (const details of document.querySelectorAll("details")) details.open = false;
scrollTo(0, 0);
location.hash = arguments[0] || "#top";
"""
_SETTLED = """
const charts = [...document.querySelectorAll(".chart")].filter((chart) => chart.clientWidth);
return charts.every((chart) => chart.layout.width === chart.clientWidth);
"""


class Reader:
    def __init__(self, driver):
        self.driver, self.path, self.logged = driver, None, []
        if driver.name == "firefox":
            driver.script.add_javascript_error_handler(self.logged.append)
            driver.script.add_console_message_handler(self.logged.append)

    def open(self, path, fragment="", width=1200, height=900, afresh=False):
        """Loading is slow, so a page that is open only gets the new address."""
        browser.resize(self.driver, width, height)
        if afresh or path != self.path:
            browser.visit(self.driver, path, fragment)
        else:
            self.run(_START_OVER, fragment)
        self.path = path
        self.wait(lambda: self.run(_SETTLED))
        return self

    def complaints(self):
        """What the page has logged or fetched since the last call. Only Chromium lists its requests."""
        if self.driver.name == "firefox":
            return [self.logged.pop().text for _ in range(len(self.logged))]
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
        ours = [r for r in requests if r["documentURL"].startswith("file:") and r["type"] != "Document"]
        fetched = [r["request"]["url"] for r in ours if not r["request"]["url"].startswith("data:")]
        return fetched + self.driver.get_log("browser")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())"
        return self.run(script, selector)

    def choose(self, control, value):
        Select(self.find(f"#{control}")).select_by_value(str(value))

    def rows(self, selector):
        script = """
        const cells = (row) => [...row.cells].map(cell => cell.textContent.trim());
        return [...document.querySelectorAll(arguments[0])].map(cells)
        """
        return self.run(script, f"{selector} tr")

    def numbers(self, chart):
        """The table under a chart, opened by keyboard: its heading row, then the others."""
        if not self.find(f"#{chart} ~ details").get_property("open"):
            self.find(f"#{chart} ~ details summary").send_keys(Keys.ENTER)
        return self.wait(lambda: self.rows(f"#{chart} ~ details"))

    def point(self, chart, x, trace, point):
        """The place on the screen that lies at `x`, and at the height of one point of a trace."""
        return self.run(_POINT, self.find(f"#{chart}"), x, trace, point)

    def hover(self, chart, *where):
        """The tooltip's lines, with the mouse at that `point`."""
        mouse = ActionBuilder(self.driver, duration=0)
        mouse.pointer_action.move_to_location(*self.point(chart, *where))
        mouse.perform()
        return self.wait(lambda: self.texts(f"#{chart} .hovertext tspan.line"))

    def listed(self):
        return self.run("return [...document.getElementById('sample').options].map(e => Number(e.value))")

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def wait(self, condition):
        return WebDriverWait(self.driver, 20, 0.05).until(lambda _: condition())
