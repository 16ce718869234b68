"""Export a classifier as a SavedModel, and call it as a server would, with TensorFlow alone.

    python examples/export_and_serve.py --data FOLDER --out served

FOLDER holds `arem/`, the activity recordings of Palumbo et al. 2016, published in the UCI Machine Learning
Repository. Without it, the input is generated.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import keras_incnn as ki


def serve(folder: Path, X: np.ndarray) -> None:
    """Nothing in here needs keras_incnn."""
    model = tf.saved_model.load(folder)
    answer = model.signatures["explain"](series=tf.constant(X, tf.float32))
    for label, probabilities, terms, parts in zip(
        *(answer[name].numpy() for name in ("label", "probabilities", "terms", "contributions")), strict=True
    ):
        if np.isnan(probabilities).any():
            print("no answer: the window is not finite")
        else:
            print(
                f"{label.decode()} ({probabilities.max():.2f}), most of all for {terms[parts.argmax()].decode()}"
            )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the export and a request")
    options = parser.parse_args(argv)

    if options.data:
        rows = np.loadtxt(options.data / "arem" / "walking" / "dataset1.csv", delimiter=",")
        X = rows[:40, 1:].reshape(4, 10, 6)
    else:
        print("The input is generated noise, so the labels mean nothing.")
        X = np.array(ki.zoo.generated_input("incnn-arem"))
    request = json.dumps({"instances": X.tolist()})
    X[-1, 3, 0] = np.nan

    with tempfile.TemporaryDirectory() as scratch:
        # TensorFlow Serving looks for a numbered version inside the model's folder.
        folder = (options.out or Path(scratch)) / "1"
        ki.zoo.load("incnn-arem").export(folder)
        folder.with_name("request.json").write_text(request)
        serve(folder, X)


if __name__ == "__main__":
    main()
