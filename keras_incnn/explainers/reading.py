"""Reading an InCNN's scores by term and step: in NumPy where its design allows, and else in `keras.ops`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.bank import doubt, familiar
from keras_incnn.targets import Target
from keras_incnn.training.inference import BatchRunner, NumpyRunner

PREDICTED = -1
"""As an output's index: whichever scores highest."""

_ROUNDING = 1e-5


class Reading:
    """Functions of a raw batch, in the units of explanations. `stored` is an estimator's `explanations_`.

    `in_graph` asks for `keras.ops` in any case, as an export needs.
    """

    def __init__(
        self, model: Any, target: Target, stored: Mapping[str, np.ndarray], in_graph: bool = False
    ) -> None:
        self.model, self.target = model, target
        in_numpy = None if in_graph else model.design.in_numpy(stored)
        self.xp = ops if in_numpy is None else np
        self._terms = in_numpy or model.design.purified(stored)
        self._features = (in_numpy or model.design).features
        self._means = stored.get("mean_maps", np.zeros((target.outputs, 1, 1), "float32"))
        self._doubt = model.doubt()
        self._familiar = self._doubt.arrays() if self._doubt and in_numpy else None
        self._last = model.last_layer().weights if in_numpy is None else model.last_layer().get_weights()

    def runner(self, function: Callable[..., Any], keep: Any = None) -> BatchRunner:
        """Runs one of these functions. `keep(build)` gives a graph that lasts; else it is a passing job."""
        shape = self.model.input_shape[1:]
        if self.xp is np:
            return NumpyRunner(function, shape[0] * len(self.model.terms))
        function = self.model.reading_once(function)
        return BatchRunner(function, shape, self.model) if keep is None else keep(lambda: function)

    def kernel(self) -> Any:
        """The last layer's weights: for class-centred logits, or for the target's own units."""
        return self.target.contrasted(self._last[0][:])

    def term_scores(self, x: Any) -> Any:
        """`(samples, outputs, terms)`, from their training means."""
        parts = self._terms.scores(x, self.kernel())
        total = self.xp.sum(parts, axis=2) + self.target.contrasted(self._last[1][None])
        return (parts - self._means.sum(axis=1)) * self._trust(total, x)[:, :, None]

    def cells(self, x: Any, index: Any) -> Any:
        """`(samples, time, terms)` for one output a sample, from their training means."""
        return self._terms.cells(x, self.kernel(), index) - self.xp.take(self._means, index, axis=0)

    def contributions(self, x: Any, index: Any = PREDICTED) -> dict[str, Any]:
        """`term_map`, `baseline` and `logit` for the output at `index`, that `index`, and all `scores`."""
        xp, target, (kernel, bias) = self.xp, self.target, self._last
        scores = xp.matmul(self._features(x), kernel) + bias
        # Doubt shrinks the baseline and every part alike, so they still sum to the logit.
        scores = scores * (trust := self._trust(scores, x))
        index = xp.where(index == PREDICTED, xp.argmax(scores, axis=1), index)
        chosen = xp.take(np.eye(target.outputs, dtype="float32"), index, axis=0)
        logit = xp.sum(chosen * target.contrasted(scores), axis=1)
        means = self._means.sum(axis=(1, 2), dtype=float).astype("float32")
        baseline = xp.sum(chosen * trust * (target.contrasted(bias[None]) + means), axis=1)
        cells = self._rounded_to(logit - baseline, self.cells(x, index) * trust[:, :, None])
        # A limit stops the way from the baseline, and all parts give up the same share of it.
        free = xp.stack([baseline, logit]) + target.origin
        held = target.within_limits(xp, free)
        stopped, way = xp.any(held != free, axis=0), free[1] - free[0]
        gone = xp.where(stopped, (held[1] - held[0]) / xp.where(way == 0, 1.0, way), 1.0)
        return {
            "term_map": cells * gone[:, None, None],
            "baseline": held[0],
            "logit": held[1],
            "index": index,
            "scores": scores,
        }

    def _trust(self, scores: Any, x: Any) -> Any:
        if self._familiar is not None:
            return doubt.factor(
                np, scores, familiar.judge(np, x, self._familiar)[0], self._familiar["shares"]
            )
        return self._doubt.factor(scores, x) if self._doubt else self.xp.ones_like(scores[:, :1])

    def _rounded_to(self, total: Any, cells: Any) -> Any:
        """`cells`, each changed by a share `_ROUNDING` at most, so that they sum to `total`.

        The logit and its cells are float32 sums in different orders: near 100 they differ by 1e-4.
        """
        xp, sizes = self.xp, self.xp.abs(cells)
        missing = (total - xp.sum(cells, axis=(1, 2))) / xp.maximum(xp.sum(sizes, axis=(1, 2)), 1e-30)
        return cells + sizes * xp.clip(missing, -_ROUNDING, _ROUNDING)[:, None, None]
