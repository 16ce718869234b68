"""Export a classifier as a SavedModel, and call it as a server would, with TensorFlow alone.

    python examples/export_and_serve.py [DATA_FOLDER]

It writes the export to `served/1`, and a request for TensorFlow Serving to `served/request.json`.
DATA_FOLDER holds `arem/`, the activity recordings of Palumbo et al. 2016, published in the UCI Machine
Learning Repository. Without it, the input is generated.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import keras_incnn as ki


def serve(folder: str, X: np.ndarray) -> None:
    """Nothing in here needs keras_incnn."""
    model = tf.saved_model.load(folder)
    answer = model.signatures["explain"](series=tf.constant(X, tf.float32))
    columns = (answer[name].numpy() for name in ("label", "probabilities", "terms", "contributions"))
    for label, probabilities, terms, contributions in zip(*columns, strict=True):
        if np.isnan(probabilities).any():
            print("no answer: the window holds no reading")
        else:
            reason = terms[contributions.argmax()].decode()
            print(f"{label.decode()} ({probabilities.max():.2f}), most of all because of {reason}")


if __name__ == "__main__":
    if sys.argv[1:]:
        rows = np.loadtxt(Path(sys.argv[1], "arem", "walking", "dataset1.csv"), delimiter=",")
        X = rows[:40, 1:].reshape(4, 10, 6)
    else:
        print("The input is generated noise, so the labels mean nothing.")
        X = np.array(ki.zoo.generated_input("incnn-arem"))

    # TensorFlow Serving looks for a numbered version inside the model's folder.
    ki.zoo.load("incnn-arem").export("served/1")
    Path("served/request.json").write_text(json.dumps({"instances": X.tolist()}))

    X[-2, 3, 0] = X[-1] = np.nan  # A gap is answered around, but a window of nothing is not.
    serve("served/1", X)
