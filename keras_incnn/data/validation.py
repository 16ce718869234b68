"""The one place where users' arrays are checked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

_CHUNK_VALUES = 1 << 22


@runtime_checkable
class Series(Protocol):
    """Samples of shape `(samples, time, variables)`: an array, a memory map or a view of windows.

    Indexing the first axis with a slice or an index array gives a NumPy array.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def chunks(X: Series, size: int | None = None) -> Iterator[np.ndarray]:
    """Consecutive float32 batches of `X`, so that no caller holds a copy of all of it."""
    size = size or max(1, _CHUNK_VALUES // (X.shape[1] * X.shape[2]))
    for start in range(0, len(X), size):
        with np.errstate(over="ignore"):
            chunk = np.asarray(X[start : start + size], dtype=np.float32)
        yield chunk


def as_series(X: Any, shape: Sequence[int] | None = None, names: Sequence[str] | None = None) -> Series:
    """Check `X` and return it as `(samples, time, variables)`, without copying it.

    A 2-D array is one variable. `shape` is the `(time, variables)` that a fitted model expects, and
    `names` are used in the errors.
    """
    if not getattr(X, "is_window_view", False):
        X = _as_array(X)
    if 0 in X.shape:
        raise ValueError(f"X is empty: its shape (samples, time, variables) is {X.shape}.")
    if shape is not None:
        _check_shape(X.shape, tuple(shape))
    _check_finite(X, as_names(names, X.shape[2]))
    return X


def as_names(names: Sequence[Any] | None, variables: int) -> tuple[str, ...]:
    """One distinct name a variable: `x1`, `x2`, … where none are given."""
    if names is None:
        return tuple(f"x{i + 1}" for i in range(variables))
    given = (names,) if isinstance(names, str) else tuple(str(name) for name in names)
    if len(given) != variables:
        raise ValueError(f"`variable_names` has {len(given)} names, but X has {variables} variables.")
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise ValueError(f"`variable_names` must be distinct. Repeated: {repeated}")
    return given


def _as_array(X: Any) -> np.ndarray:
    if hasattr(X, "element_spec"):
        raise TypeError(
            "X is a tf.data.Dataset, but an array is needed here. Pass one large batch of its samples."
        )
    if getattr(X, "ndim", None) == 1 and np.asarray(X).dtype == object:
        X = list(X)  # One series in each cell, as in a column of a table.
    if isinstance(X, list | tuple) and len({tuple(x.columns) for x in X if hasattr(x, "columns")}) > 1:
        raise ValueError(
            "The tables in X differ in their columns, or in their order. Select the same from each."
        )
    if isinstance(X, list | tuple) and len(lengths := {np.shape(x)[:1] for x in X} - {()}) > 1:
        raise ValueError(
            f"The series have different lengths, from {min(lengths)[0]} to {max(lengths)[0]} steps. "
            "Cut them with `keras_incnn.data.sliding_windows`, or stretch them to one length with "
            "`keras_incnn.data.resample`."
        )
    if hasattr(X, "toarray"):
        raise TypeError("X is a sparse matrix. Pass a dense array: X.toarray().")
    if np.ma.is_masked(X):
        X = X.astype(float).filled(np.nan)
    array = np.asarray(X)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real and imaginary parts as two variables.")
    if array.dtype.kind in "mM":
        raise ValueError("X must hold numbers, not dates or durations.")
    if array.dtype.kind not in "biuf":
        try:
            array = array.astype(float)
        except ValueError as error:
            raise ValueError(f"X must hold numbers: {error}") from error
    if array.ndim not in (2, 3):
        raise ValueError(
            "X must have the axes (samples, time, variables), or (samples, time) for one variable. "
            f"Received shape {array.shape}. Reshape your data."
        )
    return array[:, :, None] if array.ndim == 2 else array


def _check_shape(found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if found[1:] == expected:
        return
    hint = ""
    if found[:0:-1] == expected:
        hint = " The last two axes look swapped: pass X.transpose(0, 2, 1)."
    elif found == (*expected, 1):
        hint = " For one series, pass X[None]."
    raise ValueError(
        f"X must have the axis order (samples, time, variables), with {expected[0]} steps and "
        f"{expected[1]} variables. Received shape {found}.{hint}"
    )


def _check_finite(X: Series, names: Sequence[str]) -> None:
    start = 0
    for chunk in chunks(X):
        if not np.isfinite(chunk).all():
            sample, step, variable = np.argwhere(~np.isfinite(chunk))[0]
            value = X[start + sample : start + sample + 1][0, step, variable]
            raise ValueError(
                f"X holds {'NaN' if np.isnan(value) else value} at sample {start + sample}, step {step}, "
                f"variable {names[variable]!r} (samples and steps count from 0). "
                "Every value must be a finite float32 number: fill it or drop the sample."
            )
        start += len(chunk)
