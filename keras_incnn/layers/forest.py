"""A fitted forest of decision trees as a Keras layer."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops


@keras.saving.register_keras_serializable(package="keras_incnn")
class Forest(keras.layers.Layer):
    """Features `(samples, features)` to the mean class probabilities of a forest's leaves.

    The nodes of all trees share one numbering, leaves first. A leaf is its own child, so every
    sample walks every tree in step.

    >>> from sklearn.ensemble import RandomForestClassifier
    >>> fitted = RandomForestClassifier(3, bootstrap=False).fit([[0.0], [1.0]], [0, 1])
    >>> Forest.from_sklearn(fitted)(np.array([[0.9]])).numpy()
    array([[0., 1.]], dtype=float32)
    """

    def __init__(self, trees: int, nodes: int, leaves: int, depth: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trees, self.nodes, self.leaves, self.depth, self.classes = trees, nodes, leaves, depth, classes

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        def table(name: str, shape: tuple[int, ...], dtype: str) -> keras.Variable:
            return self.add_weight(name=name, shape=shape, dtype=dtype, initializer="zeros", trainable=False)

        self.features = int(input_shape[-1] or 0)
        self.roots = table("roots", (self.trees,), "int32")
        self.children = table("children", (2 * self.nodes,), "int32")
        self.feature = table("feature", (self.nodes,), "int32")
        self.threshold = table("threshold", (self.nodes,), "float32")
        self.leaf_probabilities = table("leaf_probabilities", (self.leaves, self.classes), "float32")
        self.gain = table("gain", (self.nodes - self.leaves,), "float32")

    def call(self, features: Any) -> Any:
        samples = ops.shape(features)[0]
        values = ops.reshape(features, (-1,))
        offsets = ops.expand_dims(ops.arange(samples, dtype="int32") * self.features, 1)
        node = ops.zeros_like(offsets) + self.roots
        for _ in range(self.depth):
            value = ops.take(values, offsets + ops.take(self.feature, node, axis=0), axis=0)
            right = ops.cast(value > ops.take(self.threshold, node, axis=0), "int32")
            node = ops.take(self.children, 2 * node + right, axis=0)
        return ops.mean(ops.take(self.leaf_probabilities, node, axis=0), axis=1)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape[0], self.classes

    def get_config(self) -> dict[str, Any]:
        sizes = ("trees", "nodes", "leaves", "depth", "classes")
        return super().get_config() | {name: getattr(self, name) for name in sizes}

    @classmethod
    def from_sklearn(cls, forest: Any, **kwargs: Any) -> Self:
        """The layer of a fitted random forest, extra-trees or decision tree classifier."""
        trees = [tree.tree_ for tree in getattr(forest, "estimators_", [forest])]

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *counts[:-1]])
        is_leaf = joined("children_left") < 0
        children = np.stack([joined("children_left"), joined("children_right")], axis=1)
        children += np.repeat(roots, counts)[:, None]
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        impurity = joined("impurity") * joined("weighted_n_node_samples")
        gain = impurity - impurity[children].sum(axis=1)

        order = np.argsort(~is_leaf, kind="stable")
        number = np.argsort(order)
        layer = cls(
            trees=len(trees),
            nodes=len(order),
            leaves=int(is_leaf.sum()),
            depth=max(int(tree.max_depth) for tree in trees),
            classes=int(forest.n_classes_),
            **kwargs,
        )
        layer.build((None, int(forest.n_features_in_)))
        layer.roots.assign(number[roots])
        layer.children.assign(number[children[order]].ravel())
        layer.feature.assign(joined("feature")[order].clip(min=0))
        layer.threshold.assign(_round_down(joined("threshold")[order]))
        layer.leaf_probabilities.assign(joined("value")[is_leaf, 0])
        layer.gain.assign(gain[~is_leaf])
        return layer

    def impurity_decrease(self) -> np.ndarray:
        """`(trees, features)`: each tree's `feature_importances_`, for the trees that split at all."""
        roots = np.sort(ops.convert_to_numpy(self.roots))
        roots = roots[roots >= self.leaves]
        tree = np.searchsorted(roots, np.arange(self.leaves, self.nodes), side="right") - 1
        shares = np.zeros((max(len(roots), 1), self.features))
        feature = ops.convert_to_numpy(self.feature)[self.leaves :]
        np.add.at(shares, (tree, feature), ops.convert_to_numpy(self.gain))
        return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-300)


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The largest float32 at or below each threshold.

    scikit-learn compares float32 features with float64 thresholds. Rounding to nearest would send
    the value just above a threshold the wrong way.
    """
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
