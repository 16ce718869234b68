"""Finds which samples share rows, by laying them all out in time.

Rows are compared by 64-bit hashes, and a stretch of rows by a polynomial in those, modulo 2**64.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from keras_incnn.data.validation import Series, chunks
from keras_incnn.data.windows import Windows, first_rows

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_PROBE_ROWS = 32
# A stretch that changes less often, such as an idle sensor's, recurs without being a copy.
_MIN_CHANGES = 3

_Links = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`(a, b, shift)`: each `b` starts `shift` rows after its `a`."""


class Tracks(NamedTuple):
    """Samples share rows if they lie on one track and start less than a window apart."""

    track: np.ndarray
    start: np.ndarray

    def clock(self, reach: int) -> np.ndarray:
        """One time axis for all samples, on which different tracks are out of each other's `reach`."""
        return self.track.astype(np.int64) * (self.start.max() + reach) + self.start


def near(times: np.ndarray, others: np.ndarray, reach: int) -> np.ndarray:
    """Whether each of `times` lies less than `reach` from one of the `others`."""
    others = np.sort(others)
    return np.searchsorted(others, times - reach, "right") < np.searchsorted(others, times + reach)


def locate(X: Series) -> Tracks:
    """Place each sample on a track: an unbroken recording, with its copies laid over it."""
    steps = X.shape[1]
    # Recordings that are one window long may themselves be windows that someone cut before.
    if isinstance(X, Windows) and np.diff(X.bounds).max() > steps:
        rows, bounds = _hash_rows(X.rows[:, None])[:, 0], X.bounds
        track = np.searchsorted(bounds, X.first, side="right") - 1
        start, lengths = X.first - bounds[track], np.diff(bounds)
        probe = lengths[lengths >= steps].min()
    else:
        hashes = _hash_rows(X)
        track, start = _join(len(X), _overlaps(hashes))
        lengths = np.zeros(track.max() + 1, int)
        np.maximum.at(lengths, track, start + steps)
        bounds, probe = np.cumsum(np.r_[0, lengths]), steps
        rows = np.zeros(bounds[-1], np.uint64)
        for step in range(steps):
            rows[bounds[track] + start + step] = hashes[:, step]
        del hashes
    if len(lengths) == 1:
        return Tracks(track, start)
    original, shift = _join(len(lengths), _copies(rows, bounds, min(probe, _PROBE_ROWS)))
    return Tracks(original[track], start + shift[track])


def hash_samples(X: Series) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's hash, and whether it changes often enough for an equal sample to be a copy."""
    parts = [(rows @ _powers(_BASE, X.shape[1]), _is_varied(rows)) for rows in map(_hash_rows, chunks(X))]
    hashes, is_varied = (np.concatenate(part) for part in zip(*parts, strict=True))
    return hashes, is_varied


def _is_varied(hashes: np.ndarray) -> np.ndarray:
    return (hashes[:, 1:] != hashes[:, :-1]).sum(axis=1) >= min(_MIN_CHANGES, hashes.shape[1] - 1)


def _hash_rows(X: Series) -> np.ndarray:
    weights = hash_array(np.arange(1, X.shape[2] + 1)) | np.uint64(1)
    hashes, done = np.empty(X.shape[:2], np.uint64), 0
    for chunk in chunks(X):
        bits = (chunk + np.float32(0)).view(np.uint32)  # Adding zero turns -0.0 into 0.0.
        hashes[done : done + len(chunk)] = hash_array((bits @ weights).ravel()).reshape(len(chunk), -1)
        done += len(chunk)
    return hashes


def _powers(base: int, count: int) -> np.ndarray:
    """`base` to the powers 0 to `count - 1`."""
    powers = np.full(count, base, np.uint64)
    powers[0] = 1
    return np.cumprod(powers, out=powers)


