"""The table of predictions."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.findings import score_labelled
from keras_incnn.cli.models import Input, Source, open_classifier, probabilities_of, read_for
from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.results.base import printable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def predict(model: str, source: Source, out: Path | None, as_json: bool) -> None:
    classifier, console = open_classifier(model, source), Console(as_json)
    data = read_for(classifier, model, source)
    console.remark(*indented(data.account))
    probabilities = probabilities_of(classifier, data.windows)
    labels = classifier.classes_[probabilities.argmax(axis=1)]
    table = _identify(data, labels)
    accuracy = score_labelled(classifier, data.windows, labels, console)
    if out or not as_json:
        shares = pd.DataFrame(
            probabilities.astype(np.float32), columns=[f"probability_{name}" for name in classifier.classes_]
        )
        _write_csv(pd.concat([table, shares], axis=1), out)
    if out:
        console.remark(f"Wrote {len(table):,} predictions to {out}")
    if as_json:
        rows = table.to_dict("records")
        predictions = [
            row | {"probabilities": p} for row, p in zip(rows, probabilities.tolist(), strict=True)
        ]
        console.finish(
            {
                "read": data.account,
                "classes": classifier.classes_,
                "accuracy": accuracy,
                "predictions": predictions,
            }
        )


def _identify(data: Input, labels: np.ndarray) -> pd.DataFrame:
    windows = data.windows
    table = pd.DataFrame({"recording": windows.groups, "start": windows.starts})
    if data.recordings is not None and data.recordings.times is not None:
        table["time"] = data.recordings.start_times(windows)
    table["label"] = labels
    if windows.y is not None:
        table["given_label"] = pd.Series(windows.y, dtype=object)
    return table


def _write_csv(table: pd.DataFrame, out: Path | None) -> None:
    for name in {"recording", "label", "given_label"} & set(table.columns):
        codes, values = pd.factorize(table[name])
        table[name] = np.array([*map(_as_text, values), ""], object)[codes]
    table = table.rename(columns=_as_text)
    if out is None:
        table.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        with atomic_write(out) as draft:
            table.to_csv(draft, index=False)


def _as_text(value: Any) -> str:
    """`value` such that neither a spreadsheet nor a terminal acts on it."""
    text = _CONTROL.sub(lambda match: printable(match[0]), str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text) else text
