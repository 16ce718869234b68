"""A stored model's answers for new data, and their scores where the data have labels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from keras_incnn.cli.console import Console
from keras_incnn.cli.scores import brief
from keras_incnn.data.readers.account import listing, quote
from keras_incnn.data.windows import Windows, take
from keras_incnn.evaluation.answers import Answers, answer, join
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import Samples
from keras_incnn.evaluation.testing import doubts, score_answers
from keras_incnn.results.evaluation import Evaluation

_WINDOWS_A_STEP = 10_000


class Answered(NamedTuple):
    """`checked` is None without labels. A `doubtful` model is not shown to beat chance."""

    answers: Answers
    checked: Evaluation | None
    doubtful: bool


def answer_and_score(estimator: Any, windows: Windows, console: Console) -> Answered:
    """Says what there is to doubt first, then the scores, and what could not be scored."""
    starts, target = range(0, len(windows), _WINDOWS_A_STEP), estimator.target_
    steps = tqdm(starts, "Predicting", unit="block", disable=len(starts) == 1)
    answers = join([answer(estimator, target, take(windows, slice(i, i + starts.step))) for i in steps])
    checked = score_answers(estimator, Samples.of(windows), answers, None)
    doubtful, note = doubts(estimator, checked)
    console.remark(*filter(None, [note]), *([] if checked is None else brief(checked)))
    if checked is None and (empty := np.isnan(answers.predicted).sum()):
        console.remark(f"Windows without an answer, since they hold no value: {empty:,}")
    if windows.y is not None:
        new = windows.y[np.isnan(Scoring.of(target).read(windows.y)) & pd.notna(windows.y)]
        if len(new):
            console.remark(f"Labels that the model does not know: {listing([*map(quote, pd.unique(new))])}")
    if estimator.knows_sensors and (counts := estimator.unfamiliar(windows).sum(axis=0)).any():
        names, order = estimator.variable_names_, np.argsort(-counts, kind="stable")
        ranked = listing([f"{quote(names[i])} in {counts[i]:,}" for i in order if counts[i]])
        console.remark(
            f"Unlike anything in training: {ranked} of {len(windows):,} windows. "
            "Check the sensors and their units."
        )
    return Answered(answers, checked, doubtful)
