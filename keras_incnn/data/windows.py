"""Windows and subsets that are views: they copy only the batch that is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.data.frames import in_sample_order
from keras_incnn.data.validation import Series, as_names, check_count


class _View:
    """Makes `shape` and `_gather` a `Series`."""

    is_window_view = True
    ndim = 3

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _gather(self, index: Any) -> np.ndarray:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any, /) -> np.ndarray:
        samples, *rest = index if isinstance(index, tuple) else (index,)
        if samples is None or (samples is ... and rest):
            return np.asarray(self)[index]
        batch = self._gather(samples)
        return batch[(slice(None),) * (batch.ndim - 2) + tuple(rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype=dtype)


class Legend(NamedTuple):
    """What the files said about their columns, so that explanations can speak in the same terms."""

    step_seconds: float | None = None
    target_name: str | None = None
    units: Mapping[str, str] = {}
    """The sensors' units, by name, where they are known."""


@dataclass(frozen=True, eq=False, repr=False)
class Windows(_View):
    """Windows that know their label, recording and place. It stands wherever an `X` does.

    `y` and `groups` hold each window's label and recording; `starts` and `ends`, its first and last row in
    that recording. A window answers for its last row.
    Window `i` is `rows[first[i] : first[i] + window]`, and none crosses one of `bounds`.

    >>> windows = sliding_windows([np.zeros((20, 3))], ["idle"], window=10, step=5)
    >>> windows.X.shape, windows.starts.tolist(), windows.ends.tolist()
    ((3, 10, 3), [0, 5, 10], [9, 14, 19])
    """

    rows: np.ndarray
    bounds: np.ndarray
    first: np.ndarray
    window: int
    step: int
    y: np.ndarray | None
    groups: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    variable_names: tuple[str, ...]
    row_labels: Any = None
    row_times: Callable[[Any], Any] | None = None
    """The label of each of `rows`, and the times of those at some positions. Events are scored on them."""
    legend: Legend = field(default_factory=Legend)
    notes: tuple[str, ...] = ()
    """How they were cut, and what was left out."""

    @property
    def X(self) -> Windows:
        """The samples, `(windows, time, variables)`. `np.asarray` makes a copy of them."""
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.first), self.window, self.rows.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.rows.dtype

    def _gather(self, index: Any) -> np.ndarray:
        return sliding_window_view(self.rows, self.window, axis=0).transpose(0, 2, 1)[self.first[index]]

    def __repr__(self) -> str:
        return f"<{len(self):,} windows of {self.window} steps × {self.shape[2]} variables>"


@dataclass(frozen=True, eq=False)
class StepTimes:
    """The times of each window's steps, `(windows, time)`. A row is made when it is asked for."""

    windows: Windows
    offsets: np.ndarray
    """The row at which each window's recording starts."""
    times_at: Callable[[Any], Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.windows.shape[:2]

    def __getitem__(self, i: int) -> Any:
        first, last, steps = self.windows.starts[i], self.windows.ends[i], self.windows.window
        # A short recording was stretched, or else padded: then the padding has the time of its first row.
        padding = max(0, steps - 1 - last + first)
        rows = np.linspace(first - padding * np.isnan(self.windows[i][:padding]).all(), last, steps)
        return self.times_at(self.offsets[i] + rows.clip(0).round().astype(int))


@dataclass(frozen=True, eq=False)
class _Subset(_View):
    source: Series
    index: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.index), *self.source.shape[1:]

    def _gather(self, index: Any) -> np.ndarray:
        return np.asarray(self.source[self.index[index]])


@dataclass(frozen=True, eq=False)
class Chained(_View):
    """The samples of `first`, then those of `second`. Neither is copied whole."""

    first: Series
    second: Series

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.first) + len(self.second), *self.first.shape[1:]

    def _gather(self, index: Any) -> np.ndarray:
        index = np.arange(len(self))[index]
        batch, early = np.empty((*index.shape, *self.shape[1:]), np.float32), index < len(self.first)
        batch[early], batch[~early] = self.first[index[early]], self.second[index[~early] - len(self.first)]
        return batch


def take(X: Any, index: Any) -> Any:
    """The samples of `X` at `index`, as a view. Part of a `Windows` is a `Windows`.

    >>> take(np.zeros((100, 10, 3)), [4, 7]).shape
    (2, 10, 3)
    """
    index = np.arange(len(X))[index]
    if isinstance(X, Windows):
        y = None if X.y is None else X.y[index]
        places = {name: getattr(X, name)[index] for name in ("first", "groups", "starts", "ends")}
        return replace(X, y=y, **places)
    return _Subset(X.source, X.index[index]) if isinstance(X, _Subset) else _Subset(X, index)


def changes(*sequences: np.ndarray) -> np.ndarray:
    """Where any of `sequences` differs from the item before. The first item always does."""
    differs = np.any([values[1:] != values[:-1] for values in sequences], axis=0)
    return np.r_[True, differs][: len(sequences[0])]


