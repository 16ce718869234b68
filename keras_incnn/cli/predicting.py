"""The table of predictions."""

import re
import sys
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from keras_incnn.cli.answering import answer_and_score
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.outputs import writing
from keras_incnn.cli.samples import Input
from keras_incnn.cli.scores import as_values, coverage
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.evaluation.answers import Answers
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.results.base import printable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Described = tuple[pd.DataFrame, Callable[[], list[dict[Any, Any]]], dict[str, Any]]
"""The answers as a table, their rows for JSON, and what else JSON says of them."""


def predict(estimator: Any, data: Input, out: Path | None, as_json: bool) -> None:
    console = Console(as_json)
    console.remark(*indented(data.account))
    answers, checked, _ = answer_and_score(estimator, data.windows, console)
    describe = _numbers if is_regressor(estimator) else _classes
    table, rows, found = describe(estimator, data, answers, console)
    unfamiliar = _unfamiliar(estimator, data)
    if unfamiliar is not None:
        place = sum(not name.startswith("probability_") for name in table.columns)
        table.insert(place, "unfamiliar", [", ".join(names) for names in unfamiliar])
    if out or not as_json:
        write_csv(table, out)
    if out:
        console.remark(f"Wrote {len(table):,} predictions to {out}")
    if as_json:
        predictions = rows()
        for row, names in zip(predictions, unfamiliar or (), strict=False):
            row["unfamiliar"] = names
        console.finish({"read": data.account} | found | as_values(checked) | {"predictions": predictions})


def _unfamiliar(estimator: Any, data: Input) -> list[tuple[str, ...]] | None:
    """The names of each window's unfamiliar variables. A model of format 1 cannot tell."""
    if not estimator.knows_sensors:
        return None
    marks, names = estimator.unfamiliar(data.windows), estimator.variable_names_
    patterns, codes = np.unique(marks, axis=0, return_inverse=True)
    named = [tuple(compress(names, pattern)) for pattern in patterns]
    return [named[code] for code in codes]


def _classes(estimator: Any, data: Input, answers: Answers, console: Console) -> Described:
    labels = pd.Series(Scoring.of(estimator.target_).decoded(answers.predicted), dtype=object)
    table = _placed(data, {"label": labels}, "given_label")
    shares = pd.DataFrame(answers.outputs, columns=[f"probability_{name}" for name in estimator.classes_])

    def rows() -> list[dict[Any, Any]]:
        return [
            row | {"probabilities": None if row["label"] is None else p}
            for row, p in zip(table.to_dict("records"), shares.to_numpy().tolist(), strict=True)
        ]

    return pd.concat([table, shares.astype(np.float32)], axis=1), rows, {"classes": estimator.classes_}


def _numbers(estimator: Any, data: Input, answers: Answers, console: Console) -> Described:
    intervals, lines, found = coverage(estimator, data.windows)
    console.remark(*lines)
    columns = np.c_[answers.predicted, intervals].astype(np.float32).T
    table = _placed(data, dict(zip(("prediction", "low", "high"), columns, strict=True)), "given_target")
    return table, lambda: table.astype(object).where(table.notna(), None).to_dict("records"), found


def _placed(data: Input, answer: dict[str, Any], given: str) -> pd.DataFrame:
    windows, recordings = data.windows, data.recordings
    columns = {
        "recording": windows.groups,
        "start": windows.starts,
        "time": recordings and recordings.start_times(windows),
        **answer,
        given: None if windows.y is None else pd.Series(windows.y, dtype=object),
        "end": windows.ends,
        "end_time": recordings and recordings.end_times(windows),
    }
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def write_csv(table: pd.DataFrame, out: Path | None) -> None:
    for name in {"recording", "label", "given_label", "unfamiliar", "terms", "why"} & set(table.columns):
        codes, values = pd.factorize(table[name])
        table[name] = np.array([*map(as_text, values), ""], object)[codes]
    table = table.rename(columns=as_text)
    if out is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        with writing(out), atomic_write(out) as draft:
            table.to_csv(draft, index=False)


def as_text(value: Any) -> str:
    """`value` such that neither a spreadsheet nor a terminal acts on it."""
    text = _CONTROL.sub(lambda match: printable(match[0]), str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text) else text
