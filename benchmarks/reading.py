"""Time and peak memory of reading tables into windows, beside `pandas.read_csv` alone.

The tables are generated into the folder given, and used again if they are there.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from keras_incnn.data import read

VARIABLES = 6
SIZES = {"table": (10**6, 1), "large": (10**7, 1), "folder": (150_000, 300)}
SIZES |= {"narrow": (10**6, 1), "narrow-large": (10**7, 1)}
READERS = {
    "`read` and `windows`": lambda path: read(path, label="state").windows(20),
    '`pandas.read_csv(engine="pyarrow")`': lambda path: with_pandas(path, engine="pyarrow"),
}


def with_pandas(path: Path, **options: object) -> list[pd.DataFrame]:
    return [pd.read_csv(file, **options) for file in (path.iterdir() if path.is_dir() else [path])]


def write_data(path: Path, rows: int, files: int) -> None:
    if "narrow" in path.name:
        return write_narrow(path, rows)
    if files == 1:
        return write_table(path, rows)
    path.mkdir()
    for number in range(files):
        write_table(path / f"{number}.csv", rows // files)


def write_table(path: Path, rows: int) -> None:
    """A time, the variables, and a state that changes every 5,000 rows and shows in the first of them."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    state = row // 5000 % 3
    columns = {
        "timestamp": np.datetime64("2024-01-01", "ms") + 50 * row,
        **{f"s{i + 1}": (rng.normal(size=rows) + state * (i == 0)).round(3) for i in range(VARIABLES)},
        "state": pa.array(["idle", "running", "fault"]).take(state),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_narrow(path: Path, rows: int) -> None:
    """A reading a row. The sensors take turns, so that no two share a time."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    columns = {
        "timestamp": np.datetime64("2024-01-01", "ms") + 50 * row,
        "tag": pa.array([f"s{i + 1}" for i in range(VARIABLES)]).take(row % VARIABLES),
        "value": rng.normal(size=rows).round(3),
        "state": pa.array(["idle", "running", "fault"]).take(row // 5000 % 3),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure(reader: str, path: Path) -> tuple[float, float]:
    """CPU seconds, and the process's peak in MB (Linux counts it in kB)."""
    start = time.process_time()
    READERS[reader](path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Data | Rows | Reader | CPU seconds, median (range) | Peak MB |\n| --- | --- | --- | --- | --- |")
    # A new process for each job, so that each has a peak of its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in options.sizes:
            rows, files = SIZES[size]
            if not (path := options.folder / (f"{size}.csv" if files == 1 else size)).exists():
                pool.submit(write_data, path, rows, files).result()
            for reader in READERS:
                runs = [pool.submit(measure, reader, path).result() for _ in range(options.repeats)]
                seconds, peaks = np.transpose(runs)
                spread = f"{np.median(seconds):.2f} ({seconds.min():.2f}–{seconds.max():.2f})"
                print(f"| {size} | {rows:,} | {reader} | {spread} | {peaks.max():,.0f} |", flush=True)


if __name__ == "__main__":
    main()