def beside(X: Any, **given: Any) -> list[Any]:
    """Each of `given`, such as `y`, in the order of the samples. `Windows` supply those that are None."""
    if isinstance(X, Windows):
        return [getattr(X, name, None) if values is None else values for name, values in given.items()]
    return [in_sample_order(X, values) for values in given.values()]


def sliding_windows(
    recordings: Sequence[Any],
    labels: Sequence[Any] | None,
    window: int,
    step: int | None = None,
    *,
    groups: Sequence[Any] | None = None,
    variable_names: Sequence[str] | None = None,
) -> Windows:
    """Cut recordings, each `(time, variables)`, into windows that never cross from one to the next.

    `labels` holds one label or number a recording, or for each recording one a row. A window takes that of
    its last row, and is left out only if that is missing. `step` is half a window by default, and the last
    window of a recording ends at its last row. `groups` names the recordings. A single recording, such as
    a memory map, is not copied.

    >>> windows = sliding_windows([np.zeros((8, 2)), np.ones((6, 2))], ["off", "on"], window=4)
    >>> windows.y.tolist(), windows.groups.tolist()
    (['off', 'off', 'off', 'on', 'on'], [0, 0, 0, 1, 1])
    """
    arrays = as_recordings(recordings)
    for name, given in (("labels", labels), ("groups", groups)):
        if given is not None and len(given) != len(arrays):
            raise ValueError(
                f"`{name}` needs one entry for each of the {len(arrays)} recordings. Received {len(given)}. "
                "For one recording, pass [recording] and [labels]."
            )
    if variable_names is None:
        variable_names = getattr(next(iter(recordings)), "columns", None)
    lengths = [len(array) for array in arrays]
    bounds = np.cumsum([0, *lengths])
    step = default_step(window, step)
    first, recording = first_rows(bounds, window, step)
    y = row_labels = None
    if labels is not None and all(np.ndim(label) == 0 for label in labels):
        y = np.asarray(labels)[recording]
    elif labels is not None:
        if [np.shape(label) for label in labels] != [(length,) for length in lengths]:
            raise ValueError("`labels` must hold one label a recording, or one for each row of each.")
        row_labels = np.concatenate(list(labels))
        y = row_labels[first + window - 1]
        keep = pd.notna(y)
        if not keep.any():
            raise ValueError("The label is missing in the last row of every window.")
        first, recording, y = first[keep], recording[keep], y[keep]
    return Windows(
        rows=arrays[0] if len(arrays) == 1 else np.concatenate(arrays, dtype=np.float32),
        bounds=bounds,
        first=first,
        window=window,
        step=step,
        y=y,
        groups=recording if groups is None else np.asarray(groups)[recording],
        starts=first - bounds[recording],
        ends=first - bounds[recording] + window - 1,
        variable_names=as_names(variable_names, arrays[0].shape[1]),
        row_labels=row_labels,
    )


def as_recordings(recordings: Sequence[Any]) -> list[np.ndarray]:
    """Each recording as an array of numbers, `(time, variables)`, all with the same variables."""
    if getattr(recordings, "columns", None) is not None or len(recordings) == 0:
        raise ValueError("Pass a list of recordings, each (time, variables). For one, pass [recording].")
    columns = getattr(next(iter(recordings)), "columns", None)
    arrays = []
    for number, recording in enumerate(recordings):
        if columns is not None and hasattr(recording, "columns"):
            if set(recording.columns) != set(columns):
                raise ValueError(f"Recording {number} has other columns than recording 0.")
            recording = recording[columns]
        array = np.asarray(recording)
        array = array if array.dtype.kind in "biuf" else array.astype(float)
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(
                f"Each recording must be (time, variables), but recording {number} has shape {array.shape}. "
                "For one recording, pass [recording]."
            )
        arrays.append(array.reshape(len(array), -1))
        if arrays[-1].shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"Recording {number} has {arrays[-1].shape[1]} variables, but recording 0 has "
                f"{arrays[0].shape[1]}. The axes are (time, variables)."
            )
    return arrays


def default_step(window: int, step: int | None) -> int:
    """`step`, or half a window; both are checked."""
    check_count("window", window)
    check_count("step", 1 if step is None else step)
    return step or max(1, window // 2)


def first_rows(bounds: np.ndarray, window: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each window that fits between two of `bounds`, and which interval it lies in.

    The last window of an interval ends at its last row, so it may follow the one before by less than `step`.
    """
    lengths = np.diff(bounds)
    if lengths.max() < window:
        raise ValueError(
            f"The window of {window} rows is longer than the longest unbroken recording, "
            f"which has {lengths.max()}."
        )
    counts = np.where(lengths < window, 0, -((window - lengths) // step) + 1)
    interval = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(interval)) - (np.cumsum(counts) - counts)[interval]
    return bounds[interval] + np.minimum(rank * step, lengths[interval] - window), interval
