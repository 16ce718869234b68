"""Reads the columns of one table by their roles."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_incnn.data.readers.account import Account, DataFileError, check_limit, quote
from keras_incnn.data.readers.cells import Series, Table, as_text, by_word, is_numeric, is_text, release
from keras_incnn.data.readers.labels import Categories, in_order
from keras_incnn.data.readers.melting import melted
from keras_incnn.data.readers.names import Names, name_key, named_like
from keras_incnn.data.readers.numbers import decimal_mark, parse_numbers, with_points
from keras_incnn.data.readers.roles import NO_VALUES, Roles, assign, holds_readings
from keras_incnn.data.readers.times import read_times, read_zones, seconds_in_unit, time_kind

_SAMPLE_ROWS, _MARKED = 2_000, r"^\PL*\d[.,]"  # Whole numbers, as of a machine at rest, show no mark.


class Log:
    """One table's rows. It takes over the table's cells, and `tags` gains those of a narrow one.

    `rows` holds `lines`, the codes of `recordings`, and any of `times`, `zones` and `tags`. The text in
    `columns` has decimal points. `unit` is the seconds in a unit of `times`.
    """

    def __init__(self, table: Table, roles: Roles, tags: Categories, account: Account) -> None:
        table = table if roles.keeps_rows else melted(table, roles, account)
        self.table, self.names, cells = table, Names(table.source, table.names), table.columns
        answer, recording, time, tag, free = assign(table, self.names, roles, account)
        check_limit(table.source, len(free), "variables", "A row must be one step in time.")
        self.rows = {"lines": table.lines, "recordings": np.zeros(len(table.lines), np.int8)}
        self.recordings, self.time_name, self.time_kind = None, "", "number"
        self.unit: float | None = 1
        is_counted = bool(time) and time_kind(cells[time[0]]) == "number"
        self._set_points([*free, *time * is_counted, *answer * bool(roles.target)])
        self.columns = {name: cells[i] for i, name in free.items()}
        self.answer: Any = cells[answer[0]] if answer else None
        if parts := [cells[i] for i in recording]:
            if len(parts) > 1:
                parts = [pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), " / ")]
            self.recordings, self.rows["recordings"] = in_order(parts[0], numbers=True)
        for i in tag:
            self.rows["tags"] = tags.encode(as_text(cells[i]))
            check_limit(table.source, len(tags), "variables", "Each tag is one.")
            self._blank_bad_readings(roles, account)
        if time:
            self.read_time([Series(table.names[i], cells[i], self.place) for i in time], account)
        self._refuse_turns(free, tag, roles, account)
        cells.clear()
        release(len(self))

    def __len__(self) -> int:
        return len(self.rows["lines"])

    def place(self, row: Any) -> str:
        return f"{self.table.source}, {self.table.where(self.rows['lines'][row])}"

    def select(self, index: np.ndarray) -> None:
        self.rows = {role: values[index] for role, values in self.rows.items()}
        self.columns = {name: cells.take(index) for name, cells in self.columns.items()}
        self.answer = None if self.answer is None else self.answer.take(index)

    def recording_names(self, in_folder: bool) -> list[object]:
        if self.recordings is None:
            return [self.table.name]
        codes = self.rows["recordings"][np.diff(self.rows["recordings"], prepend=-2) != 0]
        names = np.array([*self.recordings.tolist(), None])[codes]
        return [f"{self.table.name}: {name}" if in_folder else name for name in names]

    def read_time(self, parts: list[Series], account: Account) -> None:
        """From one column, or from a date and a time of day."""
        kinds, self.time_name = [time_kind(part.cells) for part in parts], parts[0].name
        self.time_kind = "date" if "date" in kinds else kinds[0] or "date"
        if self.time_kind == "number":
            (numbers := parse_numbers(parts[0].cells)).check(parts[0], account)
            self.rows["times"] = times = numbers.values
            self.unit = seconds_in_unit(self.time_name, times[np.isnan(times).argmin()])
            return
        self.rows["times"] = reduce(np.add, (read_times(part, account) for part in parts))
        if "date" in kinds and (zones := read_zones(parts[kinds.index("date")].cells)) is not None:
            self.rows["zones"] = zones

    def _set_points(self, numeric: list[int]) -> None:
        """Give these columns decimal points. One whose mark could be either follows the others."""
        table, cells = self.table, self.table.columns
        words = {i: cells[i].dictionary for i in numeric if is_text(cells[i])}
        marked = {i: each.filter(pc.match_substring_regex(each, _MARKED)) for i, each in words.items()}
        marks = {i: decimal_mark(each[:: 1 + len(each) // 200].to_pylist()) for i, each in marked.items()}
        shown = (table.marks | set(marks.values())) & {".", ","}
        for i in (i for i in numeric if i not in marks and not is_numeric(cells[i].type)):
            cells[i] = as_text(cells[i])
        for i, mark in marks.items():
            if mark == "?" and len(shown) != 1 and (shown or ";" not in table.marks):
                row = pc.index(pc.match_substring(cells[i].dictionary_decode(), ","), True).as_py()
                fault = f"the comma in {quote(cells[i][row].as_py())}, column {quote(table.names[i])},"
                advice = "Write it as 1.234 or 1234"
                raise DataFileError(f"{self.place(row)}: {fault} may mark decimals or thousands. {advice}.")
            follows = "," if shown == {","} or (mark == "?" and not shown) else "."
            cells[i] = with_points(cells[i], mark if mark in (".", ",") else follows)

    def _blank_bad_readings(self, roles: Roles, account: Account) -> None:
        """A historian writes 0, or the last value, beside the quality `Bad`."""
        for name, cells in zip(self.table.names, self.table.columns, strict=True):
            if "quality" in named_like(name) and is_text(cells) and name not in roles.names():
                bad = by_word(cells, pc.starts_with(cells.dictionary, "bad", ignore_case=True), False)
                account.count_rows(f"Readings whose {quote(name)} is bad, taken as missing", bad, self.place)
                self.columns["value"] = self.columns["value"].take(pa.array(np.arange(len(bad)), mask=bad))

    def _refuse_turns(self, free: dict[int, str], tag: list[int], roles: Roles, account: Account) -> None:
        """Refuse a column with few names that take turns over time. They may be sensors, or machines."""
        cells, names, like = self.table.columns, self.table.names, [*map(named_like, self.table.names)]
        words = [i for i in free if is_text(cells[i]) and not holds_readings(cells[i])]
        values = [i for i in free if i not in words and not like[i] & NO_VALUES]
        # Suspects are words beside a lone sensor, and columns named so. Each has the share of turns it needs.
        is_lone = len(values) == 1 and not tag and "times" in self.rows
        suspects = dict.fromkeys(words, 0.3 if "value" in like[values[0]] else 0.9) if is_lone else {}
        given = {*map(name_key, [*roles.names(), *roles.sources()])}
        for i, key in enumerate(map(name_key, names)):
            if like[i] & {"tag", "source"} and key not in given and i not in tag:
                suspects |= {i: 0.3} if key.endswith("id") or not holds_readings(cells[i]) else {}
        rows = slice(None if suspects else _SAMPLE_ROWS)  # Names may come in blocks that each start anew.
        by = [self.rows.get("times", self.rows["lines"]), self.rows.get("tags"), self.rows["recordings"]]
        order = np.lexsort(keys := [key[rows] for key in by if key is not None])
        tied = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        has_ties, most = tied.sum() > 0.1 * len(order), 2 * len(order) / (1 + (~tied).sum())
        others = [i for i in range(len(cells)) if cells[i] is not self.answer and not (tag and i in values)]
        for i in others if has_ties else suspects:
            turns = np.diff(codes := Categories().encode(cells[i][rows])[order]) != 0
            is_key = i in suspects and turns.mean() > (0.3 if has_ties else suspects[i])
            is_key |= has_ties and turns[tied].mean() > 0.99 and codes.max() <= most
            if is_key and 0 <= codes.min() <= codes.max() < len(codes) / 4:
                sensor, machine = (account.option(role, names[i]) for role in ("tag", "recording"))
                fault = f"{self.table.source}: the values of column {quote(names[i])} take turns"
                keep = f"file's order, {account.option('ignore', self.time_name if has_ties else names[i])}"
                advice = f"If they name sensors, pass {sensor}; if machines, {machine}. To keep the {keep}"
                raise DataFileError(f"{fault}. {advice}.")
