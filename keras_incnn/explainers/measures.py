"""Measures of an explanation. Each takes any map, from this package or not.

A map is an array `(samples, time, variables)` or `(samples, time)`, higher where the evidence is, or a
result that has a `variable_map`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score

from keras_incnn.data.validation import check_count, chunks
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.layers import Conditions
from keras_incnn.models.incnn import InCNN
from keras_incnn.results.measures import Curves, MaskAgreement, RandomizationCheck


def deletion_curve(
    model: Any,
    X: Any,
    maps: Any,
    target: Any = None,
    baseline: Any = None,
    steps: int = 20,
    random_state: Any = 0,
) -> Curves:
    """Replace the cells of `X` by `baseline`, the map's highest first, and follow the class's probability.

    Args:
        model: A fitted classifier of this package, or a Keras model.
        X: The explained series.
        maps: Their maps. A time map deletes whole steps. Cells that tie go in a random order.
        target: The explained class or classes. By default those of `maps`, or else the predicted ones.
        baseline: What stands for a missing cell; a number, one a variable, or `(time, variables)`. By
            default each variable's mean: over a classifier's training samples, or for a Keras model over `X`.
        steps: How many equal parts the cells are changed in.
        random_state: Fixes the random order.

    >>> from keras_incnn import MTEXCNN
    >>> X = np.random.default_rng(0).normal(size=(4, 12, 2))
    >>> deletion_curve(MTEXCNN((12, 2), 2), X, maps=abs(X), steps=6).by_map.shape
    (4, 7)
    """
    return _curves("deletion", BlackBox(model), X, maps, target, baseline, steps, random_state)


def insertion_curve(
    model: Any,
    X: Any,
    maps: Any,
    target: Any = None,
    baseline: Any = None,
    steps: int = 20,
    random_state: Any = 0,
) -> Curves:
    """Start from `baseline` and put back the cells of `X`, the map's highest first. See `deletion_curve`.

    >>> from keras_incnn import MTEXCNN
    >>> X = np.random.default_rng(0).normal(size=(4, 12, 2))
    >>> insertion_curve(MTEXCNN((12, 2), 2), X, maps=abs(X)).gain.shape
    (4,)
    """
    return _curves("insertion", BlackBox(model), X, maps, target, baseline, steps, random_state)


def mask_agreement(maps: Any, mask: Any) -> MaskAgreement:
    """Score `maps` against `mask`, which is true at the deciding cells: of each sample, or of all alike.

    >>> mask_agreement([[0.1, 0.9, 0.4]], mask=[False, True, True]).average_precision.tolist()
    [1.0]
    """
    maps, mask = _as_maps(maps), np.asarray(mask)
    if mask.shape not in (maps.shape, maps.shape[1:]) or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"`mask` must be true or false, and shaped {maps.shape} or {maps.shape[1:]} like the maps. "
            f"Received {mask.dtype} of shape {mask.shape}."
        )
    inside = np.broadcast_to(mask.astype(bool), maps.shape).reshape(len(maps), -1)
    if not inside.any(axis=1).all():
        raise ValueError(
            f"`mask` marks no cell of sample {inside.any(axis=1).argmin()}. Leave that sample out."
        )
    values = maps.reshape(len(maps), -1)
    peaks = values == values.max(axis=1, keepdims=True)
    return MaskAgreement(
        average_precision=np.array(
            [average_precision_score(*pair) for pair in zip(inside, values, strict=True)]
        ),
        peak_inside=(peaks & inside).sum(axis=1) / peaks.sum(axis=1),
        chance=inside.mean(axis=1),
    )


def randomization_check(
    model: Any, explain: Callable[[keras.Model], Any], random_state: Any = 0
) -> RandomizationCheck:
    """Randomize a copy of the network layer by layer from the output down (Adebayo et al. 2018).

    `explain` takes a Keras model and gives maps. Let it explain the same series and classes each time.
    Each layer's weights are drawn afresh at their trained scale. `model` itself is not changed.

    >>> from keras_incnn import MTEXCNN
    >>> X = np.random.default_rng(0).normal(size=(4, 12, 2))
    >>> blind = randomization_check(MTEXCNN((12, 2), 2), lambda network: abs(X))
    >>> bool(blind.correlation.min() > 0.99)
    True
    """
    network = BlackBox(model).network
    # Keras's clone is a bare graph, and the default InCNN's maps need its design.
    is_ours = isinstance(network, InCNN)
    copy = InCNN.from_config(network.get_config()) if is_ours else keras.models.clone_model(network)
    copy.set_weights(network.get_weights())
    trained = _ranks(explain(copy))
    rng = np.random.default_rng(random_state)
    correlations = {}
    for name, weights in reversed(list(_kernels(copy))):
        for weight in weights:
            scale = np.sqrt(np.mean(np.square(keras.ops.convert_to_numpy(weight))))
            weight.assign(rng.normal(0, scale, weight.shape))
        correlations[name] = (trained * _ranks(explain(copy))).sum(axis=1)
    if not correlations:
        raise ValueError("The model has no layer with a kernel to randomize.")
    return RandomizationCheck(tuple(correlations), np.stack(list(correlations.values()), axis=1))


def _curves(
    kind: str, box: BlackBox, X: Any, maps: Any, target: Any, baseline: Any, steps: int, random_state: Any
) -> Curves:
    X = box.check_input(X)
    check_count("steps", steps)
    if target is None and hasattr(maps, "classes"):
        # By position, because a bare Keras model does not know the names that its explainer was given.
        target = box.classes[(maps.target[:, None] == maps.classes).argmax(axis=1)]
    target = getattr(maps, "target", None) if target is None else target
    maps = _as_maps(maps)
    if maps.shape not in (X.shape, X.shape[:2]):
        raise ValueError(f"`maps` must be shaped {X.shape} or {X.shape[:2]} like X. Received {maps.shape}.")
    codes = box.probabilities(X).argmax(axis=1) if target is None else box.codes(target, len(X))
    baseline = np.asarray(box.typical_values(X) if baseline is None else baseline, np.float32)
    if baseline.shape not in ((), X.shape[2:], X.shape[1:]) or not np.isfinite(baseline).all():
        raise ValueError(
            f"`baseline` must be finite, and one number or shaped {X.shape[2:]} or {X.shape[1:]}. "
            f"Received shape {baseline.shape}."
        )

    cells = maps[0].size
    counts = np.unique(np.linspace(0, cells, steps + 1).round())
    rng = np.random.default_rng(random_state)
    curves, start = np.empty((2, len(X), len(counts))), 0
    for series in chunks(X):
        rows = slice(start, start := start + len(series))
        chance = rng.random((len(series), cells))
        orders = np.lexsort((chance, -maps[rows].reshape(chance.shape))), chance.argsort(axis=1)
        for curve, order in zip(curves, orders, strict=True):
            ranks = order.argsort(axis=1).reshape(*series.shape[:2], -1)
            for point, count in enumerate(counts):
                kept = ranks < count if kind == "insertion" else ranks >= count
                probabilities = box.probabilities(np.where(kept, series, baseline))
                curve[rows, point] = probabilities[np.arange(len(series)), codes[rows]]
    return Curves(kind, counts / cells, *curves)


def _as_maps(maps: Any) -> np.ndarray:
    if hasattr(maps, "variable_map"):
        maps = maps.time_map if maps.variable_map is None else maps.variable_map
    values = np.asarray(maps)
    if values.ndim not in (2, 3) or not values.size or not np.isfinite(values).all():
        raise ValueError(
            "`maps` must be finite numbers, shaped (samples, time, variables) or (samples, time). "
            f"Received shape {values.shape}."
        )
    return values if values.dtype.kind == "f" else values.astype(float)


def _ranks(maps: Any) -> np.ndarray:
    """Centred ranks of length 1, whose dot product is Spearman's correlation; zero for a flat map."""
    values = _as_maps(maps)
    ranks = rankdata(values.reshape(len(values), -1), axis=1) - (values[0].size + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)


def _kernels(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, list[keras.Variable]]]:
    """The layers that have a kernel, with their weights. Those that only prepare the input have none."""
    for layer in model.layers:
        weights = [weight for weight in layer.weights if "float" in weight.dtype]
        if isinstance(layer, keras.Model):
            yield from _kernels(layer, f"{prefix}{layer.name}/")
        elif not isinstance(layer, Conditions) and any(len(weight.shape) > 1 for weight in weights):
            yield prefix + layer.name, weights
