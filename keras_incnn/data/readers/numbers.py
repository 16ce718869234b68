"""Numbers as people and spreadsheets write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MISSING = ("", "-", "--", "?", "na", "n/a", "nan", "none", "null", "<na>")
_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_BLANKS = frozenset(_MISSING + _SPREADSHEET_ERRORS)
_GROUPING = {".": "[, '\u00a0\u202f]", ",": "[. '\u00a0\u202f]"}
_SYNTAX = {
    mark: rf"^[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"([eE][-+]?[0-9]+)?$"
    for mark, group in _GROUPING.items()
}
_NUMBER = re.compile("|".join(_SYNTAX.values()))


def is_number(cell: str) -> bool:
    return _NUMBER.match(cell) is not None


def is_blank(cell: str) -> bool:
    """Whether `cell` is one of the usual ways to write a missing value."""
    return cell.lower() in _BLANKS


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def decimal_mark(cells: pa.Array) -> str | None:
    """The decimal mark that a column shows. It is "?" for `1,234`, and None for `1.234` or `12`."""
    if not is_text(cells):
        return None
    point, comma = (pc.match_substring_regex(cells, _SYNTAX[mark]) for mark in ".,")
    if 2 * pc.or_(point, comma).true_count < pc.not_equal(cells, "").true_count:
        return None
    only_point, only_comma = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    return "?" if pc.and_(comma, pc.match_substring(cells, ",")).true_count else None


def parse_numbers(cells: pa.Array, mark: str = ".") -> tuple[np.ndarray, np.ndarray]:
    """A column as float64, NaN where there is no number, and the positions of cells that hold text."""
    none = np.arange(0)
    if pa.types.is_temporal(cells.type):
        return np.full(len(cells), np.nan), np.arange(len(cells))
    if not is_text(cells):
        return _floats(cells), none
    try:
        # Most columns are plain, and this is ten times faster than what follows.
        return _floats(cells if mark == "." else _with_point(cells)), none
    except pa.ArrowInvalid:
        pass
    lower = pc.utf8_lower(cells)
    valid = pc.match_substring_regex(cells, _SYNTAX[mark])
    plain = pc.replace_substring_regex(pc.if_else(valid, cells, None), _GROUPING[mark], "")
    values = _floats(pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-"))
    words = pc.index_in(lower, pa.array(["false", "true"], cells.type))
    values = np.where(np.isnan(values), _floats(words), values)
    blank = pc.or_(pc.is_in(lower, pa.array(_BLANKS, cells.type)), cells.is_null())
    return values, np.flatnonzero(np.isnan(values) & ~np.asarray(blank))


def _with_point(cells: pa.Array) -> pa.Array:
    """Decimal commas as points. A point between thousands becomes what no cast accepts."""
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _floats(cells: pa.Array) -> np.ndarray:
    return pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
