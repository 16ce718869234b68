"""The two subsequence transforms: candidate shapes, and how far each series is from containing each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase

import numpy as np
from scipy.special import ndtri

from keras_incnn.results.lasts_rules import Shape, running_means, stretches

_SEGMENTS, _SHAPELETS = 16, 480
_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Candidates:
    """`misfits` is `(series, candidates)`; `shape(candidate, cut)` occurs where that is at most `cut`."""

    misfits: np.ndarray
    lengths: np.ndarray
    shape: Callable[[int, float], Shape]


def shapelets(X: np.ndarray, names: dict[int, str], rng: np.random.Generator) -> Candidates:
    """Stretches of the series `X` in the variables `names`, by their distance to each series' best match.

    `X[0]` is the explained series and `X[1]` its counterfactual: stretches are cut mostly where they differ.
    """
    sizes = _ladder(min(2, X.shape[1]), X.shape[1], 7)
    count = max(4, _SHAPELETS // (len(sizes) * len(names)))
    columns, found = [], []
    for variable in names:
        for size in sizes:
            width = -(-size // _SEGMENTS)
            cuts = stretches(running_means(X[:, :, variable], width), width, size // width)
            change = np.square(cuts[0] - cuts[1]).sum(axis=1)
            chance = change + 0.1 * change.mean() + 1e-300
            starts = rng.choice(len(chance), count, p=chance / chance.sum())
            sources = rng.integers(len(X), size=count)
            sources[:2], starts[:2] = (0, 1), change.argmax()
            columns.append(_distances(cuts, cuts[sources, starts]))
            found += [(variable, width, tuple(values.tolist())) for values in cuts[sources, starts]]

    def shape(candidate: int, cut: float) -> Shape:
        variable, width, values = found[candidate]
        return Shape(variable, names[variable], width, values, values, values, cut)

    return Candidates(
        np.hstack(columns), np.array([width * len(values) for _, width, values in found]), shape
    )


def sax(X: np.ndarray, names: dict[int, str], rng: np.random.Generator) -> Candidates:
    """SAX words of one to four letters, in several alphabets and sizes: misfit 0 if present, 1 if not.

    Letters stand for bands of the variable's own values. Stretches are not normalized one by one, as
    they usually are, because level and size may be what the black box looks at.
    """
    columns, lengths, found = [], [], []
    for variable, name in names.items():
        for width in _ladder(1, X.shape[1], 8):
            means = running_means(X[:, :, variable], width)
            for cuts, middles in _alphabets(means, rng):
                letters = sum((means > cut).view(np.uint8) for cut in cuts)
                spell = partial(_word, variable, name, width, cuts, middles)
                for size, codes, present in _words(np.asarray(letters), width, len(middles)):
                    columns.append(present)
                    lengths += [size * width] * len(codes)
                    found += [partial(spell, size, code) for code in codes]
    return Candidates(~np.hstack(columns), np.array(lengths), lambda candidate, _: found[candidate]())


def _ladder(smallest: int, largest: int, rungs: int) -> list[int]:
    return np.unique(np.geomspace(smallest, largest, rungs).round().astype(int)).tolist()


def _distances(cuts: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The root mean square distance from each shape to each series' closest stretch."""
    centre = shapes.mean()
    shapes = shapes - centre
    rows = max(1, _CHUNK_VALUES // (cuts.shape[1] * max(shapes.shape)))
    closest = []
    for start in range(0, len(cuts), rows):
        block = cuts[start : start + rows] - centre
        squares = (block.reshape(-1, block.shape[2]) @ (-2 * shapes.T)).reshape(*block.shape[:2], -1)
        squares += np.einsum("nps,nps->np", block, block)[:, :, None]
        closest.append(squares.min(axis=1))
    return np.sqrt(np.maximum(np.concatenate(closest) + np.square(shapes).sum(axis=1), 0) / shapes.shape[1])


def _alphabets(means: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Breakpoints that cut a Gaussian into equal shares, and each letter's middle value.

    Each set is shifted to put a breakpoint just short of the counterfactual, where it differs most from
    the series: otherwise both would often be spelled alike.
    """
    centre, spread = means.mean(), means.std()
    change = means[0] - means[1]
    for size in (2, 3, 4, 6, 8):
        step = rng.choice(np.argsort(-np.abs(change))[: max(1, len(change) // 8)])
        marks = centre + spread * ndtri(np.arange(1, 2 * size) / (2 * size))
        offsets = means[1, step] + 0.02 * change[step] - marks[1::2]
        marks += offsets[np.abs(offsets).argmin()]
        yield marks[1::2], marks[::2]


def _words(letters: np.ndarray, width: int, alphabet: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each size of word: the codes of the words that some series have and some lack, and who has them."""
    codes, rows = letters, np.arange(len(letters))[:, None]
    for size in range(1, 5):
        present = np.zeros((len(letters), alphabet**size), bool)
        present[rows, codes] = True
        share = present.mean(axis=0)
        useful = np.flatnonzero(((share > 0.1) & (share < 0.9)) | (present[0] != present[1]))
        yield size, useful, present[:, useful]
        if codes.shape[1] <= width or alphabet ** (size + 1) > 256:
            return
        codes = codes[:, :-width] * np.uint8(alphabet) + letters[:, size * width :]


def _word(
    variable: int, name: str, width: int, cuts: np.ndarray, middles: np.ndarray, size: int, code: int
) -> Shape:
    letters = np.array(np.unravel_index(code, (len(middles),) * size))
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])
    values, lower, upper = (tuple(a.tolist()) for a in (middles[letters], edges[letters], edges[letters + 1]))
    return Shape(
        variable, name, width, values, lower, upper, word="".join(ascii_lowercase[i] for i in letters)
    )


TRANSFORMS = {"shapelets": shapelets, "sax": sax}
