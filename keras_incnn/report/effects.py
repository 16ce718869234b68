"""How the leading terms act: their sentences for the template, and their curves for the page's script."""

from typing import Any, NamedTuple

import numpy as np

from keras_incnn.explainers.contributions import is_additive
from keras_incnn.report.rounding import exact, rounded
from keras_incnn.results.base import printable
from keras_incnn.results.effects import Effect, Effects
from keras_incnn.results.effects_curves import Curve, LevelMap, Shape

_MOST_TERMS, _MOST_CLASSES = 4, 60


class Group(NamedTuple):
    """The effects that are shown together, and how many are left out."""

    target: Any
    shown: list[Effect]
    others: int


def effects_of(estimator: Any) -> Effects | None:
    """The effects to show first. None for a model that is no sum of terms, or was stored without effects."""
    if not is_additive(estimator) or estimator.effects_ is None:
        return None
    classes = getattr(estimator, "classes_", np.empty(0)).tolist()
    # "anomaly" sorts before "normal", and nobody asks what speaks for normal running.
    if len(classes) == 2 and isinstance(classes[0], str) and estimator.alarms_["rule"]["normal"] == 1:
        return estimator.effects(classes[0])
    return estimator.effects()


def groups(estimator: Any) -> list[Group]:
    """The default effects, and then those on each other class."""
    if (first := effects_of(estimator)) is None:
        return []
    classes = getattr(estimator, "classes_", np.empty(0)).tolist()[:_MOST_CLASSES] if first else []
    every = [first, *(estimator.effects(name) for name in classes if name != first.target)]
    return [Group(how.target, [*how.values()][:_MOST_TERMS], max(len(how) - _MOST_TERMS, 0)) for how in every]


def charts(found: list[Group]) -> list[dict[str, Any]]:
    """One for each curve, map and shape, in the order of the page."""
    return [_chart(effect, part) for group in found for effect in group.shown for part in effect.parts]


def _chart(effect: Effect, part: Curve | LevelMap | Shape) -> dict[str, Any]:
    labels = {"labels": [printable(label) for label in effect.axis_labels(part)]}
    match part:
        case Curve():
            return labels | {
                "kind": "curve",
                "x": exact(part.knots[0].astype(np.float32)),
                "y": rounded(part.effect),
                "margin": rounded(part.margin),
                "range": rounded(np.array(effect.effect_range)),
                "thresholds": exact(part.thresholds),
                "sides": [printable(name) for name in effect.wording.sides(effect.output)],
                "shares": rounded(part.shares),
            }
        case LevelMap():
            first, second, cells = part.cells()
            return labels | {
                "kind": "map",
                "x": exact(first.astype(np.float32)),
                "y": exact(second.astype(np.float32)),
                "cells": exact(np.where(np.isnan(cells), np.nan, rounded(cells)).T),
            }
        case Shape():
            return labels | {
                "kind": "shape",
                "x": exact(part.time),
                "means": exact(part.mean),
                "spreads": exact(part.spread),
                "ranges": exact([effect.shape_range(side) for side in range(len(effect.term))]),
                "where": None if part.aligned else part.where,
                "raises": part is effect.shapes[0],
            }
