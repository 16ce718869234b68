"""Which variables to change: the fewest that reach the goal when they take a prototype's values."""

import numpy as np

from keras_incnn.explainers.contributions import is_additive, term_scores
from keras_incnn.explainers.lasts.refinement import Refinement
from keras_incnn.explainers.lasts.vicinity import Vicinity, lengths
from keras_incnn.explainers.protocol import Estimator


def choose_variables(refinement: Refinement, moves: np.ndarray, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the variables, and which of the `moves` reach the goal by those alone. All do so whole."""
    vicinity = refinement.vicinity
    free, model = int(moves.any(axis=(0, 1)).sum()), vicinity.goal.black_box.model
    if free > 1:
        exact = isinstance(model, Estimator) and is_additive(model)
        tried, ranks, promise = (
            _by_terms(vicinity, moves, batch) if exact else _by_swaps(refinement, moves, batch)
        )
    for count in np.unique(np.geomspace(1, max(free - 1, 1), 8).round().astype(int)) if free > 1 else ():
        best = np.argsort(-promise[:, count - 1], kind="stable")[: batch // 4 + 1]
        masks = vicinity.together(ranks[best] < count)
        margins = refinement.margins(moves[tried[best]] * masks[:, None])
        if margins.max() >= 0:
            winner = margins.argmax()
            others = np.delete(np.arange(len(moves)), tried[best[winner]])[: 2 * batch]
            enough = others[refinement.accepted(moves[others] * masks[winner])]
            return masks[winner], np.r_[tried[best[winner]], enough]
    return vicinity.free, np.arange(len(moves))


def _by_terms(vicinity: Vicinity, moves: np.ndarray, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moves that were tried; each one's rank of the variables; and its margin after the first 1, 2, ….

    One query scores every variable of a move, since a variable's own term sees no other. A pair's term
    is shared between its two.
    """
    goal, model, tried = vicinity.goal, vicinity.goal.black_box.model, np.arange(len(moves))[: 2 * batch]
    series = np.concatenate([vicinity.x[None], vicinity.series(moves[tried])])
    vicinity.queries += len(series) + 1
    scores, variables = term_scores(model, series), moves.shape[2]
    parts = np.array([np.isin(np.arange(variables), term) & vicinity.free for term in model.model_.terms])
    gains = ((scores[1:] - scores[0]) @ (parts / parts.sum(axis=1, keepdims=True).clip(min=1))).transpose(
        0, 2, 1
    )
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
