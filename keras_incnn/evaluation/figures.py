"""The figures that each kind of target is scored by. Each is a function of sums over the samples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from keras_incnn.evaluation.answers import Answers
from keras_incnn.targets import Classes, Target, recognise

Sums = dict[str, np.ndarray]
"""Sums over the samples of each unit, along the first axis."""

_LEAST_PROBABILITY = np.finfo(float).eps


class Figure(NamedTuple):
    """A value, how it is bounded, and how many units bear on it. A class's figures come as arrays."""

    value: np.ndarray
    kind: Literal["share", "loss", "skill", "mean"]
    units: np.ndarray


class Scoring(ABC):
    """How answers about one kind of target are scored."""

    target: Target

    headline: ClassVar[str]
    """The figure to lead with."""

    constant: ClassVar[str]
    """What the answer that ignores the sensors is called."""

    @staticmethod
    def of(target: Target) -> Scoring:
        return ClassScoring(target) if isinstance(target, Classes) else NumberScoring(target)

    @abstractmethod
    def read(self, labels: np.ndarray) -> np.ndarray:
        """The user's `labels`, encoded as floats: NaN for one that is missing, or new to the target."""

    @abstractmethod
    def encoded(self, values: np.ndarray) -> np.ndarray:
        """What `read` gave, without NaN, in the type that the target computes with."""

    @abstractmethod
    def decoded(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `read`."""

    @abstractmethod
    def sums(self, y: np.ndarray, answers: Answers, unit: np.ndarray) -> Sums:
        """All that `figures` needs, for each unit."""

    @abstractmethod
    def figures(self, totals: Sums) -> dict[str, Figure]:
        """The figures of each row of `totals`."""

    @abstractmethod
    def claims(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
        """For the plot of calibration: what each answer claims, what came true, and the name of both."""

    def details(self, y: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        """The fields of an `Evaluation` that only this kind of target has."""
        return {}


@dataclass(frozen=True)
class ClassScoring(Scoring):
    target: Classes

    headline = "balanced_accuracy"
    constant = "commonest class"

    def read(self, labels: np.ndarray) -> np.ndarray:
        codes = recognise(labels, self.target.classes)
        return np.where(codes < 0, np.nan, codes)

    def encoded(self, values: np.ndarray) -> np.ndarray:
        return values.astype(int)

    def decoded(self, values: np.ndarray) -> np.ndarray:
        return np.array([*self.target.classes.tolist(), None], object)[
            np.nan_to_num(values, nan=-1).astype(int)
        ]

    def sums(self, y: np.ndarray, answers: Answers, unit: np.ndarray) -> Sums:
        predicted, shape = self.encoded(answers.predicted), (unit.max() + 1, self.target.outputs)

        def count(codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(unit * shape[1] + codes, weights, shape[0] * shape[1]).reshape(shape)

        given = np.full(len(y), np.nan) if answers.outputs is None else answers.outputs[np.arange(len(y)), y]
        labelled, answered = count(y), count(predicted)
        return {
            "labelled": labelled,
            "answered": answered,
            "right": count(y, y == predicted),
            "loss": np.bincount(unit, -np.log(given.clip(_LEAST_PROBABILITY, 1))),
            "units": np.ones(shape[0]),
            "units labelled": labelled > 0,
            "units answered": answered > 0,
        }

    def figures(self, totals: Sums) -> dict[str, Figure]:
        labelled, answered, right = totals["labelled"], totals["answered"], totals["right"]
        units, holding, samples = totals["units"], totals["units labelled"], labelled.sum(axis=1)
        recall, f1 = right / labelled, 2 * right / (labelled + answered)
        # A mean over classes is known no better than its rarest classes allow.
        behind_a_mean = np.minimum(units, (holding > 0).sum(axis=1) / _mean(labelled / labelled / holding))
        overall = Figure(_mean(f1), "share", behind_a_mean)
        if (positive := self._positive(labelled[0])) is not None:
            overall = Figure(f1[:, positive], "share", holding[:, positive])
        return {
            "balanced_accuracy": Figure(_mean(recall), "share", behind_a_mean),
            "accuracy": Figure(right.sum(axis=1) / samples, "share", units),
            "f1": overall,
            "log_loss": Figure(totals["loss"] / samples, "loss", units),
            "precision": Figure(right / answered, "share", totals["units answered"]),
            "recall": Figure(recall, "share", holding),
        }

    def claims(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
        if (positive := self._positive(np.bincount(y, minlength=self.target.outputs))) is None:
            return outputs.max(axis=1), outputs.argmax(axis=1) == y, "probability that the answer is right"
        return outputs[:, positive], y == positive, f"probability of class {self.target.classes[positive]}"

    def details(self, y: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        classes, count = self.target.classes, self.target.outputs
        confusion = np.bincount(y * count + self.encoded(predicted), minlength=count**2).reshape(count, count)
        positive = self._positive(confusion.sum(axis=1))
        f1_class = None if positive is None else classes.tolist()[positive]
        return {"classes": classes, "confusion": confusion, "f1_class": f1_class}

    def _positive(self, counts: np.ndarray) -> int | None:
        """Of two classes, the one whose F1 counts: the second, unless the first is the rare one."""
        return int(not 0 < 3 * counts[0] < counts.sum()) if len(counts) == 2 else None


@dataclass(frozen=True)
class NumberScoring(Scoring):
    target: Target

    headline = "r2"
    constant = "mean"

    def read(self, labels: np.ndarray) -> np.ndarray:
        return pd.to_numeric(labels, errors="coerce").astype(float)

    def encoded(self, values: np.ndarray) -> np.ndarray:
        return values

    def decoded(self, values: np.ndarray) -> np.ndarray:
        return values

    def sums(self, y: np.ndarray, answers: Answers, unit: np.ndarray) -> Sums:
        error, centred = answers.predicted - y, y - y.mean()
        terms = {"squared": error**2, "absolute": np.abs(error), "y": centred, "y squared": centred**2}
        sums = {name: np.bincount(unit, values) for name, values in terms.items()}
        return sums | {"samples": np.bincount(unit), "units": np.ones(unit.max() + 1)}

    def figures(self, totals: Sums) -> dict[str, Figure]:
        samples, units = totals["samples"], totals["units"]
        variation = totals["y squared"] - totals["y"] ** 2 / samples
        skill = np.where(variation > 0, 1 - totals["squared"] / variation, np.nan)
        return {
            "r2": Figure(skill.round(12) + 0, "skill", units),  # The mean's is 0, not -2e-16.
            "rmse": Figure(np.sqrt(totals["squared"] / samples), "loss", units),
            "mae": Figure(totals["absolute"] / samples, "loss", units),
        }

    def claims(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
        return outputs[:, 0], y, "value"


def _mean(by_class: np.ndarray) -> np.ndarray:
    """Over the classes that have the figure."""
    return np.nansum(by_class, axis=1) / (~np.isnan(by_class)).sum(axis=1)
