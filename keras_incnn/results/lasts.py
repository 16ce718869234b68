"""What LASTS says about one series."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_incnn.results import lasts_plots
from keras_incnn.results.base import Result
from keras_incnn.results.lasts_rules import Branch, Rule
from keras_incnn.results.lasts_words import Change, changes_of, in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class LASTSExplanation(Result):
    """A counterfactual of one series, its neighbours, and the rules that tell them apart.

    If the search ran out of queries, `found` is false, and all that needs a counterfactual is `None`.

    Attributes:
        series, label: The series as it was given, and the black box's class or number for it.
        spread: Each variable's standard deviation in the background; changes are compared in these units.
        target, confidence: The class or range that was asked for, and the probability, if any.
        probability: The counterfactual's probability of its class, if a `confidence` was asked for.
        queries: How many series were sent to the black box.
        counterfactual, counterfactual_label: The nearest series found of another class, and that class.
        exemplars, counterexemplars: Equally many neighbours with the series' class, and with another.
        tree: The shapelet tree, over shapes of the kind that `transform` names.
        factual_rule, counterfactual_rule: The tree's paths for the series and for the counterfactual.
        fidelity: How often the tree agrees with the black box on neighbours that it was not fitted to,
            those of the series' class counting as much as all the others.
        latent: Latent codes of the series, the counterfactual, the exemplars and the counterexemplars.

    Example:
        why = LASTS(black_box, random_state=0).fit(X).explain(X[0])
        if why.found:
            print(why.factual_rule)
            why.plot()
    """

    series: np.ndarray
    label: Any
    variable_names: tuple[str, ...]
    spread: np.ndarray
    target: Any
    queries: int
    counterfactual: np.ndarray | None = None
    counterfactual_label: Any = None
    exemplars: np.ndarray | None = None
    counterexemplars: np.ndarray | None = None
    tree: Branch | None = None
    transform: str | None = None
    factual_rule: Rule | None = None
    counterfactual_rule: Rule | None = None
    fidelity: float | None = None
    latent: np.ndarray | None = None
    probability: float | None = None
    confidence: float | None = None
    of_a_number: bool = False
    times: Any = None

    @property
    def found(self) -> bool:
        return self.counterfactual is not None

    @property
    def saliency(self) -> np.ndarray | None:
        """The size of the change at each step and variable, in the user's units."""
        return (
            None if self.counterfactual is None else np.nan_to_num(np.abs(self.counterfactual - self.series))
        )

    @property
    def distance(self) -> float | None:
        """The Euclidean distance from the series to the counterfactual, in the user's units."""
        return None if self.saliency is None else float(np.linalg.norm(self.saliency))

    @property
    def changes(self) -> list[Change]:
        """Each stretch of a variable that differs, with the traits that say how; the largest first."""
        if self.counterfactual is None:
            return []
        before, after = (each.reshape(len(each), -1) for each in (self.series, self.counterfactual))
        return changes_of(before, after, self.variable_names, self.spread)

    def describe(self, times: Any = None) -> str:
        """The changes in words, such as "flow 2.3 higher from 10:42:10 on". `times` has one for each step."""
        return in_words(self.changes, len(self.series), self.times if times is None else times)

    def answer(self, label: Any) -> str:
        """How a sentence calls a class, a number or a range."""
        if not self.of_a_number:
            return f"class {label}"
        return label if isinstance(label, str) else f"{label:.4g}"

    def title(self) -> str:
        if not self.found:
            wanted = "another class" if self.target is None else self.answer(self.target)
            sure = "" if self.confidence is None else f" at a probability of {self.confidence:g}"
            return (
                f"No counterfactual of {wanted}{sure} found in {self.queries} queries. "
                f"The answer is {self.answer(self.label)}."
            )
        sure = "" if self.probability is None else f" (p = {self.probability:.2f})"
        return (
            f"LASTS: {self.answer(self.label)} becomes {self.answer(self.counterfactual_label)}{sure} "
            f"with {self.describe()}. That is a distance of {self.distance:.3g} ({self.queries} queries). "
            f"{self.factual_rule} {self.counterfactual_rule} "
            f"The tree's fidelity on fresh neighbours is {self.fidelity:.2f}."
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each step and variable: the series, the counterfactual and the saliency."""
        steps, names = len(self.series), self.variable_names
        arrays = {"series": self.series, "counterfactual": self.counterfactual, "saliency": self.saliency}
        return pd.DataFrame(
            {"step": np.repeat(np.arange(steps), len(names)), "variable": names * steps}
            | {name: np.nan if array is None else array.ravel() for name, array in arrays.items()}
        )

    def summary(self) -> pd.DataFrame:
        """A row for each variable that changed, the most changed first."""
        cells = self.to_frame().assign(scaled=lambda f: f.saliency / np.tile(self.spread, len(self.series)))
        table = (
            cells[cells.saliency > 0]
            .groupby("variable", as_index=False)
            .agg(
                steps_changed=("step", "size"),
                first_step=("step", "min"),
                last_step=("step", "max"),
                largest_change=("saliency", "max"),
                scaled=("scaled", np.linalg.norm),
            )
        )
        return table.sort_values("scaled", ascending=False).drop(columns="scaled")

    def plot(self, ax: Axes | None = None) -> list[Axes]:
        """The series and its counterfactual in the variables that changed most, above the saliency."""
        return lasts_plots.counterfactual(self, ax)

    def plot_neighbours(self, ax: Axes | None = None) -> list[Axes]:
        """Exemplars against counterexemplars."""
        return lasts_plots.neighbours(self._checked(), ax)

    def plot_rules(self, ax: Axes | None = None) -> list[Axes]:
        """Each rule's shapes, laid where they match the series or the counterfactual best."""
        return lasts_plots.rules(self._checked(), ax)

    def plot_tree(self, ax: Axes | None = None) -> Axes:
        """The shapelet tree, with the paths of the series and of the counterfactual."""
        return lasts_plots.tree(self._checked(), ax)

    def plot_latent(self, ax: Axes | None = None) -> Axes:
        """The series, the counterfactual and the neighbours in the latent space."""
        return lasts_plots.latent(self._checked(), ax)

    def _checked(self) -> LASTSExplanation:
        if not self.found:
            raise ValueError(f"There is nothing to draw. {self.title()}")
        return self