def _overlaps(hashes: np.ndarray) -> list[_Links]:
    """Link each window of a plain array to the one that it continues."""
    count, steps = hashes.shape
    powers = _powers(_BASE, steps)
    whole = hashes @ powers
    is_head, is_tail = np.ones(count, bool), np.ones(count, bool)
    links: list[_Links] = []

    def link(a: np.ndarray, b: np.ndarray, shift: int) -> None:
        is_tail[a] = is_head[b] = False
        links.append((a, b, np.full(len(a), shift)))

    def ends() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each shift, the hashes of every window's end and of its beginning, longest first."""
        end = beginning = whole
        for shift in range(1, steps):
            end = (end - hashes[:, shift - 1]) * np.uint64(_INVERSE)
            beginning = beginning - hashes[:, -shift] * powers[-shift]
            yield shift, end, beginning

    # Windows in their order. Chance matches run backwards as often as forwards; true ones do not.
    step, rare = 0, {}
    for shift, end, beginning in ends():
        forwards, backwards = end[:-1] == beginning[1:], end[1:] == beginning[:-1]
        if forwards.sum() - backwards.sum() > 4 * np.sqrt((forwards != backwards).sum()):
            before = np.flatnonzero(forwards & is_tail[:-1])
            link(before, before + 1, shift)
            step = shift
        else:
            rare[shift] = np.flatnonzero(forwards)
    # A recording's last window follows by less than a step: too rare a shift to count, but a longer match.
    for shift, before in rare.items():
        before = before[is_tail[before] & ~is_head[before] & is_tail[before + 1] & (shift < step)]
        link(before, before + 1, shift)

    # Of identical windows, the first stands for all.
    varied = _is_varied(hashes)
    for is_open in (is_head, is_tail):
        loose = np.flatnonzero(is_open & varied)
        earlier, later = (loose[i] for i in _repeats(whole[loose]))
        is_open[later] = False
        links.append((earlier, later, np.zeros_like(later)))

    # Windows in any order. Where beginnings often match each other, a match with an end means nothing.
    for shift, end, beginning in ends():
        tails, heads = np.flatnonzero(is_tail), np.flatnonzero(is_head)
        keys = np.r_[end[tails], beginning[heads]]
        a, b = _repeats(keys)
        unique = ~np.isin(a, b) & ~np.isin(b, a)
        found = unique & (a < len(tails)) & (b >= len(tails))
        if found.sum() > 2 * len(np.unique(keys[a[~found]])):
            link(tails[a[found]], heads[b[found] - len(tails)], shift)
    return links


def _repeats(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each repeated key's previous occurrence, and of the repeat."""
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    at = np.flatnonzero(pd.Index(keys, copy=False).isin(repeated)) if len(repeated) else np.arange(0)
    at = at[np.argsort(keys[at], kind="stable")]
    same = keys[at[1:]] == keys[at[:-1]]
    return at[:-1][same], at[1:][same]


def _copies(rows: np.ndarray, bounds: np.ndarray, probe: int) -> list[_Links]:
    """Link tracks that are copies of each other, whole, cut or shifted."""
    lengths = np.diff(bounds)
    changes = np.r_[0, np.cumsum(rows[1:] != rows[:-1], dtype=np.int32)]
    sums = np.r_[np.uint64(0), np.cumsum(rows * _powers(_BASE, len(rows)))]
    inverses = _powers(_INVERSE, len(rows))

    moving = np.flatnonzero(
        changes[bounds[1:] - 1] - changes[bounds[:-1]] >= np.where(lengths > probe, 1, _MIN_CHANGES)
    )
    whole = (sums[bounds[moving + 1]] - sums[bounds[moving]]) * inverses[bounds[moving]]
    original, copy = (moving[i] for i in _repeats(whole))

    # Each repeated probe votes for laying its two tracks over each other with one shift.
    at, _ = first_rows(bounds, probe, 1)
    at = at[changes[at + probe - 1] - changes[at] >= _MIN_CHANGES]
    earlier, later = (at[i] for i in _repeats((sums[at + probe] - sums[at]) * inverses[at]))
    a, b = (np.searchsorted(bounds, row, side="right") - 1 for row in (earlier, later))
    ballots = pd.DataFrame({"a": a, "b": b, "shift": (earlier - bounds[a]) - (later - bounds[b])})
    votes = ballots[a != b].value_counts()
    a, b, shift = (votes.index.get_level_values(level).to_numpy() for level in range(3))
    low = bounds[a] + np.maximum(shift, 0)
    high = bounds[a] + np.minimum(lengths[a], shift + lengths[b]) - probe
    agreed = 2 * votes.to_numpy() > np.searchsorted(at, high, side="right") - np.searchsorted(at, low)
    return [(original, copy, np.zeros_like(copy)), (a[agreed], b[agreed], shift[agreed])]


def _join(count: int, links: list[_Links]) -> Tracks:
    """Gather linked items into tracks, and give each its start from 0."""
    a, b, shift = (np.concatenate(part) for part in zip(*links, strict=True))
    if not len(a):
        return Tracks(np.arange(count), np.zeros(count, int))
    _, track = connected_components(coo_array((np.ones(len(a)), (a, b)), (count, count)), directed=False)
    # One search covers all tracks, from an extra item that is linked to the first of each.
    roots = np.unique(track, return_index=True)[1]
    edges = np.r_[a, np.full(len(roots), count)], np.r_[b, roots]
    graph = coo_array((np.ones(len(edges[0])), edges), (count + 1, count + 1))
    parent = breadth_first_order(graph.tocsr(), count, directed=False)[1]
    parent[count] = count
    start = np.zeros(count + 1, int)
    start[b[parent[b] == a]] = shift[parent[b] == a]
    start[a[parent[a] == b]] = -shift[parent[a] == b]
    while (parent != count).any():
        start, parent = start + start[parent], parent[parent]
    earliest = np.zeros(len(roots), int)
    np.minimum.at(earliest, track, start[:count])
    return Tracks(track, start[:count] - earliest[track])
