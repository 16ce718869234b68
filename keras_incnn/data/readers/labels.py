"""Columns of labels, recordings' names or tags, kept as one small integer a row."""

import re
import unicodedata
from typing import Any

import numpy as np

from keras_incnn.data.readers.account import Account, DataFileError, check_limit, quote
from keras_incnn.data.readers.cells import Cells, Series, by_word
from keras_incnn.data.readers.names import name_key
from keras_incnn.data.readers.numbers import is_number, parse_numbers
from keras_incnn.data.readers.roles import Roles

NO_LABEL = -1
_MOST_NUMBERED_CLASSES, _MANY_CLASSES = 100, 20


class Categories(dict[Any, int]):
    """Gives each distinct value a code. An empty cell gets `NO_LABEL`."""

    def code(self, value: Any) -> int:
        value = unicodedata.normalize("NFC", value) if isinstance(value, str) else value
        return self.setdefault(value, len(self)) if value == value else NO_LABEL

    def encode(self, cells: Cells) -> np.ndarray:
        coded = (cells.combine_chunks() if hasattr(cells, "chunks") else cells).dictionary_encode()
        return by_word(coded, np.array([*map(self.code, coded.dictionary.to_pylist())], np.int32), NO_LABEL)


def in_order(cells: Cells, numbers: bool) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted, and each cell's position among them.

    With `numbers`, text becomes integers if each then prints as it was written.
    """
    codes = (found := Categories()).encode(cells)
    values = [*found]
    if numbers and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(value)) for value in values):
        values = [int(value) for value in values]
    elif not all(isinstance(value, bool | int | float) for value in values):
        values = [str(value) for value in values]
    distinct, rank = np.unique(values, return_inverse=True)
    return distinct, np.r_[rank, NO_LABEL].astype(np.int32)[codes]


def read_answers(source: str, series: Series, roles: Roles, is_written: bool, account: Account) -> dict:
    """The `targets`, or the `classes` and `labels`, of `Recordings`. A measurement is refused as a label."""
    if roles.target:
        (numbers := parse_numbers(series.cells, roles.missing)).check(series, account)
        return {"targets": numbers.values}
    classes, labels = in_order(series.cells, is_written and bool(series.name))
    if not (texts := classes.astype(str).tolist()) and roles.required("label"):
        raise DataFileError(f"{source}: the label column {quote(series.name)} is empty.")
    is_many = len(texts) > _MANY_CLASSES and all(is_number(t) and not re.match(r"0\d", t) for t in texts)
    is_fine = len(texts) > _MOST_NUMBERED_CLASSES or any(re.search(r"[.,]\d*[1-9]", text) for text in texts)
    if series.name and is_many and (is_fine or (np.diff(labels) != 0).mean() > 0.5):
        fault = f"The labels of {source} are {len(texts):,} different numbers, as a measurement is"
        advice = f"pass {account.option('target', series.name)} and no label"
        raise DataFileError(f"{fault}. To predict it with InCNNRegressor, {advice}.")
    check_limit(source, len(texts), "classes", "Are they names of recordings?")
    account.count_rows("Rows without a label", (labels == NO_LABEL) & bool(texts), series.place)
    spellings: dict[str, int] = {}
    for code, text in enumerate(texts if classes.dtype.kind == "U" else ()):
        if (other := spellings.setdefault(name_key(text), code)) != code:
            lines = " and ".join(series.place(int((labels == c).argmax())) for c in (other, code))
            account.note(f"Two classes look alike: {quote(texts[other])} and {quote(text)} ({lines})")
    return {"classes": classes, "labels": labels} if texts else {}
