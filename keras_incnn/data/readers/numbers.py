"""Numbers as people and spreadsheets write them: with any decimal mark, with a unit, or as a switch."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_incnn.data.readers.account import Account, DataFileError, quote
from keras_incnn.data.readers.cells import Cells, Series, by_word, is_text, reworded

BLANKS: tuple[str, ...] = ("", "-", "--", "?", "na", "n/a", "nan", "none", "null", "<na>")
BLANKS += ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_SWITCHES = ("false", "true", "off", "on", "no", "yes", "n", "y", "closed", "open", "falsch", "wahr")
_GROUPING = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}  # noqa: RUF001
_SYNTAX = {
    mark: rf"[-+−]?(?:(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eE][-+]?[0-9]+)?"
    for mark, group in _GROUPING.items()
}
_UNIT = "(?:[ \u00a0\u202f]?[^0-9 \u00a0\u202f.,:/+-][^ ]{0,11}(?: [A-Za-z][A-Za-z2]{0,2})?| 1/[a-z]+)?"
_WITH_UNIT = {mark: f"^(?P<sign>[$€£]? ?)(?P<number>{_SYNTAX[mark]})(?P<unit>{_UNIT})$" for mark in ".,"}
_GROUPS = r"\.\d{3}$", r"\.\d\d0$"
_NUMBER = re.compile("|".join(_SYNTAX.values()))
_POINT, _COMMA = map(re.compile, _WITH_UNIT.values())


class Numbers(NamedTuple):
    values: np.ndarray
    wrong: np.ndarray  # Which cells hold something else. They are NaN in `values`.
    is_words: bool = False  # Whether the column is text, and not numbers with the odd mistake.
    unit: str = ""
    fault: str = "is not a finite number like the others"

    def check(self, series: Series, account: Account, advice: str = "") -> None:
        """Refuse the first cell that is no finite number."""
        most = np.finfo(np.float32).max
        for row in np.flatnonzero(self.wrong | (self.values > most) | (self.values < -most)).tolist():
            cell, place = str(series.cells[row].as_py()), series.place(row)
            advice = f"Correct it, or pass {account.option('missing', cell)}{advice}"
            raise DataFileError(
                f"{place}: {quote(cell)} in column {quote(series.name)} {self.fault}. {advice}."
            )


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_reading(cell: str) -> bool:
    """Whether `cell` is a number, with or without a unit, or a switch."""
    return bool(_POINT.match(cell) or _COMMA.match(cell)) or cell.lower() in _SWITCHES


def is_blank(cell: str) -> bool:
    return cell.lower() in BLANKS


def decimal_mark(cells: Iterable[str]) -> str:
    """The decimal mark that a column shows. It is "?" for `1,234`, and "" for `1.234` or `12`."""
    lead, unsure = 0, False
    for cell in cells:
        point, comma = (len(found["number"]) if (found := p.match(cell)) else 0 for p in (_POINT, _COMMA))
        lead += (point > comma) - (comma > point)
        unsure |= "," in cell[:comma]
    return "." if lead > 0 else "," if lead else "?" * unsure


def beside_thousands(values: np.ndarray) -> np.ndarray:
    """Which `values` are whole and nearer to 1020 than to 1.020, as 962 is, if all others look like 1.020."""
    parts = np.abs(signed := values[values % 1 > 0])
    if not len(parts) or parts.min() < 1 or parts.max() >= 1000 or (parts.round(3) != parts).any():
        return np.zeros(len(values), bool)
    is_near = (np.abs(values) > 30 * parts.min()) & (np.abs(values) < 1000)
    return (values % 1 == 0) & is_near & np.isin(np.sign(values), np.sign(signed))


def with_points(cells: pa.DictionaryArray, mark: str) -> pa.DictionaryArray:
    """`cells` with each number written as Python would, and its unit after it."""
    sign, number, unit = pc.extract_regex(cells.dictionary, _WITH_UNIT[mark]).flatten()
    number = pc.replace_substring_regex(number, _GROUPING[mark], "")
    number = pc.replace_substring(pc.replace_substring(number, ",", "."), "−", "-")
    return reworded(cells, pc.coalesce(pc.binary_join_element_wise(sign, number, unit, ""), cells.dictionary))


def parse_numbers(cells: Cells, missing: Sequence[str] = ()) -> Numbers:
    """A column with decimal points as float64, with NaN for a blank or one of the codes in `missing`."""
    if is_text(cells):
        numbers = _from_text(cells, [*BLANKS, *map(str.lower, missing)])
    else:
        values = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        numbers = Numbers(values, np.zeros(len(values), bool))
    for code in pd.to_numeric([code.replace(",", ".") for code in missing], "coerce") if missing else ():
        is_code = np.isclose(numbers.values, code, rtol=6e-8, atol=0)  # A file may hold it in float32.
        numbers = numbers._replace(values=np.where(is_code, np.nan, numbers.values))
    return numbers


def _from_text(cells: pa.DictionaryArray, blanks: list[str]) -> Numbers:
    """A switch is 0 or 1. One unit, if most cells have it, is dropped."""
    lower = pc.utf8_lower(cells.dictionary)
    counts = np.bincount(np.asarray(cells.indices.drop_null()), minlength=len(lower))
    counts[np.asarray(pc.is_in(lower, pa.array(blanks)))] = 0
    plain = r"^(?P<sign>[$€£]? ?)(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    sign, number, unit = pc.extract_regex(cells.dictionary, f"{plain}(?P<unit>{_UNIT})$").flatten()
    values = np.array(number.cast(pa.float64()), float)
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(sign, unit, "")).dictionary_encode()
    kinds = np.asarray(units.indices.fill_null(len(units.dictionary)))
    shares = np.bincount(kinds, counts)[: len(units.dictionary)] / (counts.sum() or 1)
    # "1A" and "2B" are names, but "5 mV" among "1.2 V" is a measurement that cannot be read.
    is_plain = fits = by_word(units, pc.equal(units.dictionary, ""), False)
    is_measured = pc.match_substring_regex(unit, r"^\PL").true_count or 2 * (values % 1 > 0).sum() > len(unit)
    if shares.max(initial=0) >= (0.5 if is_measured else 0.9):
        fits = (kinds == shares.argmax()) | (is_plain & (values == 0))
    unit = "" if fits is is_plain else units.dictionary[shares.argmax()].as_py()
    switches = np.array(pc.index_in(lower, pa.array(_SWITCHES)), float) % 2
    values = np.where(fits, values, switches)
    wrong = np.isnan(values) & (counts > 0)
    is_rare = counts[fits].sum() < min(0.5 * counts.sum(), 0.1 * len(cells)) and fits.sum() < 10 * wrong.sum()
    is_words = is_rare and counts[wrong].sum() > 0.05 * counts.sum()
    fault, far = Numbers._field_defaults["fault"], beside_thousands(np.where(counts > 0, values, np.nan))
    if far.any() and not pc.match_substring_regex(number, r"\.(\d{0,2}|\d{4,})$").true_count:
        grouped, is_round = (
            np.asarray(pc.match_substring_regex(number, p).fill_null(False)) for p in _GROUPS
        )
        far &= ~grouped  # 45.000 is written as the others are.
        # Who writes 962 for 962.000 writes 1.02 for 1.020, and has whole numbers among the others too.
        if far.sum() > 1 and (is_round.any() or far.sum() == (np.abs(values[~grouped]) > 0).sum()):
            values = np.where(grouped, np.rint(1000 * values), values)
        elif far.any():
            wrong |= far
            fault = f"leaves open whether the mark in {quote(number.filter(grouped)[0])} is one of thousands"
    return Numbers(by_word(cells, values, np.nan), by_word(cells, wrong, False), bool(is_words), unit, fault)
