"""Put the pairwise layers inside a network of your own, and train it with plain `model.fit`.

    python examples/keras_layers.py [DATA_FOLDER]

DATA_FOLDER holds `arem/`, the activity recordings of Palumbo et al. 2016, published in the UCI Machine
Learning Repository. Without it, the data is generated, and the product of x2 and x4 decides the class.
"""

import sys
from pathlib import Path

import keras
import numpy as np

import keras_incnn as ki


def network(X: np.ndarray, classes: int) -> keras.Model:
    """The hidden `Dense` mixes the columns, so unlike `InCNN`'s, this score is no sum over terms."""
    series = keras.Input(X.shape[1:])
    x = ki.layers.Scaling().adapt(X)(series)
    x = ki.layers.PairwiseConv(8, kernel_size=3)(x)
    x = ki.layers.ColumnConv(4, kernel_size=3)(x)
    x = ki.layers.ColumnPooling("mean")(x)
    x = keras.layers.Dropout(0.1)(x)
    x = keras.layers.Dense(16, "relu")(x)
    return keras.Model(series, keras.layers.Dense(classes, "softmax")(x))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    if sys.argv[1:]:
        windows = ki.data.read(Path(sys.argv[1], "arem")).windows(10, step=5)
        X, labels, groups = np.asarray(windows.X), windows.y, windows.groups
    else:
        X, labels = ki.data.make_planted_pair(1500, variables=4, pair=(1, 3), single=None, random_state=0)
        groups = None
    classes, y = np.unique(labels, return_inverse=True)
    # Keras' `validation_split` would put overlapping windows of one recording on both sides.
    train, test = ki.data.split(X, y, groups, random_state=0)

    model = network(X[train], len(classes))
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.summary()
    model.fit(X[train], y[train], batch_size=64, epochs=15, verbose=2)
    model.save("own_network.keras")

    loaded = keras.saving.load_model("own_network.keras")
    print(f"Accuracy on held-out data: {np.mean(np.argmax(loaded(X[test]), axis=1) == y[test]):.3f}")
