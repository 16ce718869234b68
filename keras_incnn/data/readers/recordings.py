"""What every reader returns."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.rates import refuse_unequal_rates
from keras_incnn.data.readers.account import Account, DataFileError, check_limit, listing, quote
from keras_incnn.data.resampling import resample
from keras_incnn.data.validation import pad
from keras_incnn.data.windows import Legend, StepTimes, Windows, default_step, first_rows
from keras_incnn.results.base import printable

MAX_WHOLE_STEPS, MAX_HELD_ROWS = 20_000, 5
_MOST_SHRINKING, _MOST_CUTTING = 4, 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Recordings:
    """Recordings laid end to end, with an account of how they were read. A missing value is NaN.

    `windows` and `whole` turn them into samples, and `describe` says what went into those.
    """

    source: str
    rows: np.ndarray
    variable_names: tuple[str, ...]
    names: np.ndarray  # Each recording's. Samples of one group in an `.npz` file share theirs.
    offsets: np.ndarray  # The row at which each recording starts, and the number of rows.
    breaks: np.ndarray  # The rows before which no window may continue: recordings' starts, and gaps in time.
    account: Account
    classes: np.ndarray | None = None
    labels: np.ndarray | None = None  # Each row's position in `classes`, or -1.
    targets: np.ndarray | None = None  # Each row's number to predict, or NaN.
    times: np.ndarray | None = None
    zones: np.ndarray | None = None  # If `times` are in UTC, each row's minutes ahead of it.
    every: str | None = None  # The step of the grid that the rows were put on.
    legend: Legend = field(default_factory=Legend)
    are_samples: bool = False  # Whether the layout holds ready samples, as the archives' formats do.
    held: int | None = None  # How many values `filled` replaced.

    def filled(self) -> Recordings:
        """For a model that takes no NaN: a value is held for 5 rows, and samples with gaps are left out."""
        stretches = pd.DataFrame(self.rows).groupby(self.breaks.searchsorted(range(len(self.rows)), "right"))
        rows = np.array(stretches.ffill(limit=MAX_HELD_ROWS), np.float32, order="C")
        return replace(self, rows=rows, held=np.isnan(self.rows).sum() - np.isnan(rows).sum())

    def windows(
        self, window: int, step: int | None = None, *, labelled: bool = True, empty: bool = False
    ) -> Windows:
        """Windows of `window` rows, one every `step`, that cross no recording and no gap in time.

        A window takes the label of its last row, and the last window of a stretch ends at its last row.
        One whose label is missing is left out. With `labelled=False` it is kept, and its label is None.
        With `empty`, one without any value is kept too, for a model that takes gaps.
        """
        step, bounds, said = default_step(window, step), np.r_[self.breaks, len(self.rows)], Account()
        if (short := np.diff(bounds) < window).all():
            longest = f"Its recordings, cut at gaps in time, can give {np.diff(bounds).max():,} at most"
            raise DataFileError(f"{self.source} has no {window} rows on end for a window. {longest}.")
        first = first_rows(bounds, window, step)[0]
        kept, y = self._choose(first, first + window, labelled, "Windows", said, empty)
        what = "Recordings or stretches shorter than a window, left out"
        said.count_rows(what, short, lambda i: quote(self.names[self._recording(bounds[i])]))
        first, at = first[kept], self._recording(first[kept])
        starts = first - self.offsets[at]
        places = self.names[at], starts, starts + window - 1
        labels = None if self.labels is None else pd.Categorical.from_codes(self.labels, self.classes)
        answers = self.targets if labels is None else labels
        notes = f"Windows: {len(first):,} of {window:,} rows, one every {step}", *said.lines()
        known: Any = answers, None if self.times is None else self.times_at, self.legend, notes
        return Windows(self.rows, bounds, first, window, step, y, *places, self.variable_names, *known)

    def whole(self, length: int | None = None, *, labelled: bool = True, stretch: bool = False) -> Windows:
        """Each recording as one sample of `length` steps: by default, those of the longest.

        Samples end together. A shorter one starts with rows of NaN, and a longer one loses its first rows,
        unless `stretch` resamples them. A recording with a gap in time is left out.
        """
        broken, said = np.diff(self.breaks.searchsorted(self.offsets)) > 1, Account()
        advice = f"Cut it into windows with {'--window' if self.account.command_line else '.windows(rows)'}."
        if broken.all():
            raise DataFileError(f"{self.source} has no recording without a gap. {advice}")
        said.count_rows("Recordings with a gap in time, left out", broken, lambda i: quote(self.names[i]))
        first, sizes = self.offsets[:-1][~broken], np.diff(self.offsets)[~broken]
        most = int(length * (_MOST_SHRINKING if stretch else _MOST_CUTTING)) if length else MAX_WHOLE_STEPS
        if sizes.max() > most:
            why = "This model takes a whole recording as a sample." if length else advice
            size = f"{sizes.max():,} rows, too long for one sample of at most {most:,}"
            raise DataFileError(f"{self.source} has a recording of {size}. {why}")
        changes = np.flatnonzero(np.diff(self.labels if labelled and self.labels is not None else [0])) + 1
        for name in self.names[self._recording(np.setdiff1d(changes, self.offsets))]:
            raise DataFileError(f"The label changes within the recording {quote(name)}. {advice}")
        kept, y = self._choose(first, first + sizes, labelled, "Recordings", said, empty=False)
        first, sizes, rows, length = first[kept], sizes[kept], self.rows, length or int(sizes[kept].max())
        check_limit(self.source, len(first) * length * rows.shape[1], "values", advice)
        if self.held is not None and not stretch and sizes.min() < length:
            needs = f"This model needs {'--stretch' if self.account.command_line else 'stretch=True'}"
            raise DataFileError(f"{self.source} has recordings of under {length:,} rows. {needs}.")
        starts, uneven = np.maximum(sizes - length, 0) * (not stretch), (sizes != length).sum()
        if len(first) < len(self.names) or uneven:
            pieces = [rows[a:b] for a, b in zip(first + starts, first + sizes, strict=True)]
            rows = (resample if stretch else pad)(pieces, length).reshape(-1, rows.shape[1])
        how = "resampled" if stretch else "padded or cut at the start"
        said.count(f"Recordings of {sizes.min():,} to {sizes.max():,} rows, {how} to {length:,}", uneven)
        notes = f"Samples: {len(first):,} whole recordings of {length:,} rows", *said.lines()
        legend = self.legend._replace(step_seconds=None) if stretch and uneven else self.legend
        bounds, names = np.arange(len(first) + 1) * length, self.names[self._recording(first)]
        known: Any = y, names, starts, sizes - 1, self.variable_names, None, None, legend, notes
        return Windows(rows, bounds, bounds[:-1], length, length, *known)

    def times_at(self, rows: Any) -> Any:
        """The times of these `rows` as the file has them, with their zone. None without a time column."""
        if self.times is None or self.zones is None:
            return None if self.times is None else self.times[rows]
        utc = pd.Series(self.times[rows]).dt.tz_localize("UTC")
        by_zone = utc.groupby(self.zones[rows])
        parts = [part.dt.tz_convert(timezone(timedelta(minutes=int(ahead)))) for ahead, part in by_zone]
        return pd.concat(parts or [utc]).sort_index().array

    def step_times(self, windows: Windows) -> StepTimes | None:
        """The time of each step of each window, as `write_report` takes them."""
        return None if self.times is None else StepTimes(windows, self._offsets_of(windows), self.times_at)

    def start_times(self, windows: Windows) -> Any:
        """The time of each window's first row, if there is a time column."""
        return self.times_at(self._offsets_of(windows) + windows.starts)

    def end_times(self, windows: Windows) -> Any:
        """The time of each window's last row, which is the time that it answers for."""
        return self.times_at(self._offsets_of(windows) + windows.ends)

    @property
    def interval(self) -> float | None:
        """The median time from one row to the next, in seconds or the file's own unit, if there are times."""
        steps = np.diff([0] if self.times is None else self.times[:100_000])
        steps = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
        return float(np.median(steps[steps > 0])) if (steps > 0).any() else None

    def describe(self, windows: Windows | None = None) -> list[str]:
        """In plain words: what was read, what was left out and why, and the same for `windows`."""
        said, variables, recordings = Account(), self.variable_names, len(set(self.names))
        cut = () if windows is None else windows.notes
        counts = Counter([] if windows is None or windows.y is None else windows.y.tolist())
        size = f"{recordings:,} recording{'s' * (recordings > 1)}, {len(self.rows):,} rows"
        lines = [f"Read {self.source}: {size}", f"Variables ({len(variables)}): {listing(variables, 60)}"]
        lines += cut[:1]
        if self.classes is not None:
            names = [f"{name} ({counts[name]:,})" if counts else str(name) for name in self.classes.tolist()]
            lines.append(f"Classes ({len(names)}): {listing(names, 60)}")
            if counts and (absent := [quote(name) for name in self.classes.tolist() if not counts[name]]):
                said.note(f"Classes that no sample has: {listing(absent)}")
        missing = np.isnan(self.rows).sum(axis=0)
        share = f"{missing.sum() / self.rows.size:.1%}; most in {quote(variables[missing.argmax()])}"
        said.count(f"Missing values replaced by the one before (up to {MAX_HELD_ROWS} rows)", self.held or 0)
        said.count(f"Missing values ({share})", missing.sum())
        return [*lines, *self.account.lines(), *said.lines(), *cut[1:]]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.describe()))

    def _recording(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def _offsets_of(self, windows: Windows) -> np.ndarray:
        offsets = dict(zip(self.names, self.offsets[:-1], strict=True))
        return np.array([offsets[name] for name in windows.groups], int)

    def _choose(self, first: Any, stop: Any, labelled: bool, noun: str, said: Account, empty: bool) -> tuple:
        """Which samples are kept, and their `y`. They need a value, or after `filled` all of them."""
        kept, needs_all = np.ones(len(first), bool), self.held is not None
        if np.isnan(self.rows.min()):
            lacking = np.r_[0, np.cumsum((np.any if needs_all else np.all)(np.isnan(self.rows), axis=1))]
            kept = lacking[stop] - lacking[first] < (1 if needs_all else stop - first)
        kept |= empty and not needs_all and kept.any()
        said.count(f"{noun} with {'missing' if needs_all else 'no'} values, left out", (~kept).sum())
        if not kept.any():
            name = quote(self.variable_names[np.isnan(self.rows).sum(axis=0).argmax()])
            why = f"gaps, most in {name}, and only the default InCNN takes them" if needs_all else "no values"
            raise DataFileError(f"Every sample of {self.source} has {why}.")
        if self.labels is not None and self.classes is not None:
            if labelled and self.times is not None:
                refuse_unequal_rates(self.times, self.offsets, self.labels, self.classes, self.account)
            known = (codes := self.labels[stop - 1]) >= 0
            y = (self.classes if labelled or known.all() else np.array([*self.classes.tolist(), None]))[codes]
        elif self.targets is not None:
            known = ~np.isnan(y := self.targets[stop - 1])
        else:
            return kept, None
        said.count(f"{noun} whose last row has no label, left out", labelled and (kept & ~known).sum())
        if labelled and not (kept := kept & known).any():
            raise DataFileError(f"{self.source}: the label is missing in the last row of every window.")
        return kept, y[kept]
