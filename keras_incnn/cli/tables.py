"""The tables that `predict` writes, as CSV and for JSON."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_incnn.cli.console import Console
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.data.terms import Term, term_label
from keras_incnn.results.base import printable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Headings(NamedTuple):
    """The columns that depend on whether a model answers with classes or with a number."""

    answer: str
    given: str
    probabilities: list[str]

    @classmethod
    def of(cls, classes: Any) -> Self:
        if classes is None:
            return cls("prediction", "given_target", [])
        return cls("label", "given_label", [f"probability_{name}" for name in classes])


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def terms_as_text(terms: Iterable[Term]) -> str:
    return "; ".join(map(term_label, terms))


def write_csv(table: pd.DataFrame, noun: str, out: Path | None, console: Console) -> None:
    """To `out`, or else to standard output unless that is for JSON."""
    if console.as_json and not out:
        return
    table = table.rename(columns=as_text)
    for name in {"recording", "label", "given_label", "unfamiliar", "terms", "why"} & set(table.columns):
        codes, values = pd.factorize(table[name])
        table[name] = np.array([*map(as_text, values), ""], object)[codes]
    if out is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        with atomic_write(out) as draft:
            table.to_csv(draft, index=False)
        console.remark(f"Wrote {len(table):,} {noun} to {out}")


def as_text(value: Any) -> str:
    """`value` such that neither a spreadsheet nor a terminal acts on it."""
    text = _CONTROL.sub(lambda match: printable(match[0]), str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text) else text
