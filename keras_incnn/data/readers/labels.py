"""Columns of labels or recording names, kept as one small integer a row."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

NO_LABEL = -1


class Categories:
    """Gives each distinct value a code. An empty cell gets `NO_LABEL`."""

    def __init__(self) -> None:
        self._codes: dict[Any, int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def code(self, value: Any) -> int:
        if value is None or value == "" or value != value:
            return NO_LABEL
        if isinstance(value, str):
            value = unicodedata.normalize("NFC", value)
        return self._codes.setdefault(value, len(self._codes))

    def encode(self, cells: pa.Array) -> np.ndarray:
        encoded = cells.dictionary_encode(null_encoding="encode")
        codes = np.array([self.code(value) for value in encoded.dictionary.to_pylist()], np.int32)
        return codes[np.asarray(encoded.indices)]

    def sort(self, codes: np.ndarray, numbers: bool) -> tuple[np.ndarray, np.ndarray]:
        """The values in order, and `codes` renumbered to match. See `as_labels` for `numbers`."""
        values, rank = np.unique(as_labels(list(self._codes), numbers), return_inverse=True)
        return values, np.r_[rank, NO_LABEL].astype(np.int32)[codes]


def as_labels(values: Sequence[Any], numbers: bool = True) -> np.ndarray:
    """`values` as an array. With `numbers`, text becomes integers if each then prints as it was written."""
    if numbers and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(value)) for value in values):
        return np.array([int(value) for value in values])
    if all(isinstance(value, bool | int | float) for value in values):
        return np.array(values)
    return np.array([str(value) for value in values])
