"""`--window auto`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import keras_incnn as ki
from keras_incnn.cli import samples
from keras_incnn.cli.console import indented
from keras_incnn.cli.samples import Habit, Input
from keras_incnn.cli.training import Recipe
from keras_incnn.data import split
from keras_incnn.data.readers.labels import NO_LABEL
from keras_incnn.events.behind import cover

_PROBE = 8


class Chosen(NamedTuple):
    """`used` are the rows whose labels took part in the choice, which no test may hold."""

    used: np.ndarray
    tried: list[dict[Any, Any]]


def for_training(source: samples.Source, settings: dict[str, Any], holdout: float) -> tuple[Input, Habit]:
    """`samples.for_training` at the chosen length. The share `holdout`, which `fit` tests on, has no say."""
    shortest, _ = samples.for_training(replace(source, window=2, step=2))  # It checks the labels.
    recordings: Any = shortest.recordings
    recipe = Recipe.take(dict(settings), recordings.targets is not None)
    used = np.ones(len(recordings.rows), bool)
    if holdout:
        probe = recordings.windows(min(_PROBE, int(np.diff(recordings.breaks, append=len(used)).max())))
        held = probe.first[split(probe, fraction=holdout, random_state=recipe.seed)[1]]
        used = ~cover(held, held + probe.window, len(used))
    if recordings.labels is not None:
        recordings = replace(recordings, labels=np.where(used, recordings.labels, NO_LABEL))
    else:
        recordings = replace(recordings, targets=np.where(used, recordings.targets, np.nan))
    estimator = replace(recipe, kind="incnn", head="network").estimator()  # It chooses for every model.
    choice = ki.choose_window(recordings, estimator=estimator, verbose=1)
    table = choice.table.to_string(index=False, float_format="{:.3f}".format).splitlines()
    data, habit = samples.for_training(replace(source, window=choice.window, step=source.step or choice.step))
    account = data.account + indented([choice.title(), *table])
    return data._replace(account=account, chosen=Chosen(used, choice.table.to_dict("records"))), habit
