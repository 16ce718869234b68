"""From answers to an `Evaluation`: the one code behind every figure in Python, the terminal and the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout
from keras_incnn.data.readers.account import listing, quote
from keras_incnn.evaluation import chance
from keras_incnn.evaluation.answers import Answers
from keras_incnn.evaluation.artefacts import Artefacts, skill
from keras_incnn.evaluation.figures import Figure, Scoring, Sums
from keras_incnn.evaluation.intervals import Units, estimate
from keras_incnn.evaluation.standing import Standing
from keras_incnn.results.evaluation import Evaluation

_BINS = 10
# Length decides if it removes this much of the error, and nearly as much as the model does.
_TELLING_LENGTH, _NEARLY_THE_MODEL = 0.3, 0.8


@dataclass(frozen=True)
class Trial:
    """Samples whose truth is known, and the answers that they got. `layout` and `units` describe these."""

    scoring: Scoring
    y: np.ndarray
    answers: Answers
    layout: Layout
    units: np.ndarray
    standing: Standing

    def judge(
        self,
        trained: np.ndarray,
        artefacts: Artefacts,
        rivals: Mapping[str, Answers],
        unscored: Mapping[str, Any],
        **fields: Any,
    ) -> Evaluation:
        """Score the samples that got an answer, beside `rivals` and the constant that suits `trained`."""
        scoring, scored = self.scoring, ~np.isnan(self.answers.predicted)
        estimates = self._estimates(self.answers, scored)
        overall = {name: found.tolist() for name, found in estimates.items() if found.ndim == 1}
        baselines = {
            rival: {
                name: float(found[0])
                for name, found in self._estimates(answers, scored).items()
                if name in overall
            }
            for rival, answers in {scoring.constant: self._constant(trained), **rivals}.items()
        }
        recordings = len(np.unique(self.layout.recording[scored]))
        where, caution = self.standing.take(scored).in_words(recordings)
        if not caution and self.layout.lone[scored].any() and np.ptp(self.y[scored]):
            caution = "Where a class is one recording, the intervals cannot show how its recordings differ."
        if (new := scored & ~self.standing.seen).any() and self.standing.seen[scored].any():
            honest = self._estimates(self.answers, new)[scoring.headline][0]
            caution += f" On the other {new.sum():,}, {Evaluation.NAMES[scoring.headline]} is {honest:.3f}."
        verdict, p_value, note = self._against_chance(new, artefacts)
        return Evaluation(
            scores={name: value for name, (value, _, _) in overall.items()},
            intervals={name: (low, high) for name, (_, low, high) in overall.items()},
            baselines=baselines,
            better_than_chance=verdict,
            p_value=p_value,
            note=" ".join(filter(None, [note, *artefacts.leak_notes()])),
            leaks=artefacts.leaks,
            scored_on=where,
            caution=caution,
            by_time=bool(self.standing.familiar[scored].any()),
            samples=int(scored.sum()),
            recordings=recordings,
            unscored={why: int(count) for why, count in unscored.items() if count},
            class_scores={name: found.T for name, found in estimates.items() if name not in overall},
            **self._calibration(scored),
            **scoring.details(self.y[scored], self.answers.predicted[scored]),
            **fields,
        )

    def _units(self, chosen: np.ndarray, units: np.ndarray | None = None) -> Units:
        return Units.number((self.units if units is None else units)[chosen], self.layout.recording[chosen])

    def _estimates(self, answers: Answers, chosen: np.ndarray) -> dict[str, np.ndarray]:
        units = self._units(chosen).pooled()
        sums = self.scoring.sums(self.y[chosen], answers.take(chosen), units.of)
        return estimate(self.scoring.figures, sums, units)

    def _constant(self, y: np.ndarray) -> Answers:
        target = self.scoring.target
        outputs = target.link(target.baseline(y)[None].astype(float))
        predicted = np.full(len(self.y), target.encode(target.decode(outputs))[0], float)
        return Answers(predicted, np.broadcast_to(outputs, (len(self.y), target.outputs)))

    def _against_chance(self, new: np.ndarray, artefacts: Artefacts) -> tuple[bool | None, float | None, str]:
        """The verdict, its p-value and its words, from the samples that are `new` to the model."""
        target, layout = self.scoring.target, self.layout
        doubt = "These data cannot tell whether the model is better than chance: "
        if not new.any():
            return None, None, f"{doubt}it was trained on all of them."
        # The blocks of a class's only stretch are one witness, and none if the model trained on that stretch.
        known = layout.lone & self.standing.familiar
        heard = new & ~known
        lone = self.scoring.decoded(np.unique(self.y[new & known])).tolist()
        if len(np.unique(self.y[heard])) < 2 and lone:
            return None, None, doubt + chance.one_stretch(lone, not heard.any())
        y, predicted = self.y[heard], self.scoring.encoded(self.answers.predicted[heard])
        outputs = target.matrix(predicted) if self.answers.outputs is None else self.answers.outputs[heard]
        witnesses = self._units(heard, np.where(layout.lone, -1 - layout.stretch, self.units))
        p_value, obstacle = chance.against_chance(target, y, outputs, witnesses)

        achieved = skill(target, y, outputs)
        lengths = ""
        if artefacts.length_skill >= max(_TELLING_LENGTH, _NEARLY_THE_MODEL * achieved):
            lengths = (
                f"the samples' length, from {artefacts.lengths[0]:,} to {artefacts.lengths[1]:,} rows, "
                "decides the target by itself. Cut them into windows of one length."
            )
        if p_value is None:
            return None, None, doubt + (lengths or obstacle)
        # Answers may follow the truth and still be of no use, being far off in level.
        headlines = (
            self._estimates(each, heard)[self.scoring.headline][0]
            for each in (self.answers, self._constant(y))
        )
        if p_value > chance.LEVEL or not (achieved > 0 or np.subtract(*headlines) > 0):
            count = len(witnesses.continues) + 1
            note = f"The model is not shown to be better than chance, on {count:,} independent units."
            return False, p_value, note + (f" Also, {lengths}" if lengths else "")
        if lengths:
            return None, p_value, doubt + lengths
        untold = f"Left out of the test against chance, as one stretch: {listing([*map(quote, lone)])}."
        return True, p_value, untold if lone else ""

    def _calibration(self, scored: np.ndarray) -> dict[str, Any]:
        """What came true, with its interval, in each of some ranges of what the answers claim."""
        if self.answers.outputs is None:
            return {}
        claimed, happened, name = self.scoring.claims(self.y[scored], self.answers.outputs[scored])
        units, bins = self._units(scored).pooled(), pd.cut(claimed, _BINS, labels=False)
        cell, shape = units.of * _BINS + bins, (units.of.max() + 1, _BINS)
        terms = {"samples": None, "claimed": claimed, "happened": happened}
        sums = {key: np.bincount(cell, each, shape[0] * _BINS).reshape(shape) for key, each in terms.items()}

        def figures(totals: Sums) -> dict[str, Figure]:
            mean = totals["happened"] / totals["samples"]
            return {"happened": Figure(mean, "share" if happened.dtype == bool else "mean", totals["units"])}

        observed, low, high = estimate(figures, sums | {"units": sums["samples"] > 0}, units)["happened"]
        samples = sums["samples"].sum(axis=0)
        table = np.column_stack([sums["claimed"].sum(axis=0) / samples.clip(1), observed, low, high, samples])
        return {"reliability": table[samples > 0], "claim": name}
