"""The sentences of effects, in the user's names, units and time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, isfinite, log10
from typing import Any

import numpy as np

from keras_incnn.data.terms import Term
from keras_incnn.data.traits import TRAITS
from keras_incnn.data.windows import Legend
from keras_incnn.results.base import amount
from keras_incnn.results.effects_curves import Curve, Dependence, LevelMap, Shape

_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3, "microsecond": 1e-6}
_FEWEST_UNITS_A_WINDOW = 3
# A curve whose top is less than this share of its depth does little but rule its class out.
_ONE_SIDED = 0.25
_BY_DIRECTION = {"middle": "in the middle, ", "extremes": "at the extremes, ", "mixed": ""}


@dataclass(frozen=True)
class Wording:
    """What a model knows of the user's terms.

    Attributes:
        steps: The length of a sample.
        classes: The labels, or None for a number.
        adjusted: The variables that are measured against what the conditions lead one to expect.
        limits: Where a number stops. The curves go on beyond them.
    """

    variable_names: tuple[str, ...]
    steps: int
    classes: tuple[Any, ...] | None
    legend: Legend = field(default_factory=Legend)
    adjusted: tuple[str, ...] = ()
    limits: tuple[float, float] = (-inf, inf)

    @property
    def stops(self) -> str:
        """Such as "stops at 0", or nothing without limits."""
        ends = " and ".join(f"{end:z,g}".replace("-", "−") for end in self.limits if isfinite(end))
        return ends and f"stops at {ends}"

    @property
    def clock(self) -> tuple[float, str]:
        """The length of a step, in the unit of time that suits the window, and that unit."""
        step = self.legend.step_seconds
        for name, seconds in _SECONDS.items():
            if step and self.steps * step >= _FEWEST_UNITS_A_WINDOW * seconds:
                return step / seconds, name
        return 1, "step"

    def factor(self, key: str) -> float:
        """What takes a trait from steps to the user's time."""
        return self.clock[0] ** TRAITS[key].time_power

    def target(self, output: int) -> Any:
        """The class, or None for a number."""
        return None if self.classes is None else self.classes[output]

    def outcome(self, output: int) -> str:
        """The class, or the number, as a sentence calls it."""
        name = self.legend.target_name
        if self.classes is None:
            return name or "the prediction"
        label = self.classes[output]
        if isinstance(label, str) and any(map(str.isalpha, label)):
            return label
        return f"{name} = {label}" if name else f"class {label}"

    def others(self, output: int) -> str:
        return self.outcome(1 - output) if len(self.classes or ()) == 2 else "the other classes"

    def sides(self, output: int) -> list[str]:
        """Whose samples the histograms under a curve count."""
        return ["training samples"] if self.classes is None else [self.outcome(output), self.others(output)]

    def axis_labels(self, term: Term, output: int, part: Dependence | Shape) -> list[str]:
        """Across and up, and then a map's colour or the second variable of a shape."""
        scale = f"Change in {self.outcome(output)}" if self.classes is None else "Effect on the logit"
        scale += " (uncapped)" * bool(self.stops)

        def label(text: str, unit: str | None) -> str:
            return f"{text}, {unit}" if unit else text

        if isinstance(part, Curve):
            return [label(self.subject(term, part), self.unit(term, part.key)), scale]
        names = [label(name + self._for_conditions((name,)), self.legend.units.get(name)) for name in term]
        if not isinstance(part, Shape):
            return [*(f"Level of {name}" for name in names), scale]
        time = f"{self.clock[1].capitalize()}s" + " into the window" * (not part.aligned)
        verb, size = "lowers" if part.effect < 0 else "raises", amount(abs(part.effect))
        across = f"{time}: the shape that {verb} it most, by {size}"
        return [across, names[0], *(f"{name} (dashed)" for name in names[1:])]

    def unit(self, term: Term, key: str) -> str:
        shared = {self.legend.units.get(name, "") for name in term}
        return (
            TRAITS[key].unit.format(unit=shared.pop() if len(shared) == 1 else "", time=self.clock[1]).strip()
        )

    def subject(self, term: Term, part: Dependence) -> str:
        """Such as "flow's level", or "the correlation of flow and pressure"."""
        noun = TRAITS[part.key].noun or part.trait
        text = f"{term[0]}'s {noun}" if len(term) == 1 else f"the {noun} of {term[0]} and {term[1]}"
        return text + self._remarks(term, part)

    def effect(self, term: Term, output: int, parts: Sequence[Curve | LevelMap], with_own: bool) -> str:
        """One sentence that is true to the curves."""
        names, s = " and ".join(term) + ", with their own terms," * with_own, "s" * (len(term) == 1)
        clauses = [self._when(term, output, part) for part in parts]
        if self.classes is not None:
            return f"{names} speak{s} for {self.outcome(output)} {', and '.join(clauses)}."
        first, *second = (amount(part.effect.max()) for part in parts)
        adds = [f"add{s} up to {first} to {self.outcome(output)}", *(f"up to {more} more" for more in second)]
        takes = amount(-sum(part.effect.min() for part in parts))
        both = ", and ".join(map(" ".join, zip(adds, clauses, strict=True)))
        until = self.stops and f", but {self.outcome(output)} {self.stops}"
        return f"{names} {both}; otherwise {'it' if s else 'they'} take{s} up to {takes} off{until}."

    def shape(self, term: Term, output: int, raising: Shape, fidelity: float) -> str:
        """It names no trait."""
        names, s, its = " and ".join(term), "s" * (len(term) == 1), "its" if len(term) == 1 else "their"
        verb = f"raise{s}" if self.classes is None else f"speak{s} for"
        ends = [*dict.fromkeys(f"{end:,.4g}" if end < 1000 else amount(end) for end in raising.where)]
        span = f"{'from' if ends[1:] else 'at'} {' to '.join(ends)} {self.clock[1]}s into the window"
        place = f"above all {span}"
        if raising.aligned:
            place = f"a short pattern that comes {'anywhere ' * len(ends[1:])}{span}"
        return (
            f"{names} {verb} {self.outcome(output)} by {its} shape{self._for_conditions(term)}, {place}; "
            f"named traits explain only {fidelity:.0%} of it."
        )

    def reading(self, term: Term, output: int, part: Curve | LevelMap, value: np.ndarray) -> str:
        """Such as "flow's level was 29.8, where 32.2 is usual"."""
        # Where the middle speaks for a class, the others lie on both sides: no one value is usual there.
        own = part.direction == "middle"
        values, usual = [], []
        for axis, names in enumerate([(name,) for name in term] if isinstance(part, LevelMap) else [term]):
            was, normal = value[axis], part.usual[int(not own), axis]
            show = _format(np.ptp(part.knots[axis]), apart=part.usual[:, axis])
            values.append(_with_unit(show(was), self.unit(names, part.key)))
            usual.append(show(normal))
        many, among = len(values) > 1, self.outcome(output) if own else self.others(output)
        return (
            f"{self.subject(term, part)} {'were' if many else 'was'} {' and '.join(values)}, "
            f"where {' and '.join(usual)} {'are' if many else 'is'} usual"
            + f" for {among}"
            * bool(self.classes)
        )

    def contribution(self, output: int, part: float) -> str:
        """Such as "+3.1 for anomaly", or "takes 14 off the prediction"."""
        outcome = self.outcome(output)
        if self.classes is not None:
            return f"{part:+z.1f}".replace("-", "−") + f" for {outcome}"
        return f"takes {amount(-part)} off {outcome}" if part < 0 else f"adds {amount(part)} to {outcome}"

    def _when(self, term: Term, output: int, part: Curve | LevelMap) -> str:
        its = f"when {'its' if len(term) == 1 else 'their'} {TRAITS[part.key].noun or part.trait}"
        its += self._remarks(term, part)
        if isinstance(part, LevelMap):
            return f"{its} are {self._corners(term, part)}"
        # Two medians tell enough only where the curve goes one way, and parts them. A number has just one,
        # and its effect changes sign close to that.
        at_usual = part.at(part.usual[:, 0])
        one_way = part.direction in ("lower", "higher") and at_usual[0] > 0 > at_usual[1]
        usual = part.usual[:, 0] if one_way else part.quartiles[0, [0, 2], 0]
        show = _format(np.ptp(part.knots[0]), [*part.thresholds, *usual])
        lower, higher, below, above = TRAITS[part.key].words
        forms = {
            (True, True): "between {} and {}",
            (True, False): above + " {0}",
            (False, True): below + " {1}",
        }
        ranges = [
            forms.get((isfinite(start), isfinite(end)), "anything").format(show(start), show(end))
            for start, end in part.stretches
        ]
        how = (_BY_DIRECTION | {"lower": f"{lower}, ", "higher": f"{higher}, "})[part.direction]
        inside, outside = (
            " to ".join(dict.fromkeys(map(show, side[[1] if one_way else [0, 2], 0])))
            for side in part.quartiles
        )
        notes = [f"usually {inside}" + f", against {outside} for {self.others(output)}" * bool(self.classes)]
        if self.classes and not one_way and part.effect.max() < -_ONE_SIDED * part.effect.min():
            notes.append("mainly, other values speak against it")
        if part.turns:
            notes.append(f"the curve turns at {' and '.join(map(show, part.turns))}")
        where = _with_unit(" or ".join(ranges), self.unit(term, part.key)) if ranges else "absent"
        return f"{its} is {how}{where} ({'; '.join(notes)})"

    def _corners(self, term: Term, part: LevelMap) -> str:
        words = ("low", "high")
        corners = [f"both {words[a]}" if a == b else f"{words[a]} and {words[b]}" for a, b in part.corners]
        middles = [
            f"{name} above {_with_unit(_format(np.ptp(knots))(middle), self.legend.units.get(name, ''))}"
            for name, middle, knots in zip(term, part.middles, part.knots, strict=True)
        ]
        return f"{', or '.join(corners) or 'as the map shows'} (high is {' and '.join(middles)})"

    def _remarks(self, term: Term, part: Dependence) -> str:
        aside = TRAITS[part.key].aside
        if part.lag:
            aside = f"with {term[part.lag > 0]} {self._time(abs(part.lag) * self.clock[0])} later"
        return self._for_conditions(term) + (f" ({aside})" if aside else "")

    def _for_conditions(self, term: Term) -> str:
        return f" for {'its' if len(term) == 1 else 'their'} conditions" * any(
            v in self.adjusted for v in term
        )

    def _time(self, length: float) -> str:
        return f"{length:.3g} {self.clock[1]}" + ("" if length == 1 else "s")


def _with_unit(number: str, unit: str) -> str:
    return number + unit if unit in ("", "%") else f"{number} {unit}"


def _format(span: float, apart: Any = ()) -> Callable[[float], str]:
    """Shows values of one trait with the digits that its `span` calls for, and that tell some `apart`."""
    values = np.unique([value for value in apart if isfinite(value)])
    # A placeholder such as 1e20 stretches the span, and must not round the readings away.
    gaps, span = np.diff(values), min(span, 200 * np.abs(values).max(initial=0) or span)
    decimals = ceil(-log10(np.clip(gaps.min(initial=span) / 2, span / 2000, span / 20)))

    def show(value: float) -> str:
        if not isfinite(value):
            return "no value"
        value = round(float(value), decimals)
        text = f"{value:z,.{max(decimals, 0)}f}" if decimals < 7 and abs(value) < 1e12 else f"{value:z.8g}"
        return text.replace("-", "−")

    return show
