"""A default network's weights as NumPy arrays, and its scores without Keras."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.bank import conditions, doubt, familiar, features, placing, shapes
from keras_incnn.bank.features import Part, split_kernel
from keras_incnn.bank.gaps import Masked, masked
from keras_incnn.bank.placing import Arrays
from keras_incnn.data.validation import Series


@dataclass(frozen=True)
class Intake:
    """The way from raw samples to standardized ones: the layers before the bank."""

    known: Arrays
    conditions: tuple[int, ...]
    expected: Arrays
    centre: np.ndarray
    spread: np.ndarray

    def __call__(self, x: np.ndarray) -> familiar.Inspection:
        cleaned, marks = familiar.inspect(np, np.asarray(x, np.float32), self.known)
        return familiar.Inspection(self.standardized(cleaned), marks)

    def standardized(self, cleaned: np.ndarray) -> np.ndarray:
        if self.conditions:
            cleaned = conditions.adjust(np, cleaned, self.expected, self.conditions)
        return (cleaned - self.centre) / np.where(self.spread > 0, self.spread, np.inf)


class _Stage(NamedTuple):
    """The filters of one span on the variables that use them, with their `head` and its `usual` scores."""

    variables: np.ndarray
    offsets: np.ndarray
    kernel: np.ndarray
    head: np.ndarray
    usual: np.ndarray


@dataclass(frozen=True)
class Snapshot:
    """The columns of `variables` and of `pairs`, which are positions among those, with their `heads`.

    `heads` are `(columns, width, outputs)` for the variables and for the pairs.
    """

    steps: int
    intake: Intake
    weights: Arrays
    variables: np.ndarray
    pairs: np.ndarray
    heads: list[np.ndarray]
    bias: np.ndarray
    shares: np.ndarray
    """How much each variable matters, for `doubt`."""

    @classmethod
    def of(
        cls,
        steps: int,
        intake: Intake,
        weights: Arrays,
        pairs: np.ndarray,
        kernel: np.ndarray,
        *rest: np.ndarray,
    ) -> Self:
        """Only the columns that the last layer's `kernel` uses."""
        singles, joint, *_ = *split_kernel(np, kernel, weights), np.zeros((0, 0, 0))
        kept = joint.any(axis=(1, 2))
        weights, variables, local = placing.needed(
            weights, pairs, np.flatnonzero(singles.any(axis=(1, 2))), kept
        )
        return cls(steps, intake, weights, variables, local, [singles[variables], joint[kept]], *rest)

    def scores(self, X: Series) -> tuple[np.ndarray, np.ndarray]:
        """What the link gets for raw samples, and their `(samples, variables)` marks."""
        found = [(self._scores(x), marks) for x, marks in map(self.intake, placing.chunks(X))]
        scores, marks = map(np.concatenate, zip(*found, strict=True))
        return self._doubted(scores, marks)

    def slide(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`scores` of every window of the raw `(rows, variables)`, with each filter run once at each row.

        The sums are in float64, so that a window's result does not depend on its neighbours.
        """
        rows, found = np.asarray(rows, np.float32), []
        size = max(4 * self.steps, 200_000 // (self.steps * rows.shape[1]))
        for start in range(0, len(rows) - self.steps + 1, size):
            found.append(self._exact._slide(rows[start : start + size + self.steps - 1]))
        scores, marks = map(np.concatenate, zip(*found, strict=True))
        return self._doubted(scores.astype(np.float32), marks)

    def _doubted(self, scores: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores * doubt.factor(np, scores, marks, self.shares), marks

    def _slide(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raw = _windows(rows, self.steps)
        cleaned, marks = familiar.inspect(np, raw, self.intake.known)
        # Filters bridge a gap within its window, so they cannot be shared where a variable has one.
        alone = np.zeros(len(marks), bool)
        if marks.any() or np.isnan(rows).any():
            alone = (np.isnan(cleaned).any(axis=1) & ~np.isnan(raw).all(axis=1)).any(axis=1)
        scores = np.empty((len(marks), len(self.bias)))
        if alone.any():
            scores[alone] = self._scores(self.intake.standardized(cleaned[alone]).astype(float))
        if not alone.all():
            standard = self.intake.standardized(rows[None])[0].astype(float)
            shared = ~alone if alone.any() else slice(None)
            scores[shared] = self._scores(
                _windows(standard, self.steps)[shared], self._slid(standard)[shared]
            )
        return scores, marks

    def _scores(self, x: np.ndarray, filtered: np.ndarray | None = None) -> np.ndarray:
        """`filtered` is the filters' part of the scores, if that is known."""
        series = masked(np, x, self.variables)
        singles, both = features.summed(np, series, self.weights, self.pairs)
        parts = features.summary_parts(np, singles, self.weights)
        scores = self.bias + (self._filtered(series) if filtered is None else filtered)
        for part, span in zip(parts, features.spans(parts), strict=True):
            head = self._raw_head[:, span]
            scores = scores + _weighed(part, head, self.weights["centre"][..., span] @ head)
        if both is not None:
            scores += (
                features.pair_features(np, series, singles, both, self.weights, self.pairs) @ self.heads[1]
            ).sum(0)
        return scores

    def _filtered(self, series: Masked) -> Any:
        """The filters' part of the scores."""
        return sum(
            _weighed(
                Part(
                    *shapes.pooled(
                        np, shapes.of_variables(np, series.of(np, s.variables), s.offsets, s.kernel)
                    )
                ),
                s.head,
                s.usual,
            )
            for s in self._stages
        )

    def _slid(self, standard: np.ndarray) -> np.ndarray:
        """`_filtered` for the windows of a log in which each variable is complete, or absent."""
        present, outputs = ~np.isnan(standard[:, self.variables].T), len(self.bias)
        log = masked(np, np.where(np.isnan(standard), 0, standard)[None], self.variables)
        total = np.zeros((len(standard) - self.steps + 1, outputs))
        for variables, offsets, kernel, head, usual in self._stages:
            own, positions = present[variables], self.steps - offsets[-1]
            fired = shapes.activations(np, log.of(np, variables), offsets, kernel)
            if not own.all():
                fired *= own[:, : fired.shape[1], None]
            # Summed over the variables first, so that the waves pass over each row once.
            by_wave = (fired[:, None] @ head.reshape(len(head), shapes.WAVES, -1, outputs)).sum(axis=0)
            windows = sliding_window_view(by_wave, positions, axis=1)
            total += np.einsum("wnkt,wt->nk", windows, shapes.profiles(positions, float)) / positions
            total -= own[:, : len(total)].T @ usual[:, 0]
        return total

    @cached_property
    def _stages(self) -> list[_Stage]:
        stages, start = [], self.weights["summary_kernel"].shape[2]
        for index, offsets in enumerate(shapes.tap_offsets(self.steps)):
            kernel = self.weights[f"kernel_{index}"]
            span = slice(start, start := start + shapes.WAVES * kernel.shape[2])
            if len(used := np.flatnonzero(self._raw_head[:, span].any(axis=(1, 2)))):
                head = self._raw_head[used, span]
                stages.append(
                    _Stage(used, offsets, kernel[used], head, self.weights["centre"][used, :, span] @ head)
                )
        return stages

    @cached_property
    def _raw_head(self) -> np.ndarray:
        return self.heads[0] * self.weights["scale"].mT

    @cached_property
    def _exact(self) -> Self:
        weights = {name: array.astype(float) for name, array in self.weights.items()}
        return replace(self, weights=weights, heads=[head.astype(float) for head in self.heads])


def _weighed(part: Part, head: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """`features.standardized` and the last layer in one product, summed over the columns."""
    return ((part.values @ head - usual) * part.known).sum(axis=0)


def _windows(rows: np.ndarray, steps: int) -> np.ndarray:
    return sliding_window_view(rows, steps, axis=0).mT
