"""Opening a model file as what it was saved from."""

import os
from typing import Any

from keras_incnn import estimators, explainers, storage

_ESTIMATORS = {"incnn": "InCNNClassifier", "incnn-regressor": "InCNNRegressor", "mtex": "MTEXClassifier"}


def load(path: storage.FilePath, black_box: Any = None) -> Any:
    """The estimator, or the `LASTS` explainer, that was saved to `path`. No code in the file is run.

    A `LASTS` saved alone does not hold the model that it explains: pass that as `black_box`.

    >>> classifier = keras_incnn.load("model.keras")  # doctest: +SKIP
    """
    return restore(storage.read(path), repr(os.fspath(path)), black_box)


def restore(saved: storage.Saved, name: str, black_box: Any = None) -> Any:
    """The object that the contents of the file `name` describe."""
    if saved.kind == "lasts":
        if black_box is None:
            raise ValueError(f"{name} holds a LASTS explainer and no classifier. Pass one as `black_box=`.")
        return explainers.LASTS.from_parts(black_box, saved.model, **saved.state)
    if saved.kind not in _ESTIMATORS:
        raise storage.ModelFileError(
            f"{name} is of the unknown kind {saved.kind!r}. Install a newer keras-incnn."
        )
    if black_box is not None:
        raise ValueError(f"{name} holds an estimator, which takes no `black_box`.")
    try:
        return getattr(estimators, _ESTIMATORS[saved.kind])._from_saved(saved)
    except (KeyError, TypeError, AttributeError) as error:
        raise storage.ModelFileError(f"{name} is damaged: {error!r}") from error
