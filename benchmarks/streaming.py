"""Time and peak memory of `fit_two_phase` on very many AReM-sized windows, for each kind of source.

Each source runs in a process of its own, one epoch a phase, with the paper's network.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import keras_incnn as ki

STEPS, STRIDE, VARIABLES, CLASSES = 10, 5, 6, 7
SOURCES = ("window views", "memory map", "tf.data")


def run(source: str, samples: int, folder: Path) -> tuple[float, float, float]:
    """Seconds, accuracy in the last epoch, and the process's peak memory in GB."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    length = STEPS + STRIDE * (samples // CLASSES - 1)
    recordings = [rng.standard_normal((length, VARIABLES), "float32") + c - 3 for c in range(CLASSES)]
    windows = ki.data.sliding_windows(recordings, range(CLASSES), STEPS, STRIDE)
    data = windows.X, windows.y
    if source != "window views":
        order = rng.permutation(len(windows.y))
        with (folder / "X").open("wb") as file:
            for part in np.array_split(order, 100):
                windows.X[part].tofile(file)
        data = np.memmap(folder / "X", "float32", "r", shape=windows.X.shape), windows.y[order]
        del recordings, windows
    if source == "tf.data":
        records = tf.data.FixedLengthRecordDataset(str(folder / "X"), 4 * STEPS * VARIABLES).batch(32)
        X = records.map(lambda raw: tf.reshape(tf.io.decode_raw(raw, tf.float32), (-1, STEPS, VARIABLES)))
        dataset = tf.data.Dataset.zip(X, tf.data.Dataset.from_tensor_slices(data[1]).batch(32))
        data = (dataset.prefetch(tf.data.AUTOTUNE), None)
    model = ki.InCNN((STEPS, VARIABLES), CLASSES, (3, 5, 7), (5, 3, 3), "distance", pooling=None, seed=0)
    start = time.perf_counter()
    history = ki.fit_two_phase(model, *data, pretrain_epochs=1, finetune_epochs=1)
    spent = time.perf_counter() - start
    return spent, history.history["accuracy"][-1], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=SOURCES)
    arguments = parser.parse_args()
    print("| Source | Windows | Seconds | Accuracy | Peak GB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for source in arguments.only:
            for samples in arguments.samples:
                spent, accuracy, memory = pool.submit(run, source, samples, Path(folder)).result()
                print(f"| {source} | {samples:,} | {spent:.1f} | {accuracy:.3f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
