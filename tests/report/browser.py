"""A headless Chromium from the PATH, for the report's tests and its benchmark."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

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


def missing():
    """The programs that are needed, and not on the PATH."""
    return [name for name in ("chromium", "chromedriver") if shutil.which(name) is None]


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in _FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With both paths given, Selenium downloads nothing.
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def resize(driver, width, height=900):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def visit(driver, path, fragment=""):
    """Open the file afresh. Returns the seconds until its charts were drawn and painted."""
    driver.get("about:blank")
    driver.get(path.resolve().as_uri() + fragment)
    drawn = "return performance.getEntriesByName('drawn')[0]?.startTime"
    return WebDriverWait(driver, 60, 0.05).until(lambda _: driver.execute_script(drawn)) / 1000
