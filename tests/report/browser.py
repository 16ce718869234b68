"""Headless browsers from the PATH, for the report's tests and its benchmark."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox", "geckodriver")}
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def start(name="chromium"):
    # With both paths given, Selenium downloads nothing.
    binary, server = map(shutil.which, PROGRAMS[name])
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = binary, True
        options.add_argument("--headless")
        return webdriver.Firefox(options, webdriver.FirefoxService(server))
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in _FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(server))


def resize(driver, width, height=900):
    size = {"width": width, "height": height}
    if driver.name == "firefox":
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)
    else:
        metrics = size | {"deviceScaleFactor": 1, "mobile": width < 600}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def visit(driver, path, fragment=""):
    """Open the file afresh. Returns the seconds until its charts were drawn and painted."""
    driver.get("about:blank")
    driver.get(path.resolve().as_uri() + fragment)
    return until_drawn(driver)


def until_drawn(driver):
    drawn = "return performance.getEntriesByName('drawn')[0]?.startTime"
    return WebDriverWait(driver, 60, 0.05).until(lambda _: driver.execute_script(drawn)) / 1000
