"""Reading the effects that are stored with a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from keras_incnn.data.terms import Term
from keras_incnn.data.traits import TRAITS, Signal
from keras_incnn.results.effects import Effect
from keras_incnn.results.effects_curves import Curve, LevelMap, Shape
from keras_incnn.results.effects_words import Wording

# A trait is given as the reason for a contribution only if its curve accounts for this share of it.
_LEAST_ACCOUNTED = 0.25


@dataclass(frozen=True, eq=False)
class StoredEffects:
    """The `tables` of `fit_effects`, in the user's `wording`. What they hold is part of the file format.

    Every row has a `term`, as the positions of its first and last variable, and an `output`. The table
    `terms` has a row for each; `curves` and `maps` a row a named trait, and `shapes` two rows where none is.
    """

    tables: Mapping[str, Mapping[str, np.ndarray]]
    wording: Wording
    _made: dict[tuple[Term, int], Effect] = field(default_factory=dict, init=False, repr=False)

    def __contains__(self, term: Term) -> bool:
        return bool(self._rows("terms", term, 0))

    def effect(self, term: Term, output: int) -> Effect:
        if (term, output) not in self._made:  # Each sample's reason asks for it again.
            self._made[term, output] = self._effect(term, output)
        return self._made[term, output]

    def _effect(self, term: Term, output: int) -> Effect:
        [found] = self._rows("terms", term, output)
        rows = self._rows("curves", term, output) + self._rows("maps", term, output)
        curves = tuple(sorted(map(self._curve, rows), key=lambda curve: -curve.size))
        shapes = tuple(self._shape(row, len(term)) for row in self._rows("shapes", term, output))
        return Effect(
            term, output, float(found["fidelity"]), curves, shapes, bool(found["with_own"]), self.wording
        )

    def lifts(self, term: Term) -> np.ndarray:
        """For each class, the term's mean contribution to the samples of that class."""
        return np.array([row["lift"] for row in self._rows("terms", term)])

    def reason(self, term: Term, output: int, samples: np.ndarray, contribution: float) -> str:
        """Why `term` contributes so much, on average, to these `samples (samples, time, variables)`."""
        words, effect = self.wording, self.effect(term, output) if term in self else None
        signals = [Signal.of(samples, words.variable_names.index(name)) for name in term]
        amount, names = words.contribution(output, contribution), " and ".join(term)
        readings = []
        for curve in () if effect is None else effect.curves:
            trait = TRAITS[curve.key]
            values = np.atleast_2d(trait.measure(*signals, *[curve.lag] * trait.lagged)) * words.factor(
                curve.key
            )
            if (values := values[:, np.isfinite(values).all(axis=0)]).size:
                accounted = (curve.at(values).mean() + curve.neutral) * np.sign(contribution)
                readings.append((accounted, words.reading(term, output, curve, np.median(values, axis=1))))
        if readings and max(readings)[0] >= _LEAST_ACCOUNTED * abs(contribution):
            return f"{max(readings)[1]}: {'that ' * (words.classes is None)}{amount}"
        if effect is not None and effect.shapes and all(signal.count.any() for signal in signals):
            names = f"the shape of {names}"
        elif len(term) > 1:
            names = f"the pair of {names}"
        return f"{names}{':' * (words.classes is not None)} {amount}"

    def _rows(self, name: str, term: Term, output: int | None = None) -> list[dict[str, np.ndarray]]:
        if not (table := self.tables.get(name)):
            return []
        ends = [self.wording.variable_names.index(term[end]) for end in (0, -1)]
        wanted = (table["term"] == ends).all(axis=1) & (output is None or table["output"] == output)
        return [{key: column[row] for key, column in table.items()} for row in np.flatnonzero(wanted)]

    def _curve(self, row: dict[str, np.ndarray]) -> Curve | LevelMap:
        factor = self.wording.factor(key := str(row["trait"]))
        # Where many samples share a value, so do knots.
        knots, firsts = zip(
            *(np.unique(axis.astype(float) * factor, return_index=True) for axis in row["knots"]), strict=True
        )
        near = row["near"].astype(float)
        for axis, first in enumerate(firsts, start=1):
            near = np.add.reduceat(near, first, axis=axis)
        contribution, margin = (
            row[name].reshape(row["near"].shape[1:])[np.ix_(*firsts)].astype(float)
            for name in ("contribution", "margin")
        )
        kind = Curve if len(knots) == 1 else LevelMap
        quartiles, counts = row["quartiles"].astype(float) * factor, row["counts"].astype(int)
        # A logit is measured from the mean of all classes' logits.
        classes = len(self.wording.classes or ())
        odds = classes / (classes - 1) if classes else 0
        return kind(key, int(row["lag"]), knots, contribution, margin, odds, quartiles, near, counts)

    def _shape(self, row: dict[str, np.ndarray], variables: int) -> Shape:
        step, length = self.wording.clock[0], int(row["length"])
        first, last = row["where"] * float(step)
        return Shape(
            time=np.arange(length) * row["stride"] * step,
            mean=row["mean"][:variables, :length].copy(),
            spread=row["spread"][:variables, :length].copy(),
            where=(float(first), float(last)),
            aligned=length < row["mean"].shape[1],
            effect=float(row["effect"]),
        )
