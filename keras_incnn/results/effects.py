"""How each term acts, in words and in the user's units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.data.terms import Term, term_label
from keras_incnn.results.base import Result, printable
from keras_incnn.results.effects_curves import Curve, LevelMap, Shape
from keras_incnn.results.effects_plots import plot_effects
from keras_incnn.results.effects_words import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_SENTENCES = 12
_TOLD_SIZE = 1 / 3


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Result):
    """How one term acts on one class, or on a number. `str` gives it as a sentence.

    Attributes:
        term: The variable or the pair.
        output: The position of the class, or 0 for a number.
        fidelity: The share of the variance of the term's score that the traits explain, on held-out units.
        curves: One for each of the one or two traits, the main one first. Their effects add up.
        shapes: Where traits explain too little, the shapes that raise and that lower the score most.
        with_own: Whether a pair's curve and fidelity include its two variables' own terms.
    """

    term: Term
    output: int
    fidelity: float
    curves: tuple[Curve | LevelMap, ...]
    shapes: tuple[Shape, ...]
    with_own: bool
    wording: Wording

    @property
    def target(self) -> Any:
        """The class, or None for a number."""
        return self.wording.target(self.output)

    @property
    def trait(self) -> str:
        """The main trait, or `"shape"`."""
        return self.curves[0].trait if self.curves else "shape"

    @property
    def direction(self) -> str:
        """Which values of it speak for the class, or raise the number.

        One of `"higher"`, `"lower"`, `"middle"`, `"extremes"` and `"mixed"`.
        """
        return self.curves[0].direction if self.curves else "mixed"

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The values of it at which the effect changes sign."""
        return self.curves[0].thresholds if self.curves and isinstance(self.curves[0], Curve) else ()

    @property
    def curve(self) -> pd.DataFrame:
        """The main trait's `value`, its `effect`, and a 95% interval from `low` to `high`.

        A map over two levels has a `second value` too, and a shape has no rows.
        """
        if self.curves:
            return self.curves[0].to_frame()
        return pd.DataFrame(columns=["value", "effect", "low", "high"], dtype=float)

    @property
    def told(self) -> tuple[Curve | LevelMap, ...]:
        """The curves that the sentence tells. A second one that is slight beside the first is only drawn."""
        return tuple(curve for curve in self.curves if curve.size >= _TOLD_SIZE * self.curves[0].size)

    @property
    def parts(self) -> tuple[Curve | LevelMap | Shape, ...]:
        """What there is to draw."""
        return self.curves or self.shapes

    @property
    def effect_range(self) -> tuple[float, float]:
        """One scale for both curves. A wide interval where samples are few does not flatten them."""
        effects = np.concatenate([curve.effect.ravel() for curve in self.curves])
        return effects.min() - 0.15 * np.ptp(effects), effects.max() + 0.15 * np.ptp(effects)

    def shape_range(self, side: int) -> tuple[float, float]:
        """One scale for both shapes of the term's first or second variable."""
        ends = np.concatenate([s.mean[side] + sign * s.spread[side] for s in self.shapes for sign in (1, -1)])
        return np.fmin.reduce(ends), np.fmax.reduce(ends)

    def axis_labels(self, part: Curve | LevelMap | Shape) -> list[str]:
        return self.wording.axis_labels(self.term, self.output, part)

    def title(self) -> str:
        if self.curves:
            return self.wording.effect(self.term, self.output, self.told, self.with_own)
        return self.wording.shape(self.term, self.output, self.shapes[0], self.fidelity)

    def with_fidelity(self) -> str:
        """The sentence, and how far it can be trusted."""
        return f"{self} Fidelity {self.fidelity:.2f}." if self.curves else str(self)

    def to_frame(self) -> pd.DataFrame:
        """The `curve` of each trait, under its name in `trait`."""
        frames = [curve.to_frame().assign(trait=curve.trait) for curve in self.curves]
        return pd.concat(frames or [self.curve.assign(trait="")], ignore_index=True)

    def summary(self) -> pd.DataFrame:
        rows = [(curve.trait, curve.direction, self.fidelity) for curve in self.curves]
        return pd.DataFrame(rows, columns=["trait", "direction", "fidelity"])

    def plot(self, ax: Axes | None = None) -> list[Axes]:
        """The sentence, above each curve and the data under it, or above the two shapes."""
        return plot_effects([self], ax)

    def __str__(self) -> str:
        return printable(self.title())


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result, Mapping[Term, Effect]):
    """The `Effect` of each supported term, the most important first. It reads like a dictionary.

    Attributes:
        target: The class. It is None for a number, and where each term is told for the class it helps most.
        model: The estimator and head that they describe.
    """

    effects: Mapping[Term, Effect]
    target: Any
    model: str

    def __getitem__(self, term: str | Sequence[str]) -> Effect:
        wanted = {term} if isinstance(term, str) else set(term)
        for known, effect in self.effects.items():
            if set(known) == wanted:
                return effect
        raise KeyError(f"{term!r} is no supported term, so it has no effect to tell. These do: {list(self)}")

    def __iter__(self) -> Iterator[Term]:
        return iter(self.effects)

    def __len__(self) -> int:
        return len(self.effects)

    def title(self) -> str:
        scope = "" if self.target is None else f" for class {self.target}"
        return f"Effects of {self.model}{scope}" + ": no term is shown to help more than chance" * (not self)

    def to_frame(self) -> pd.DataFrame:
        """One row a term: `term`, `target`, `trait`, `direction`, `second trait`, `fidelity`, `sentence`."""
        rows = [
            (
                term_label(term),
                *(effect.target, effect.trait, effect.direction),
                effect.curves[1].trait if effect.curves[1:] else None,
                *(effect.fidelity, effect.title()),
            )
            for term, effect in self.items()
        ]
        columns = ["term", "target", "trait", "direction", "second trait", "fidelity", "sentence"]
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> pd.DataFrame:
        return self.to_frame()[["sentence", "fidelity"]]

    def plot(self, ax: Axes | None = None, top: int = 4) -> list[Axes]:
        """Each of the `top` terms' sentence, above its curves."""
        return plot_effects(list(self.values())[:top], ax)

    def __repr__(self) -> str:
        shown = list(self.values())[:_SHOWN_SENTENCES]
        lines = [f"- {effect.with_fidelity()}" for effect in shown]
        rest = [f"… and {len(self) - len(shown)} more in to_frame()"] * (len(self) > len(shown))
        return "\n".join([printable(self.title()), *lines, *rest])
