"""Joins the tables of a log, one or many, into recordings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from keras_incnn.data.readers.account import Account, DataFileError, check_limit, quote
from keras_incnn.data.readers.cells import Series, Table, as_text, is_text, release, stacked
from keras_incnn.data.readers.columns import Log
from keras_incnn.data.readers.grid import Grid, choose_step
from keras_incnn.data.readers.labels import Categories, read_answers
from keras_incnn.data.readers.names import Names
from keras_incnn.data.readers.ordering import find_gaps, put_in_order
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.readers.variables import Variables
from keras_incnn.data.windows import Legend, changes


class Joined:
    """Tables end to end, so that what is decided about a column holds for all of them."""

    def __init__(self, source: str, tables: Iterable[Table], roles: Roles, account: Account) -> None:
        self.source, self.roles, self.account = source, roles, account
        tags, logs, values = Categories(), list[Log](), 0
        for table in tables:
            logs.append(log := Log(table, roles, tags, account))
            check_limit(source, values := values + len(log) * len(log.columns), "values")
            if not roles.keeps_rows:
                put_in_order(log, roles, account)
        self.tags = Names(source, [*tags])
        for name in [*roles.required("ignore"), *roles.required(roles.answer)]:
            if not any(names.matches(name) for names in (self.tags, *(log.names for log in logs))):
                raise DataFileError(Names(logs[0].table.source, [*logs[0].names.names, *tags]).missing(name))
        if roles.required(roles.answer) and any(log.answer is not None for log in logs):
            for log in (log for log in logs if log.answer is None):
                account.count(f"Files without the {roles.answer} column, left out", 1, log.table.source)
            logs = [log for log in logs if log.answer is not None]
        self.logs, self.starts = logs, np.cumsum([0, *(len(log) for log in logs)])
        self.begins = np.concatenate([changes(log.rows["recordings"]) for log in logs])
        self.recording, self.times = np.cumsum(self.begins, dtype=np.int32) - 1, self._of_all("times")

    def recordings(self) -> Recordings:
        roles, account, first, lacking = self.roles, self.account, self.logs[0], dict[str, str]()
        found, answer = [*self._tags()] if self.tags.names else self._columns(lacking), self._answer()
        if self.tags.names and answer is None:
            answer = next((series for series in found if series.name in roles.columns(roles.answer)), None)
        found = (series for series in found if series is not answer)
        offered = self.tags if self.tags.names else first.names
        variables = Variables(found, offered, len(self.begins), roles, account)
        for name in () if roles.variables else sorted(lacking.keys() & variables.values):
            advice = f"Pass {account.option('ignore', name)}, or list it in {account.option('variables')}."
            raise DataFileError(f"{lacking[name]} has no column {quote(name)}, as other files do. {advice}")
        is_written = not all(log.table.is_typed for log in self.logs)
        fields = {} if answer is None else read_answers(self.source, answer, roles, is_written, account)
        fields |= {"times": self.times, "zones": self._of_all("zones")}
        if self.tags.names or (roles.every and (roles.required("every") or self.times is not None)):
            begins, gaps = self._put_on_grid(variables, answer, fields)
        else:
            each = [log.rows.get("times", np.broadcast_to(np.nan, len(log))) for log in self.logs]
            times = np.concatenate(each) if self.times is None else self.times
            begins, gaps = self.begins, find_gaps(times, self.begins, self.place, account)
        names = np.array([n for log in self.logs for n in log.recording_names(len(self.logs) > 1)], object)
        release(len(begins))
        columns, offsets = tuple(variables.values), np.r_[np.flatnonzero(begins), len(begins)]
        rows = np.stack([variables.values.pop(name) for name in columns], 1)
        if self.times is not None:
            fields["times"] = _typed(fields["times"], {log.time_kind for log in self.logs})
        known = self.source, rows, columns, names, offsets, np.flatnonzero(begins | gaps)
        read, units = Recordings(*known, account, **fields), {**first.table.units, **variables.units}
        seconds, name = (read.interval or 0) * (first.unit or 0), "".join(roles.columns(roles.answer))
        return replace(read, legend=Legend(seconds or None, name or None, units))

    def place(self, row: int) -> str:
        i = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.logs[i].place(row - self.starts[i])

    def _columns(self, lacking: dict[str, str]) -> Iterator[Series]:
        """Each column of wide tables, under the spelling that was asked for or came first."""
        spellings: dict[str, None] = {}
        for log in self.logs:
            known = Names(log.table.source, [*log.columns]).claim([*self.roles.sources(), *spellings])
            log.columns = {known.get(i, name): cells for i, (name, cells) in enumerate(log.columns.items())}
            spellings |= dict.fromkeys(log.columns)
        lacking |= {n: log.table.source for log in self.logs[::-1] for n in spellings.keys() - log.columns}
        for name in spellings:
            yield self._series(name, self._stacked([log.columns.pop(name, None) for log in self.logs]))

    def _tags(self) -> Iterator[Series]:
        tags, option = self._of_all("tags"), self.account.option
        for log in (log for log in self.logs if "tags" not in log.rows):
            raise DataFileError(f"{log.table.source} has no tags, as others do. Pass {option('tag')}.")
        if len(self.tags.names) > 1 and not (np.diff(tags) != 0)[~self.begins[1:]].any():
            advice = f"So they name no sensors: leave their column out with {option('ignore')}"
            raise DataFileError(f"No recording of {self.source} has two tags. {advice}.")
        cells = self._stacked([log.columns.pop("value") for log in self.logs])
        asked = self.tags.claim([*self.roles.sources(), *self.roles.columns(self.roles.answer)])
        order, ignored = np.argsort(tags.astype(np.int16), kind="stable"), self.tags.claim(self.roles.ignore)
        for tag, rows in enumerate(np.split(order, np.cumsum(np.bincount(tags))[:-1])):
            name, own = asked.get(tag, self.tags.names[tag]), cells.take(rows)
            if tag in ignored:
                self.account.note(f"Column {quote(name)} left out: as asked")
            elif len(rows):
                yield self._series(name, as_text(own.cast(pa.string())) if is_text(own) else own, rows)

    def _answer(self) -> Series | None:
        """The column of labels or targets, or else the classes that the folders give."""
        if any(log.answer is not None for log in self.logs):
            cells = self._stacked([log.answer for log in self.logs])
            return self._series(self.roles.columns(self.roles.answer)[0], cells)
        if self.logs[0].table.folder is None or self.roles.target or self.roles.required("label"):
            return None
        folders = as_text(pa.array([log.table.folder for log in self.logs], pa.string()))
        return self._series("", folders.take(np.repeat(np.arange(len(self.logs)), np.diff(self.starts))))

    def _put_on_grid(self, variables: Variables, answer: Series | None, fields: dict[str, Any]) -> tuple:
        """Change `variables` and `fields` in place. Returns where recordings begin, and the gaps."""
        if (times := self.times) is None:
            raise DataFileError(f"{self.source} needs a time for a grid. Pass {self.account.option('time')}.")
        is_set_back = (np.diff(times, prepend=-np.inf) < 0) & (not self.tags.names)
        pieces, series, values = np.cumsum(self.begins | is_set_back) - 1, {}, variables.values
        for name in values:  # An empty cell of a wide table is no reading.
            if isinstance(rows := variables.rows.get(name, slice(None)), slice):
                values[name] = values[name][rows := np.flatnonzero(~np.isnan(values[name]))]
            series[name] = rows
        readings = times, pieces, [*series.values()]
        step, fields["every"] = choose_step(*readings, self.roles.every, self.logs[0].unit, self.account)
        grid = Grid(*readings, step, f"Read {self.source} with a longer {self.account.option('every')}.")
        values |= {name: grid.fill(rows, values[name], np.nan) for name, rows in series.items()}
        latest = grid.fill(order := np.lexsort((times, pieces)), order, -1, expires=False)
        tag: Any = None if answer is None or isinstance(answer.rows, slice) else answer.rows
        for name, nil in (("zones", None), ("labels", -1), ("targets", np.nan)):
            if (each := fields.get(name)) is not None:
                fields[name] = each[latest] if tag is None or not nil else grid.fill(tag, each, nil, False)
        fields["times"], begins = grid.times, changes(self.recording[latest])
        gaps = find_gaps(grid.times, begins, lambda row: self.place(latest[row]), self.account)
        return begins, gaps | changes(pieces[latest])

    def _series(self, name: str, cells: Any, rows: Any = slice(None)) -> Series:
        place = self.place if isinstance(rows, slice) else lambda row: self.place(rows[row])
        times = None if self.times is None else self.times[rows]
        return Series(name, cells, place, rows, self.recording[rows], times)

    def _of_all(self, role: str) -> Any:
        parts = [log.rows[role] for log in self.logs if role in log.rows]
        return None if len(parts) < len(self.logs) else np.concatenate(parts) if parts[1:] else parts[0]

    def _stacked(self, parts: list[Any]) -> Any:
        return stacked([pa.nulls(len(self.logs[i])) if p is None else p for i, p in enumerate(parts)])


def _typed(times: np.ndarray, kinds: set[str]) -> np.ndarray:
    """Times as the files have them: dates, times of day or numbers."""
    if kinds in ({"date"}, {"clock"}):
        return np.rint(ticks := times * 1e6, out=ticks).astype("M8[us]" if "date" in kinds else "m8[us]")
    return times if (times % 1).any() or np.abs(times).max() > 1e18 else times.astype(np.int64)
