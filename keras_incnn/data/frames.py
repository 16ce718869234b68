"""Samples as pandas, sktime and aeon hold them: a list of frames, an (instance, time) index, nested cells."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_TIMES = (pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex)
_TIME_LEVEL = re.compile(r"(?i)t|(date_?)?time(_?(stamp|point|step))?s?|date|step|cycle")


class Unpacked(NamedTuple):
    """Samples without their frames. `names` is None where neither they nor the caller had any."""

    X: Any
    names: Any


def unpack_frames(X: Any, names: Sequence[Any] | None = None, *, rename: bool = False) -> Unpacked:
    """Frames as a list of `(time, variables)` arrays, and their columns' names. All else passes unchanged.

    Columns are put in the order of `names`. They go by position where either side has no names of its own,
    and with `rename`, also where the two share none. Instances keep the order in which they first appear.

    >>> frames = [pd.DataFrame({"flow": [1, 2], "heat": [3, 4]}), pd.DataFrame({"heat": [7], "flow": [5]})]
    >>> X, names = unpack_frames(frames)
    >>> names, X[1].tolist()
    (('flow', 'heat'), [[5.0, 7.0]])
    """
    if isinstance(X, pd.Series) and _is_panel(X):
        X = X.to_frame(0 if X.name is None else X.name)
    if getattr(X, "ndim", None) == 1 and getattr(X, "dtype", None) == np.dtype(object):
        X = list(X)  # One series in each cell, as in a column of a table.
    if isinstance(X, pd.DataFrame) and X.size:
        if _is_nested(X) or _is_panel(X):
            columns, names = _columns(X, names, rename, "X")
            return Unpacked((_by_instance if _is_panel(X) else _unnested)(X[columns]), names)
        _check_rows_are_samples(X)
    elif isinstance(X, list | tuple) and (frames := [x for x in X if isinstance(x, pd.DataFrame)]):
        columns, found = _columns(frames[0], names, rename, "The first frame of X")
        for number, frame in enumerate(X):
            if isinstance(frame, pd.DataFrame) and not frame.columns.equals(frames[0].columns):
                odd = set(columns) - set(frame) if names is not None else set(columns) ^ set(frame)
                if odd:
                    raise ValueError(
                        f"Frame {number} of X and the first differ in the columns {sorted(map(str, odd))}. "
                        "Select the same from each."
                    )
        return Unpacked([_numbers(x, columns) if isinstance(x, pd.DataFrame) else x for x in X], found)
    return Unpacked(X, names)


def in_sample_order(X: Any, values: Any) -> Any:
    """Labels, groups or weights in the order of the samples, if both they and `X` are indexed by instance."""
    if not isinstance(values, pd.Series) or not _is_panel(X):
        return values
    instances = X.index.droplevel(-1).unique()
    if values.index.nlevels == X.index.nlevels:  # A sample answers for its last row.
        values = values.sort_index().groupby(level=list(range(instances.nlevels))).tail(1).droplevel(-1)
    return values.loc[instances] if values.index.is_unique and instances.isin(values.index).all() else values


def _is_panel(X: Any) -> bool:
    """Whether `X` has a row for each instance and time."""
    return isinstance(getattr(X, "index", None), pd.MultiIndex) and not _is_nested(pd.DataFrame(X))


def _columns(frame: pd.DataFrame, names: Any, rename: bool, what: str) -> tuple[list[Any], Any]:
    """The columns to take, in order, and the variables' names."""
    own = {str(column): column for column in frame.columns}
    if len(own) < frame.shape[1]:
        repeated = frame.columns[frame.columns.astype(str).duplicated()][0]
        raise ValueError(f"{what} has two columns called {repeated!r}. Rename one.")
    unnamed = set(own) == {str(i) for i in range(len(own))}
    if names is None:
        return list(frame.columns), None if unnamed else tuple(own)
    wanted = [names] if isinstance(names, str) else [str(name) for name in names]
    if not (missing := [name for name in wanted if name not in own]):
        return [own[name] for name in wanted], names
    if missing == wanted and (rename or unnamed or wanted == [f"x{i + 1}" for i in range(len(wanted))]):
        return list(frame.columns), names
    raise ValueError(
        f"{what} lacks the variables {missing}. Its columns are {list(own)}. "
        "Rename them, or pass arrays to match the variables by position."
    )


