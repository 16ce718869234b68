"""Decides, over all files at once, which columns or tags are variables, and reads their numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from keras_incnn.data.readers.account import Account, DataFileError, listing, quote
from keras_incnn.data.readers.cells import Series, as_text, by_word, release
from keras_incnn.data.readers.counters import is_shuffled, only_rises, why_no_variable
from keras_incnn.data.readers.names import Names
from keras_incnn.data.readers.numbers import BLANKS, Numbers, parse_numbers
from keras_incnn.data.readers.roles import Roles
from keras_incnn.data.validation import lost_in_float32
from keras_incnn.data.windows import changes

MAX_MODES = 32


class Variables:
    """The variables' `values` in the order asked for, their `rows` of the log and `units`, each by name."""

    def __init__(self, found: Iterable, names: Names, size: int, roles: Roles, account: Account) -> None:
        self.roles, self.account, self.asked = roles, account, roles.columns("variables")
        self.rows, self.units, values, own = dict[str, Any](), dict[str, str](), dict[str, Any](), {}
        for series in found:
            own[series.name] = {name: v.astype(np.float32) for name, v in self._read(series).items()}
            values |= own[series.name]
            release(size)
            self.rows |= dict.fromkeys(own[series.name], series.rows)
        absent = [name for name in self.asked if name not in values and not own.get(name)]
        if absent and not (values and (roles.for_model or "variables" in roles.optional)):
            raise DataFileError(names.missing(*absent))
        if not values:
            raise DataFileError(f"{names.source} has no variables. {'. '.join(account.lines())}.")
        values |= {name: np.full(size, np.nan, np.float32) for name in absent}
        order = [each for name in self.asked for each in ([name] if name in values else own[name])]
        self.values = {name: values[name] for name in order or values}
        if empty := [quote(name) for name in order if np.isnan(values[name]).all()]:
            account.note(f"Variables that are absent or empty, so missing in every row: {listing(empty)}")

    def _read(self, series: Series) -> dict[str, np.ndarray]:
        name, option, is_asked = series.name, self.account.option, series.name in self.asked
        if not is_asked and (modes := [v[len(name) + 1 :] for v in self.asked if v.startswith(f"{name}=")]):
            return self._modes(series, modes)
        numbers = parse_numbers(series.cells, self.roles.missing)
        is_wanted = is_asked or not (self.asked or numbers.is_words)  # Such as ON, OFF and a rare TRIP.
        if is_wanted and not self.roles.for_model and numbers.wrong.any() and _are_modes(series, numbers):
            return self._modes(series, [])
        if not is_asked and (reason := self._why_left_out(series, numbers)):
            self.account.note(f"Column {quote(name)} left out: {reason}")
            return {}
        numbers.check(series, self.account, "" if is_asked else f", or {option('ignore', name)}")
        if not self.roles.for_model and (why := lost_in_float32(numbers.values)):
            raise DataFileError(f"{series.place(0)}: {quote(name)} {why}, or pass {option('ignore', name)}.")
        self.units |= {name: numbers.unit} if numbers.unit else {}
        return {name: numbers.values}

    def _why_left_out(self, series: Series, numbers: Numbers) -> str | None:
        name, option, known = series.name, self.account.option, np.isfinite(numbers.values)
        if numbers.is_words and not self.asked and _are_modes(series, numbers):
            return f"text. Name it in {option('variables')} to get a variable for each value"
        if numbers.is_words or not known.any():
            return "text" if numbers.is_words else "empty"
        rows = slice(None) if known.all() else known
        values, begins = numbers.values[rows], changes(series.recordings[rows])
        times = None if series.times is None else series.times[rows]
        reason = why_no_variable(name, values, begins, times, str(series.cells[int(known.argmax())]))
        if series.times is None and "clock" in reason and is_shuffled(values, begins):
            for row in np.flatnonzero(known)[(np.diff(values, prepend=np.nan) < 0) & ~begins]:
                fault = f"{series.place(row)}: {quote(name)} counts rows or time, but goes back here"
                advice = f"pass {option('time', name)}. To keep the file's order, {option('ignore', name)}"
                raise DataFileError(f"{fault}. To sort by it, {advice}.")
        if not (self.asked or reason) and only_rises(values, begins):
            risk = f"A running total tells when each class was recorded: then pass {option('ignore', name)}"
            self.account.note(f"Column {quote(name)} only rises. {risk}")
        return "not asked for" if self.asked else reason and f"{reason} ({option('variables')} can keep it)"

    def _modes(self, series: Series, modes: list[str]) -> dict[str, np.ndarray]:
        """A variable for each value, which is 1 where the column has it."""
        name, cells = series.name, as_text(series.cells)
        words = np.array([word.lower() for word in cells.dictionary.to_pylist()], str)
        blanks = {*BLANKS, *map(str.lower, self.roles.missing)} - {"none"}
        known = np.where(np.isin(words, [*blanks]), np.nan, 1)
        modes = modes or sorted(set(words[known == 1].tolist()))
        unknown = by_word(cells, ~np.isin(words, np.char.lower(modes)) & (known == 1), False)
        self.account.count_rows(f"Values of {quote(name)} that are not known", unknown, series.place)
        return {f"{name}={mode}": by_word(cells, (words == mode.lower()) * known, np.nan) for mode in modes}


def _are_modes(series: Series, numbers: Numbers) -> bool:
    """Whether a column of text has a few states, and not numbers with a word among them."""
    words = series.cells.dictionary[: MAX_MODES + 1].to_pylist()
    return len(words) <= MAX_MODES and (numbers.is_words or not any(map(str.isdigit, "".join(words))))
