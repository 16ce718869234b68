"""What every reader returns."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import MAX_VALUES, Account, DataFileError, check_limit, listing, quote
from keras_incnn.data.readers.labels import NO_LABEL
from keras_incnn.data.resampling import resample
from keras_incnn.data.windows import Windows, default_step, first_rows

MAX_WHOLE_STEPS = 20_000
_MOST_SHRINKING = 4


@dataclass(frozen=True, eq=False, repr=False)
class Recordings:
    """Recordings laid end to end, with an account of how they were read.

    `windows` and `whole` turn them into samples, and `describe` says what went into those.

    >>> import pandas as pd
    >>> from keras_incnn.data import read
    >>> data = read(pd.DataFrame({"flow": [3, 1, 4, 1, 5, 9], "state": list("aaabbb")}), label="state")
    >>> data.windows(3, step=1).y.tolist()
    ['a', 'b', 'b', 'b']
    """

    source: str
    rows: np.ndarray
    variable_names: tuple[str, ...]
    names: np.ndarray
    """Each recording's name. Samples of one group in an `.npz` file share theirs."""
    offsets: np.ndarray
    """The row at which each recording starts, and the number of rows."""
    breaks: np.ndarray
    """The rows before which no window may continue: recordings' starts, gaps and the ends of lost runs."""
    lost: np.ndarray
    """The `breaks` that start a run of rows with missing values."""
    classes: np.ndarray | None = None
    labels: np.ndarray | None = None
    """Each row's position in `classes`, or -1."""
    targets: np.ndarray | None = None
    """Each row's number to predict, or NaN."""
    times: np.ndarray | None = None
    are_samples: bool = False
    """Whether the layout holds ready samples, as the archives' formats do."""
    notes: tuple[str, ...] = ()
    zones: np.ndarray | None = None
    """If the file's times have a zone, `times` are in UTC, and these are each row's minutes ahead of it."""

    def windows(self, window: int, step: int | None = None, *, labelled: bool = True) -> Windows:
        """Windows of `window` rows, one every `step`, that cross no recording and no gap.

        A window takes the label of its last row, and the last window of a stretch ends at its last row.
        One whose label is missing is left out. With `labelled=False` it is kept, and its label is None.
        """
        step = default_step(window, step)
        usable = ~np.isin(self.breaks, self.lost)
        if (longest := np.diff(self._bounds)[usable].max(initial=0)) < window:
            raise DataFileError(
                f"{self.source} has no {window} rows on end for a window. "
                f"Its {_count(len(self.names), 'recording')}"
                + (", cut at gaps and missing values," if self._broken.any() else "")
                + f" can give {longest:,} at most."
            )
        first, piece = first_rows(self._bounds, window, step)
        first = first[usable[piece]]
        first, y = self._label(first, window, labelled)
        recording = self._recording(first)
        starts = first - self.offsets[recording]
        return Windows(
            self.rows,
            self._bounds,
            first,
            window,
            step,
            y,
            self.names[recording],
            starts,
            starts + window - 1,
            self.variable_names,
        )

    def whole(self, length: int | None = None, *, labelled: bool = True) -> Windows:
        """Each recording as one sample, resampled to `length` steps: by default, those of the longest.

        A recording with a gap or a long run of missing values is left out.
        """
        sound = np.flatnonzero(~self._broken)
        first, lengths = self.offsets[sound], np.diff(self.offsets)[sound]
        advice = "Cut it into windows with --window."
        if not len(sound):
            raise DataFileError(f"{self.source} has no recording without a gap. {advice}")
        most = MAX_WHOLE_STEPS if length is None else _MOST_SHRINKING * length
        if lengths.max() > most:
            raise DataFileError(
                f"{self.source} has a recording of {lengths.max():,} rows, "
                f"too long for one sample of at most {most:,}. "
                + (advice if length is None else "This model takes a whole recording as a sample.")
            )
        if labelled and self.labels is not None:
            changes = np.flatnonzero(np.diff(self.labels)) + 1
            if len(within := np.setdiff1d(changes, self.offsets)):
                name = self.names[self._recording(within[0])]
                raise DataFileError(f"The label changes within the recording {quote(name)}. {advice}")
        kept, y = self._label(first, lengths, labelled)
        sound, lengths = sound[np.isin(first, kept)], lengths[np.isin(first, kept)]
        length = length or int(lengths.max())
        check_limit(
            self.source, len(sound) * length * self.rows.shape[1], MAX_VALUES, "values at one length", advice
        )
        rows = self.rows
        if len(sound) < len(self.names) or (lengths != length).any():
            pieces = [rows[start : start + size] for start, size in zip(kept, lengths, strict=True)]
            rows = resample(pieces, length).reshape(-1, rows.shape[1])
        bounds = np.arange(len(sound) + 1) * length
        starts, ends = np.zeros(len(sound), int), lengths - 1
        return Windows(
            rows, bounds, bounds[:-1], length, length, y, self.names[sound], starts, ends, self.variable_names
        )

    def times_at(self, rows: Any) -> Any:
        """The times of these `rows` as the file has them, with their zone. None without a time column."""
        if self.times is None or self.zones is None:
            return None if self.times is None else self.times[rows]
        utc, minutes = pd.Series(self.times[rows]).dt.tz_localize("UTC"), self.zones[rows]
        parts = [
            part.dt.tz_convert(timezone(timedelta(minutes=int(ahead))))
            for ahead, part in utc.groupby(minutes)
        ]
        return pd.concat(parts or [utc]).sort_index().array

    def step_times(self, windows: Windows) -> StepTimes | None:
        """The time of each step of each window, as `write_report` takes them."""
        if self.times is None:
            return None
        first, last = (self._rows_at(windows.groups, rows) for rows in (windows.starts, windows.ends))
        return StepTimes(self, first, last, (len(windows), windows.window))

    def start_times(self, windows: Windows) -> Any:
        """The time of each window's first row, if there is a time column."""
        return self.times_at(self._rows_at(windows.groups, windows.starts))

    def end_times(self, windows: Windows) -> Any:
        """The time of each window's last row, which is the time that it answers for."""
        return self.times_at(self._rows_at(windows.groups, windows.ends))

    @property
    def interval(self) -> float | None:
        """The median time from one row to the next, in seconds or the file's own unit, if there are times."""
        if self.times is None:
            return None
        steps = np.diff(self.times)
        steps = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else None

    def describe(self, windows: Windows | None = None) -> list[str]:
        """In plain words: what was read, what was left out and why, and the same for `windows`."""
        variables, recordings = self.variable_names, _count(len(set(self.names)), "recording")
        lines = [
            f"Read {self.source}: {recordings}, {_count(len(self.rows), 'row')}",
            f"Variables ({len(variables)}): {listing(variables, 60)}",
        ]
        if windows is not None:
            size = _count(windows.window, "row")
            cut = f"Samples: {len(windows):,} whole recordings of {size}"
            if not self._is_whole(windows):
                cut = f"Windows: {len(windows):,} of {size}, one every {windows.step}"
            lines.append(cut)
        if self.classes is not None:
            names = [str(name) for name in self.classes]
            if windows is not None and windows.y is not None:
                counts = Counter(windows.y.tolist())
                names = [f"{name} ({counts[name]:,})" for name in self.classes.tolist()]
            lines.append(f"Classes ({len(names)}): {listing(names, 60)}")
        return [*lines, *self.notes, *(() if windows is None else self._losses(windows))]

    def __repr__(self) -> str:
        return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in self.describe())

    @property
    def _bounds(self) -> np.ndarray:
        return np.r_[self.breaks, len(self.rows)]

    @property
    def _broken(self) -> np.ndarray:
        faults = np.union1d(np.setdiff1d(self.breaks, self.offsets), self.lost)
        return np.isin(np.arange(len(self.names)), self._recording(faults))

    def _recording(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def _rows_at(self, names: np.ndarray, rows: np.ndarray) -> np.ndarray:
        offsets = dict(zip(self.names, self.offsets[:-1], strict=True))
        return np.array([offsets[name] for name in names]) + rows

    def _is_whole(self, windows: Windows) -> bool:
        return windows.rows is not self.rows or bool((np.diff(self.offsets) == windows.window).all())

    def _label(self, first: np.ndarray, length: Any, labelled: bool) -> tuple[np.ndarray, np.ndarray | None]:
        if self.targets is not None:
            y = self.targets[first + length - 1]
            return (first[~np.isnan(y)], y[~np.isnan(y)]) if labelled else (first, y)
        if self.labels is None or self.classes is None:
            return first, None
        codes = self.labels[first + length - 1]
        if labelled and (codes == NO_LABEL).all():
            raise DataFileError(f"{self.source}: the label is missing in the last row of every window.")
        if labelled or (codes != NO_LABEL).all():
            return first[codes != NO_LABEL], self.classes[codes[codes != NO_LABEL]]
        return first, np.array([*self.classes.tolist(), None], object)[codes]

    def _losses(self, windows: Windows) -> tuple[str, ...]:
        account = Account()
        if self._is_whole(windows):
            broken, lengths = self._broken, np.diff(self.offsets)
            first = quote(self.names[broken.argmax()])
            account.count(
                "Recordings with a gap or a long run of missing values, left out", broken.sum(), first
            )
            account.count("Recordings without a label, left out", (~broken).sum() - len(windows))
            account.count(
                f"Recordings of {lengths.min():,} to {lengths.max():,} rows, resampled to {windows.window:,}",
                (lengths[~broken] != windows.window).sum(),
            )
        else:
            usable = ~np.isin(self.breaks, self.lost)
            lengths = np.diff(self._bounds)[usable]
            short = lengths < windows.window
            first = quote(self.names[self._recording(self.breaks[usable][short.argmax()])])
            account.count("Recordings or stretches shorter than a window, left out", short.sum(), first)
            _, piece = first_rows(self._bounds, windows.window, windows.step)
            account.count("Windows whose last row has no label, left out", usable[piece].sum() - len(windows))
        if self.classes is not None and windows.y is not None:
            present = set(windows.y.tolist())
            if absent := [quote(name) for name in self.classes.tolist() if name not in present]:
                account.note(f"Classes that no sample has: {listing(absent)}")
        return account.lines()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def split_at(breaks: np.ndarray, lost: np.ndarray) -> dict[str, Any]:
    """The `breaks` and `lost` of a `Recordings`, from one flag a row for each."""
    breaks = breaks | np.r_[True, lost[1:] != lost[:-1]]
    return {"breaks": np.flatnonzero(breaks), "lost": np.flatnonzero(breaks & lost)}


@dataclass(frozen=True, eq=False)
class StepTimes:
    """The times of each window's steps, `(windows, time)`. A row is made when it is asked for."""

    recordings: Recordings
    first: np.ndarray
    last: np.ndarray
    shape: tuple[int, int]

    def __getitem__(self, window: int) -> Any:
        # A whole recording may have been resampled.
        rows = np.linspace(self.first[window], self.last[window], self.shape[1])
        return self.recordings.times_at(rows.round().astype(int))