def _numbers(frame: pd.DataFrame, columns: list[Any]) -> np.ndarray:
    frame = frame if list(frame.columns) == columns else frame[columns]
    for name, kind in frame.dtypes.items():
        if kind.kind not in "biuf":
            try:
                frame[name].astype("string").astype(float)
            except ValueError as error:
                raise ValueError(
                    f"Column {name!r} of X holds {kind}, not numbers. Drop it with .drop(columns={name!r}), "
                    "or read a log with `keras_incnn.data.read`."
                ) from error
    if isinstance(frame.index, _TIMES) and not frame.index.is_monotonic_increasing:
        frame = frame.sort_index(kind="stable")
    return frame.to_numpy(float, na_value=np.nan)


def _is_nested(frame: pd.DataFrame) -> bool:
    return bool(frame.size) and any(np.ndim(cell) == 1 for cell in frame.iloc[0])


def _unnested(frame: pd.DataFrame) -> list[np.ndarray]:
    samples = []
    for number, cells in enumerate(frame.itertuples(index=False, name=None)):
        shapes = {str(name): np.shape(cell) for name, cell in zip(frame.columns, cells, strict=True)}
        if len(set(shapes.values())) > 1:
            raise ValueError(
                f"Each cell in a row of X must hold a series of one length, but row {number} has {shapes}. "
                "Drop the columns that are no series, and put the others on one clock."
            )
        samples.append(np.stack([np.asarray(cell, float) for cell in cells], axis=1))
    return samples


def _by_instance(frame: pd.DataFrame) -> list[np.ndarray]:
    """The last level of the index is the time, and the others name the instance."""
    index = frame.index
    is_time = [
        isinstance(level, _TIMES) or bool(_TIME_LEVEL.fullmatch(str(level.name))) for level in index.levels
    ]
    if any(is_time) and not is_time[-1]:
        raise ValueError(
            f"X is indexed by {list(index.names)}, but the time must come last. "
            f"Pass X.swaplevel({is_time.index(True)}, -1), or if the time is last, name that level 'time'."
        )
    if index.has_duplicates:
        raise ValueError(
            f"X has two rows at {index[index.duplicated()][0]}. Its index must be (instance, time). "
            "For a log with repeated rows, use `keras_incnn.data.read`."
        )
    times = index.get_level_values(-1)
    codes = index.droplevel(-1).factorize()[0]
    if (codes < 0).any() or times.hasnans:
        raise ValueError("The index of X has missing values. Each row needs an instance and a time.")
    # Text such as "t10" would sort before "t2".
    order = np.lexsort((codes,) if times.dtype.kind == "O" else (times.factorize(sort=True)[0], codes))
    rows = _numbers(frame, list(frame.columns))[order]
    return np.split(rows, np.cumsum(np.bincount(codes))[:-1])


def _check_rows_are_samples(frame: pd.DataFrame) -> None:
    """A plain table is a sample a row and a step a column, unless it looks like a log of sensors."""
    stems = {re.sub(r"[-+\d.]+", "", name) for name in frame.columns if isinstance(name, str)}
    if len(stems) > 1 or isinstance(frame.index, _TIMES):
        raise ValueError(
            "X is one table, whose rows could be steps in time or samples. For a log with a sensor a column, "
            "pass `keras_incnn.data.read(X).windows(length)`, or `[X]` if it is one sample. "
            "If each row is a sample of one variable, pass `X.to_numpy()`."
        )
