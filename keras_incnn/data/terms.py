"""Terms: the single variables and the pairs that a model scores separately."""

from collections.abc import Iterable, Sequence, Sized
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

Columns = tuple[int, ...]
"""A term as positions in the variable axis, ascending."""

Term = tuple[str, ...]
"""A term under the user's names, in column order."""


def column_terms(variables: int, pairs: Iterable[Sequence[int]] | None = None) -> list[Columns]:
    """The terms of InCNN's columns: single variables, then `pairs` (all if None) by distance.

    >>> column_terms(3)
    [(0,), (1,), (2,), (0, 1), (1, 2), (0, 2)]
    """
    if pairs is None:
        pairs = [(i, j) for i in range(variables) for j in range(i + 1, variables)]
    chosen = set()
    for pair in pairs:
        is_two_integers = (
            isinstance(pair, Sized) and len(pair) == 2 and all(isinstance(i, Integral) for i in pair)
        )
        if not is_two_integers or not 0 <= min(pair) < max(pair) < variables:
            raise ValueError(
                f"Each of `pairs` must be two different positions from 0 to {variables - 1}. "
                f"Received: {pair!r}"
            )
        chosen.add((int(min(pair)), int(max(pair))))
    singles: list[Columns] = [(i,) for i in range(variables)]
    return singles + sorted(chosen, key=lambda pair: (pair[1] - pair[0], pair[0]))


def name_terms(terms: Iterable[Columns], names: Sequence[str]) -> list[Term]:
    """`terms` with each position replaced by its variable's name."""
    return [tuple(names[i] for i in term) for term in terms]


def membership(terms: Sequence[Sequence[Any]], variables: Iterable[Any]) -> np.ndarray:
    """`(terms, variables)`: 1 where the term holds the variable. Both are positions, or both names.

    >>> membership([("b",), ("a", "b")], "ab").tolist()
    [[0.0, 1.0], [1.0, 1.0]]
    """
    positions = {variable: i for i, variable in enumerate(variables)}
    holds = np.zeros((len(terms), len(positions)), np.float32)
    for row, term in zip(holds, terms, strict=True):
        row[[positions[variable] for variable in term]] = 1
    return holds


def shared_equally(holds: np.ndarray) -> np.ndarray:
    """A `membership` that takes parts by term to parts by variable: half of a pair's goes to each."""
    return holds / holds.sum(axis=1, keepdims=True).clip(min=1)


def marked_names(marks: np.ndarray, names: Sequence[str]) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """The sets of `names` that the rows of `marks` pick, and each row's position among those.

    >>> named, codes = marked_names(np.array([[True, True], [False, False], [True, True]]), "ab")
    >>> [named[code] for code in codes]
    [('a', 'b'), (), ('a', 'b')]
    """
    marked, codes = marks.any(axis=1), np.zeros(len(marks), int)
    packed = np.ascontiguousarray(np.packbits(marks[marked], axis=1))
    _, first, inverse = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_inverse=True)
    codes[marked] = inverse.ravel() + 1
    return [(), *(tuple(compress(names, row)) for row in marks[marked][first])], codes


def term_label(term: Term) -> str:
    """How a term is written in tables and plots."""
    return " × ".join(term)
