"""A stored model's answers for new data, and their scores where the data have labels."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_incnn.cli.console import Console, indented
from keras_incnn.cli.samples import Input
from keras_incnn.cli.scores import as_values, brief, coverage
from keras_incnn.cli.tables import Headings, records, write_csv
from keras_incnn.data.readers.account import listing, quote
from keras_incnn.data.terms import marked_names
from keras_incnn.data.windows import Windows, take
from keras_incnn.evaluation.answers import Answers, answer, join
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import Samples
from keras_incnn.evaluation.testing import doubts, score_answers

_WINDOWS_A_STEP = 10_000


class Answered(NamedTuple):
    answers: Answers
    values: dict[str, Any]  # The scores, for scripts.
    doubtful: bool  # Whether the model is not shown to beat chance.
    intervals: np.ndarray | None
    unfamiliar: np.ndarray | None  # A model of format 1 cannot tell.


def answer_and_score(estimator: Any, windows: Windows, console: Console) -> Answered:
    """Says what there is to doubt first, then the scores, and what could not be scored."""
    starts, target = range(0, len(windows), _WINDOWS_A_STEP), estimator.target_
    steps = tqdm(starts, "Predicting", unit="block", disable=len(starts) == 1)
    answers = join([answer(estimator, target, take(windows, slice(i, i + starts.step))) for i in steps])
    checked = score_answers(estimator, Samples.of(windows), answers, None)
    (doubtful, note), (intervals, lines, values) = doubts(estimator, checked), coverage(estimator, windows)
    console.remark(*filter(None, [note]), *([] if checked is None else brief(checked)), *lines)
    if checked is None and (empty := np.isnan(answers.predicted).sum()):
        console.remark(f"Windows without an answer, since they hold no value: {empty:,}")
    if windows.y is not None:
        new = windows.y[np.isnan(Scoring.of(target).read(windows.y)) & pd.notna(windows.y)]
        if len(new):
            console.remark(f"Labels that the model does not know: {listing([*map(quote, pd.unique(new))])}")
    marks = estimator.unfamiliar(windows) if estimator.knows_sensors else None
    if marks is not None and (counts := marks.sum(axis=0)).any():
        names, order = estimator.variable_names_, np.argsort(-counts, kind="stable")
        ranked = listing([f"{quote(names[i])} in {counts[i]:,}" for i in order if counts[i]])
        advice = "Check the sensors and their units."
        console.remark(f"Unlike anything in training: {ranked} of {len(windows):,} windows. {advice}")
    return Answered(answers, as_values(checked) | values, doubtful, intervals, marks)


def predict(estimator: Any, data: Input, out: Path | None, as_json: bool) -> None:
    console, windows, recordings = Console(as_json), data.windows, data.recordings
    console.remark(*indented(data.account))
    answers, values, _, intervals, marks = answer_and_score(estimator, windows, console)
    headings = Headings.of(classes := getattr(estimator, "classes_", None))
    columns: dict[str, Any] = {"recording": windows.groups, "start": windows.starts}
    columns["time"] = recordings and recordings.start_times(windows)
    if intervals is None:
        columns["label"] = pd.Series(Scoring.of(estimator.target_).decoded(answers.predicted), dtype=object)
    else:
        numbers = np.c_[answers.predicted, intervals].astype(np.float32).T
        columns |= dict(zip(("prediction", "low", "high"), numbers, strict=True))
    columns[headings.given] = None if windows.y is None else pd.Series(windows.y, dtype=object)
    columns |= {"end": windows.ends, "end_time": recordings and recordings.end_times(windows)}
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})
    as_lists, as_cells = {}, {}
    if marks is not None:
        patterns, codes = marked_names(marks, estimator.variable_names_)
        named = pd.Series(patterns)
        as_lists["unfamiliar"], as_cells["unfamiliar"] = named.array[codes], named.map(", ".join).array[codes]
    if shares := headings.probabilities:
        as_cells |= dict(zip(shares, np.asarray(answers.outputs, np.float32).T, strict=True))
    write_csv(pd.concat([table, pd.DataFrame(as_cells)], axis=1), "predictions", out, console)
    if as_json:
        if shares:
            as_lists["probabilities"] = pd.Series([*np.asarray(answers.outputs)]).where(
                table["label"].notna()
            )
        rows = records(table.assign(**as_lists))
        console.finish({"read": data.account, "classes": classes, **values, "predictions": rows})
