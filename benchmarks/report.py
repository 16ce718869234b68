"""The report's size, and the time to write it, to open it and to show another sample.

    python -m benchmarks.report DATA_FOLDER [--tasks arem tennessee] [--windows 200 2000] [--keep FOLDER]

Needs `chromium` and `chromedriver` on the PATH.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import keras_incnn as ki
from benchmarks import datasets
from tests.report import browser

_TASKS = {"arem": datasets.arem_by_recording, "tennessee": datasets.tennessee_eastman}
_OPENINGS = 3
_SETTLING_SECONDS = 2
_NEXT_SAMPLE = """
const [done, start] = [arguments[0], performance.now()];
document.getElementById("next").click();
requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
"""


def write_pages(data: Path, task: str, counts: list[int], folder: Path) -> dict[Path, tuple[int, float]]:
    """Reports of evenly spaced test windows, each with their count and the seconds to write it."""
    train, test = _TASKS[task](data)
    names = datasets.AREM_VARIABLES if task == "arem" else None
    clf = ki.InCNNClassifier(random_state=0).fit(*train, variable_names=names)
    lasts = ki.explainers.LASTS(clf, random_state=0).fit(train.X)
    pages = {}
    for count in np.minimum(counts, len(test.y)).tolist():
        X, y, groups = test.take(np.linspace(0, len(test.y) - 1, count).astype(int))
        path, start = folder / f"{task}-{count}.html", time.perf_counter()
        ki.write_report(path, clf, X, y, groups=groups, train=train, lasts=lasts)
        pages[path] = count, time.perf_counter() - start
    return pages


def open_page(path: Path, pause: float) -> tuple[list[float], list[float]]:
    """Seconds until every chart is painted, and until the next sample is.

    Each opening has a new browser, with nothing cached, that started `pause` seconds before.
    """
    openings, steps = [], []
    for _ in range(_OPENINGS):
        with browser.start() as driver:
            browser.resize(driver, 1280)
            time.sleep(pause)
            openings.append(browser.visit(driver, path))
            steps.append(driver.execute_async_script(_NEXT_SAMPLE))
    return openings, steps


def spread(seconds: list[float]) -> str:
    return f"{np.median(seconds):.2f} ({min(seconds):.2f}–{max(seconds):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=_TASKS, default=["arem"])
    parser.add_argument("--windows", nargs="+", type=int, default=[200])
    parser.add_argument("--keep", type=Path, help="Leave the pages in this folder.")
    arguments = parser.parse_args()
    print("| Data | Windows | MB | Writing, s | Opening, s | While the browser starts, s | Next sample, s |")
    print("| --- " * 7 + "|")
    with TemporaryDirectory() as folder:
        for task in arguments.tasks:
            pages = write_pages(arguments.data, task, arguments.windows, arguments.keep or Path(folder))
            for path, (count, writing) in pages.items():
                openings, steps = open_page(path, _SETTLING_SECONDS)
                at_start, _ = open_page(path, 0)
                cells = [task, f"{count:,}", f"{path.stat().st_size / 1e6:.1f}", f"{writing:.1f}"]
                cells += map(spread, (openings, at_start, steps))
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
