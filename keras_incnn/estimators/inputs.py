"""From what users pass to `fit` to checked samples, and what came with them."""

from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.utils import check_array

from keras_incnn.data.frames import unpack_frames
from keras_incnn.data.validation import Series, as_names, as_series
from keras_incnn.data.windows import Windows, beside
from keras_incnn.estimators.datasets import is_dataset, unpack_dataset


class Given(NamedTuple):
    """Checked samples, and what came with them or beside them."""

    X: Series
    y: Any
    groups: Any
    names: tuple[str, ...]
    sample_weight: Any


def unpack(
    X: Any, y: Any = None, groups: Any = None, names: Any = None, weight: Any = None, *, gaps: bool = False
) -> Given:
    """Take from `Windows`, frames or a dataset whatever the other arguments leave open."""
    y, groups, weight = beside(X, y=y, groups=groups, weight=weight)
    if is_dataset(X):
        if y is not None:
            raise ValueError("Pass no y beside a dataset: let it yield (x, y).")
        X, y, weights = unpack_dataset(X)
        weight = weights if weight is None else weight
    elif isinstance(X, Windows):
        names = X.variable_names if names is None else names
    elif getattr(X, "ndim", 0) == 2 and 0 in X.shape:
        check_array(X)  # refuses an empty table in scikit-learn's words
    else:
        X, names = unpack_frames(X, names, rename=True)
    X = as_series(X, names=names, gaps=gaps)
    return Given(X, y, groups, as_names(names, X.shape[2]), weight)


def in_named_order(windows: Windows, names: tuple[str, ...], strict: bool = True) -> Windows:
    """`windows` with their variables in the order of `names`.

    Wholly other names match by position if one side has no names of its own, or if not `strict`.
    """
    given = windows.variable_names
    by_position = set(given).isdisjoint(names) and (
        not strict or as_names(None, len(names)) in (given, names)
    )
    if given == names or len(given) != len(names) or by_position:
        return windows
    if missing := [name for name in names if name not in given]:
        raise ValueError(
            f"The windows lack the variables {missing}. They have {list(given)}. "
            "Rename them, or pass `np.asarray(windows)` to match them by position."
        )
    return replace(windows, rows=windows.rows[:, [given.index(name) for name in names]], variable_names=names)
