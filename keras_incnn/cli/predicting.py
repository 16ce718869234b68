"""The table of predictions."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.cli.answering import answer_and_score
from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.outputs import writing
from keras_incnn.cli.samples import Input
from keras_incnn.cli.scores import as_values
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.results.base import printable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def predict(estimator: Any, data: Input, out: Path | None, as_json: bool) -> None:
    console = Console(as_json)
    console.remark(*indented(data.account))
    (predicted, probabilities), checked, _ = answer_and_score(estimator, data.windows, console)
    table = _identify(data, Scoring.of(estimator.target_).decoded(predicted))
    shares = pd.DataFrame(probabilities, columns=[f"probability_{name}" for name in estimator.classes_])
    if out or not as_json:
        _write_csv(pd.concat([table, shares.astype(np.float32)], axis=1), out)
    if out:
        console.remark(f"Wrote {len(table):,} predictions to {out}")
    if as_json:
        predictions = [
            row | {"probabilities": None if row["label"] is None else p}
            for row, p in zip(table.to_dict("records"), shares.to_numpy().tolist(), strict=True)
        ]
        found = {"read": data.account, "classes": estimator.classes_} | as_values(checked)
        console.finish(found | {"predictions": predictions})


def _identify(data: Input, labels: np.ndarray) -> pd.DataFrame:
    windows, recordings = data.windows, data.recordings
    columns = {
        "recording": windows.groups,
        "start": windows.starts,
        "time": recordings and recordings.start_times(windows),
        "label": pd.Series(labels, dtype=object),
        "given_label": None if windows.y is None else pd.Series(windows.y, dtype=object),
        "end": windows.ends,
        "end_time": recordings and recordings.end_times(windows),
    }
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


def _write_csv(table: pd.DataFrame, out: Path | None) -> None:
    for name in {"recording", "label", "given_label"} & set(table.columns):
        codes, values = pd.factorize(table[name])
        table[name] = np.array([*map(_as_text, values), ""], object)[codes]
    table = table.rename(columns=_as_text)
    if out is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        with writing(out), atomic_write(out) as draft:
            table.to_csv(draft, index=False)


def _as_text(value: Any) -> str:
    """`value` such that neither a spreadsheet nor a terminal acts on it."""
    text = _CONTROL.sub(lambda match: printable(match[0]), str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text) else text
