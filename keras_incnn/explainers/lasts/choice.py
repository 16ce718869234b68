"""Which variables gain most when they take a prototype's values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from keras_incnn.data.terms import membership, shared_equally
from keras_incnn.explainers.contributions import term_scores
from keras_incnn.explainers.lasts.refinement import Refinement
from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths


class Attempt(NamedTuple):
    """Which moves were `tried` in a few variables each, their margins, and the best one's variables."""

    tried: np.ndarray
    margins: np.ndarray
    best_mask: np.ndarray


def ever_more_variables(refinement: Refinement, moves: np.ndarray, batch: int) -> Iterator[Attempt]:
    """The most promising `moves` in one variable, in two, and so on short of all."""
    vicinity = refinement.vicinity
    if (free := int(moves.any(axis=(0, 1)).sum())) < 2:
        return
    if vicinity.goal.is_additive:
        tried, ranks, promise = _by_terms(vicinity, moves, batch)
    else:
        tried, ranks, promise = _by_swaps(refinement, moves, batch)
    for count in np.unique(np.geomspace(1, free - 1, 8).round().astype(int)):
        best = np.argsort(-promise[:, count - 1], kind="stable")[: batch // 4 + 1]
        masks = vicinity.together(ranks[best] < count)
        margins = refinement.margins(moves[tried[best]] * masks[:, None])
        yield Attempt(tried[best], margins, masks[margins.argmax()])


def halves(vicinity: Vicinity, mask: np.ndarray) -> np.ndarray:
    """The `(time, variables)` mask with one whole variable cut to its first, middle or last half."""
    steps, whole = len(mask), np.flatnonzero(mask.all(axis=0))
    late = np.arange(steps) / steps - np.array([[0], [0.25], [0.5]])
    # The edges are ramps: a jump would be a new feature, which a black box might react to.
    kept = uniform_filter1d(1.0 * ((late >= 0) & (late < 0.5)), steps // 16 * 2 + 1, mode="nearest").round(9)
    cut = vicinity.together(np.eye(mask.shape[1], dtype=bool)[whole])
    return np.where(cut[:, None, None], kept[:, :, None], mask).reshape(-1, *mask.shape)


def _by_terms(vicinity: Vicinity, moves: np.ndarray, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moves that were tried; each one's rank of the variables; and its margin after the first 1, 2, ….

    One query scores every variable of a move, since a variable's own term sees no other. A pair's term
    is shared between its two.
    """
    goal, model, tried = vicinity.goal, vicinity.goal.black_box.model, np.arange(len(moves))[: 2 * batch]
    series = np.concatenate([vicinity.x[None], vicinity.series(moves[tried])])
    vicinity.queries += len(series) + 1
    scores, variables = term_scores(model, series), moves.shape[2]
    parts = shared_equally(membership(model.model_.terms, range(variables)) * vicinity.free)
    gains = ((scores[1:] - scores[0]) @ parts.astype(float)).mT
    reached = np.tile(goal.scores(model.outputs(series[:1])), (len(tried), 1))
    ranks, promise = np.full((len(tried), variables), variables), np.empty((len(tried), variables))
    for rank in range(np.count_nonzero(vicinity.free)):
        margins = np.where((ranks > rank) & vicinity.free, goal.margins_of(reached[:, None] + gains), -np.inf)
        best = margins.argmax(axis=1)
        ranks[tried, best], promise[:, rank] = rank, margins[tried, best]
        reached = reached + gains[tried, best]
    return tried, ranks, promise


def _by_swaps(
    refinement: Refinement, moves: np.ndarray, batch: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_by_terms`, by asking for each variable alone and for all but it. Ties go to the larger change."""
    variables = moves.shape[2]
    alone = refinement.vicinity.together(np.eye(variables, dtype=bool))[:, None]
    tried = np.argsort(lengths(moves))[: max(1, batch // variables)]
    gains = np.zeros((len(tried), variables))
    for row, move in enumerate(moves[tried] if variables <= 4 * batch else []):
        asked = np.flatnonzero(move.any(axis=0))
        margins = np.nan_to_num(
            refinement.margins(move * np.concatenate([alone[asked], ~alone[asked]])), neginf=0
        )
        gains[row] = -np.inf
        gains[row, asked] = margins[: len(asked)] - margins[len(asked) :]
    order = np.lexsort((-np.linalg.norm(moves[tried], axis=1), -gains))
    return tried, order.argsort(axis=1), np.zeros(gains.shape)
