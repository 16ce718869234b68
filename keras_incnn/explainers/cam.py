"""Class activation maps: `LayerCAM` and the paper's `GradCAM`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np

from keras_incnn.data.terms import name_terms
from keras_incnn.data.validation import Series, as_names
from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.cam_adapter import CamAdapter
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.explainers.term_maps import TermMaps
from keras_incnn.explainers.views import choose_views, model_terms
from keras_incnn.models.designs.bank import Bank
from keras_incnn.results.maps import ActivationMaps


class _ActivationMapper:
    _method: ClassVar[str]
    _by_cell: ClassVar[bool]

    def __init__(
        self,
        model: Any,
        variable_layer: str | None = None,
        time_layer: str | None = None,
        variable_names: Sequence[str] | None = None,
        class_names: Sequence[Any] | None = None,
    ) -> None:
        self._box = BlackBox(model, class_names=class_names)
        self._layers = variable_layer, time_layer
        self._variable_names = variable_names
        self._built: tuple[keras.Model, tuple[int, int], CamAdapter] | None = None
        if None not in self._box.shape:
            self._adapter(self._box.shape)

    def explain(self, X: Any, target: Any = None) -> ActivationMaps:
        """The maps of every series in `X`, computed in batches.

        `target` is one label or a label for each series. By default it is the predicted class.
        """
        box = self._box
        X = box.check_input(X, empty=False)
        known = getattr(box.model, "variable_names_", getattr(X, "variable_names", None))
        names = as_names(known if self._variable_names is None else self._variable_names, X.shape[2])
        of_head = None if box.network_predicts else box.probabilities(X)
        codes = self._codes(X, target, of_head)
        of_network, maps = self._adapter((X.shape[1], X.shape[2])).maps(X, codes)
        if not all(np.isfinite(values).all() for values in (of_network, *maps.values())):
            raise ValueError("The model's output is not finite: check its weights, and the scale of X.")
        return ActivationMaps(
            variable_map=maps.get("variable_map"),
            time_map=maps["time_map"],
            series=np.array(X[:], dtype=np.float32),
            target=box.classes[np.where(codes < 0, of_network.argmax(axis=1), codes)],
            probabilities=of_network if of_head is None else of_head,
            classes=box.classes,
            variable_names=names,
            method=self._method,
            note="" if of_head is None else whose_maps(box.model),
            term_map=maps.get("term_map"),
            terms=tuple(name_terms(model_terms(box.network), names)) if "term_map" in maps else (),
        )

    def cells(self, X: Any, target: Any = None) -> dict[str, np.ndarray]:
        """The raw values of each layer's cells, by layer name: the maps before placing and scaling.

        The default InCNN has a cell for each step and term.
        """
        X = self._box.check_input(X)
        of_head = None if self._box.network_predicts else self._box.probabilities(X)
        return self._adapter((X.shape[1], X.shape[2])).layer_cells(X, self._codes(X, target, of_head))

    def in_graph(self, x: Any, target: Any = None) -> dict[str, Any]:
        """The maps of the tensor `x` as tensors, for use inside a `tf.function`.

        `target` holds a class position for each sample. By default it is the network's predicted class.
        """
        target = keras.ops.convert_to_tensor(-1 if target is None else target)
        return self._adapter((x.shape[1], x.shape[2])).maps_in_graph(x, target)

    def _codes(self, X: Series, target: Any, of_head: np.ndarray | None) -> np.ndarray:
        if target is not None:
            return self._box.codes(target, len(X)).astype(int)
        return np.full(len(X), -1) if of_head is None else of_head.argmax(axis=1)

    def _adapter(self, shape: Any) -> CamAdapter | TermMaps:
        # A classifier that is fitted again has a new network, and a model may take any length.
        network = self._box.network
        if isinstance(getattr(network, "design", None), Bank):
            if any(self._layers):
                raise ValueError("The default InCNN has no layer to choose: leave out the layers' names.")
            return TermMaps(network, getattr(self._box.model, "explanations_", {}))
        if self._built is None or self._built[:2] != (network, shape):
            views = choose_views(network, shape, *self._layers)
            self._built = network, shape, CamAdapter(self._box, shape, views, self._by_cell)
        return self._built[2]


class LayerCAM(_ActivationMapper):
    """LayerCAM (Jiang et al. 2021): each cell's activations, weighted by its own positive gradients.

    Prefer it to `GradCAM`: it tells a deciding variable from another with the same shape.

    Args:
        model: A fitted classifier of this package, or a functional or `Sequential` Keras model with the
            input `(samples, time, variables)`.
        variable_layer: The layer for the variable map, shaped `(samples, time, variables, channels)`.
            By default the one named "variable_features", or the last convolution that keeps them apart.
        time_layer: The layer for the time map. By default the last convolution.
        variable_names: Names for a Keras model's variables. By default those of `Windows`.
        class_names: Labels for a Keras model's outputs; 0, 1, … by default.

    >>> from keras_incnn import MTEXCNN
    >>> maps = LayerCAM(MTEXCNN((20, 3), num_classes=2)).explain(np.ones((5, 20, 3)), target=1)
    >>> maps.variable_map.shape, maps.time_map.shape
    ((5, 20, 3), (5, 20))
    """

    _method = "LayerCAM"
    _by_cell = True


class GradCAM(_ActivationMapper):
    """Grad-CAM as in the MTEX-CNN paper: each feature map, weighted by its mean gradient.

    The mean runs over the variables too, so every variable with the right shape lights up, whether the
    model uses it or not. It takes the arguments of `LayerCAM`, which does not have that fault.

    >>> from keras_incnn import MTEXCNN
    >>> GradCAM(MTEXCNN((20, 3), num_classes=2)).explain(np.ones((5, 20, 3))).time_map.shape
    (5, 20)
    """

    _method = "Grad-CAM"
    _by_cell = False


def whose_maps(classifier: Estimator) -> str:
    """What must be said beside the maps of a classifier whose head is not the network; else nothing."""
    if classifier.network_predicts_:
        return ""
    return (
        f"These maps explain the network's own output, not the {classifier.head_name_} head, "
        "which gives the predictions and probabilities."
    )
