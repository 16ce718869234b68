"""The one place where users' arrays, and the plain arguments that go with them, are checked."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

import numpy as np

from keras_incnn.data.frames import unpack_frames

_CHUNK_VALUES = 1 << 22
_FLOAT64_ROUNDING = 1e-12
_LONGEST = 1.5  # Times the fitted length. Of a longer sample, too much would go unseen.


@runtime_checkable
class Series(Protocol):
    """Samples of shape `(samples, time, variables)`: an array, a memory map or a view of windows.

    Indexing the first axis with a slice or an index array gives a NumPy array.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def chunks(X: Series, size: int | None = None, dtype: Any = np.float32) -> Iterator[np.ndarray]:
    """Consecutive batches of `X`, so that no caller holds a copy of all of it. None keeps its `dtype`."""
    size = size or max(1, _CHUNK_VALUES // (X.shape[1] * X.shape[2]))
    for start in range(0, len(X), size):
        with np.errstate(over="ignore"):
            chunk = np.asarray(X[start : start + size], dtype)
        yield chunk


def as_series(
    X: Any,
    shape: Sequence[int] | None = None,
    names: Sequence[str] | None = None,
    *,
    gaps: bool = False,
    empty: bool = True,
) -> Series:
    """Check `X` and return it as `(samples, time, variables)`. An array that fits is not copied.

    A 2-D array is one variable. `shape` is the `(time, variables)` that a fitted model expects. The columns
    of frames are matched to `names`, which the errors use too.

    `gaps` says that the model takes missing values. Then NaN passes, and so do the lengths in a list:
    samples end together, and the shorter ones start with rows of NaN, up to the longest or the length in
    `shape`. One that is a little longer than that keeps its last rows. Without `empty`, each needs a value.

    >>> as_series([[1, 2, 3], [4]], gaps=True)[..., 0].tolist()
    [[1.0, 2.0, 3.0], [nan, nan, 4.0]]
    """
    listed = False
    if not getattr(X, "is_window_view", False):
        listed = isinstance(X := unpack_frames(X, names, rename=shape is None).X, list | tuple)
        X = _as_array(X, gaps)
    if 0 in X.shape:
        raise ValueError(f"X is empty: its shape (samples, time, variables) is {X.shape}.")
    if shape is not None and gaps and listed and X.shape[2] == shape[1]:
        if X.shape[1] > _LONGEST * shape[0]:
            raise ValueError(
                f"A sample of X has {X.shape[1]} steps, and the model was fitted to {shape[0]}. Cut it with "
                "`keras_incnn.data.sliding_windows`, or `scan` it."
            )
        X = X if X.shape[1] == shape[0] else pad(X[:, -shape[0] :], shape[0])
    elif shape is not None:
        check_shape(X.shape, shape)
    _check_finite(X, as_names(names, X.shape[2]), gaps, empty)
    return X


def pad(samples: Sequence[np.ndarray], length: int) -> np.ndarray:
    """`(time, variables)` arrays as one of `length` steps, each after as many rows of NaN as it lacks."""
    padded = np.full((len(samples), length, samples[0].shape[1]), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for out, rows in zip(padded, samples, strict=True):
            out[length - len(rows) :] = rows
    return padded


def padding_of(X: Series) -> np.ndarray:
    """How many rows of each sample come before its first reading. All do in one that has none."""
    counts = []
    for chunk in chunks(X):
        counts.append(count := np.zeros(len(chunk), int))
        padded = np.isnan(chunk[:, 0]).all(axis=1)
        count[padded] = np.logical_and.accumulate(np.isnan(chunk[padded]).all(axis=2), axis=1).sum(axis=1)
    return np.concatenate(counts)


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


def position_of(variable: Any, names: Sequence[str], argument: str) -> int:
    """The position of a variable that `argument` gives by its name or by its position."""
    if isinstance(variable, str) and variable in names:
        return names.index(variable)
    if np.issubdtype(type(variable), np.integer) and 0 <= variable < len(names):
        return int(variable)
    raise ValueError(
        f"`{argument}` holds {variable!r}, which is none of the variables {list(names)}. "
        "They must be positions from 0, or names."
    )


def condition_positions(conditions: Any, names: Sequence[str]) -> list[int]:
    """The argument `conditions`, checked."""
    if isinstance(conditions, str) or not isinstance(conditions, Collection | None):
        raise ValueError(f"`conditions` must be a list of names or positions. Received: {conditions!r}")
    return [] if conditions is None else [position_of(each, names, "conditions") for each in conditions]


def as_shape(input_shape: Any) -> tuple[int, int]:
    """A model's argument `input_shape`, checked."""
    if np.shape(input_shape) != (2,) or not all(isinstance(n, Integral) and int(n) > 0 for n in input_shape):
        raise ValueError(f"`input_shape` must be (time, variables), both at least 1. Received: {input_shape}")
    return int(input_shape[0]), int(input_shape[1])


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse the argument `name`, unless it is a whole number from `least` on."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number of at least {least}. Received: {value!r}")


def check_one_a_sample(samples: int, **given: Any) -> None:
    """Refuse any argument among `given` that is not None and does not hold one value a sample."""
    for name, values in given.items():
        if values is not None and np.shape(values) != (samples,):
            raise ValueError(
                f"`{name}` must hold one value for each of the {samples} samples of X. "
                f"Received shape {np.shape(values)}."
            )


def lost_in_float32(values: np.ndarray) -> str:
    """Why a variable would silently count as constant, or "". A few dropouts to 0 do not hide its offset."""
    some = values[:: 1 + len(values) // 2000]
    usual = np.quantile(some, [0.03, 0.97]) if len(some := some[~np.isnan(some)]) else (0, 0)
    ranges = (np.fmin.reduce(values), np.fmax.reduce(values)), usual
    return next(filter(None, (rounded_away(high - low, low) for low, high in ranges)), "")


def rounded_away(change: float, level: float, fewest_steps: int = 4) -> str:
    """What to say of a real `change` around `level` that spans fewer steps of float32; otherwise ""."""
    if not _FLOAT64_ROUNDING * abs(level) < change < fewest_steps * np.spacing(np.float32(abs(level))):
        return ""
    return (
        f"changes by {change:.3g} around {level:.12g}. The network computes in float32, which rounds such "
        "changes away. Subtract a fixed offset from it, here and in prediction"
    )


def _as_array(X: Any, gaps: bool) -> np.ndarray:
    if hasattr(X, "element_spec"):
        raise TypeError(
            "X is a tf.data.Dataset, but an array is needed here. Pass one large batch of its samples."
        )
    if isinstance(X, list | tuple) and len(shapes := {np.shape(x) for x in X}) > 1 and () not in shapes:
        return _of_unequal_lengths(X, shapes, gaps)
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


def _of_unequal_lengths(X: Sequence[Any], shapes: set[tuple[int, ...]], gaps: bool) -> np.ndarray:
    shortest, longest = min(shapes), max(shapes)
    if len({shape[1:] for shape in shapes}) > 1:
        hint = " If time is their last axis, as in aeon, pass [x.T for x in X]." * (shortest[0] == longest[0])
        raise ValueError(
            "Each series must be (time, variables), with the same variables. "
            f"Received shapes from {shortest} to {longest}.{hint}"
        )
    if not shortest[0]:
        raise ValueError(f"Sample {[len(x) for x in X].index(0)} of X is empty.")
    if not gaps:
        raise ValueError(
            f"The series have different lengths, from {shortest[0]} to {longest[0]} steps, and only the "
            "default InCNN takes that. Cut them with `keras_incnn.data.sliding_windows`, or stretch them to "
            "one length with `keras_incnn.data.resample`."
        )
    return pad([_as_array(np.asanyarray(x)[None], gaps)[0] for x in X], longest[0])


def check_shape(found: Sequence[Any], expected: Sequence[int]) -> None:
    """Refuse samples of the shape `found`, unless each has the `expected` `(time, variables)`."""
    found, expected = tuple(found), tuple(expected)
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


def _check_finite(X: Series, names: Sequence[str], gaps: bool, empty: bool) -> None:
    start = 0
    for chunk in chunks(X):
        if (wrong := np.isinf(chunk) if gaps else ~np.isfinite(chunk)).any():
            sample, step, variable = np.argwhere(wrong)[0]
            value = X[start + sample : start + sample + 1][0, step, variable]
            advice = "Every value must be a finite float32 number" + ", or NaN where it is missing" * gaps
            if np.isnan(value):
                advice = "Only the default InCNN takes missing values: fill it or drop the sample"
            raise ValueError(
                f"X holds {'NaN' if np.isnan(value) else value} at sample {start + sample}, step {step}, "
                f"variable {names[variable]!r} (samples and steps count from 0). {advice}."
            )
        if not empty and (blank := padding_of(chunk) == X.shape[1]).any():
            raise ValueError(
                f"Sample {start + blank.argmax()} of X holds only NaN, so it has no answer. Drop it."
            )
        start += len(chunk)
