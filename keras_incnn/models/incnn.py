"""InCNN: a network whose score is a sum over single variables and pairs of variables."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from math import comb
from typing import Any, Self

import keras
import numpy as np

from keras_incnn.bank import doubt, familiar
from keras_incnn.bank.snapshot import Snapshot
from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.data.validation import as_shape
from keras_incnn.layers import TargetUnits
from keras_incnn.models.designs.bank import Bank
from keras_incnn.models.designs.base import Design
from keras_incnn.models.designs.stack import Stack
from keras_incnn.models.designs.wide_bank import WideBank
from keras_incnn.models.network import Network, doubted

_MAX_PAIRS = 5000
_PENALTY = 1e-4


def design_for(filters: Any, kernel_sizes: Any, sharing: str, pooling: str | None) -> type[Design]:
    """The design that these arguments of `InCNN` ask for."""
    default = filters is None and kernel_sizes is None and (sharing, pooling) == ("pair", "mixed")
    return Bank if default else Stack


@keras.saving.register_keras_serializable("keras_incnn")
class InCNN(Network):
    """A network with a column for each variable and each pair, and no layer that mixes columns.

    By default the columns are a `ColumnBank`, which takes NaN. Changing any of `filters`, `kernel_sizes`,
    `sharing` and `pooling` gives the paper's design instead: a `PairwiseConv`, then `ColumnConv` layers.
    The model outputs probabilities, or one number. It expects values of about unit size, until `adapt`.

    Args:
        input_shape: `(time, variables)`.
        num_classes: The number of classes, or None to predict a number.
        filters: Filters a column in each convolution. The paper has `(3, 5, 7)`.
        kernel_sizes: Steps that each convolution spans. The paper has `(5, 3, 3)`.
        sharing: `"pair"` gives each term its own filters; `"distance"` shares them as the paper does.
        pooling: See `ColumnPooling`. The paper has `None`.
        pairs: Pairs of variable positions. `None` is all of them, and `()` is the paper's baseline.
        seed: Seeds the initial weights.
        bank_sizes: Stored models of format 1 name the sizes of their own default network by this.
        doubts: Whether to be less sure of samples that are unlike those given to `adapt`.
        conditions: For the default network: positions of the variables, such as load, that the others are
            measured against.

    >>> model = InCNN((10, 6), 7, (3, 5, 7), (5, 3, 3), sharing="distance", pooling=None)
    >>> model.get_layer("features").output.shape
    (None, 294)
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int | None,
        filters: Sequence[int] | None = None,
        kernel_sizes: Sequence[int] | None = None,
        sharing: str = "pair",
        pooling: str | None = "mixed",
        pairs: Iterable[Sequence[int]] | None = None,
        seed: int | None = None,
        bank_sizes: Sequence[int] | None = None,
        doubts: bool = True,
        conditions: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        if num_classes is not None and num_classes < 2:
            raise ValueError(
                f"`num_classes` must be at least 2, or None for a number. Received: num_classes={num_classes}"
            )
        steps, variables = as_shape(input_shape)
        if pairs is None and comb(variables, 2) > _MAX_PAIRS:
            raise ValueError(
                f"{variables} variables make {comb(variables, 2)} pairs, and the limit is {_MAX_PAIRS}. "
                "Name the `pairs` to model, or use InCNNClassifier, which screens them."
            )
        pairs = [list(term) for term in column_terms(variables, pairs)[variables:]]
        random = np.random.default_rng(seed)
        seeds = (None if seed is None else int(random.integers(2**31 - 1)) for _ in count())
        design: Design
        is_default = design_for(filters, kernel_sizes, sharing, pooling) is Bank
        if is_default and bank_sizes is None:
            design = Bank(pairs, seed, conditions)
        elif len(conditions) or (bank_sizes and not is_default):
            name = "conditions" if len(conditions) else "bank_sizes"
            raise ValueError(f"`{name}` applies to the default network only, not to the paper's design.")
        elif bank_sizes:
            design = WideBank(pairs, seeds, bank_sizes)
        else:
            design = Stack(steps, pairs, seeds, filters, kernel_sizes, sharing, pooling)
        last = keras.layers.Dense(
            int(num_classes or 1),
            kernel_initializer=keras.initializers.GlorotUniform(next(seeds)),
            kernel_regularizer=keras.regularizers.L2(_PENALTY) if isinstance(design, Bank) else None,
            name="logits",
        )
        link = keras.layers.Softmax(name="probabilities") if num_classes else TargetUnits(name="prediction")
        inputs = keras.Input((steps, variables), name="series")
        super().__init__(inputs, link(doubted(last(design.features(inputs)), inputs, doubts)), **kwargs)
        self.design, self.takes_gaps = design, design.takes_gaps
        self._arguments = {
            "input_shape": [steps, variables],
            "num_classes": num_classes and int(num_classes),
            "sharing": sharing,
            "pooling": pooling,
            "seed": None if seed is None else int(seed),
            "doubts": bool(doubts),
        } | design.arguments

    def adapt(self, X: Any, y: Any = None) -> Self:
        """Learn the variables' units and what is familiar from `X`, and a number's units from `y`."""
        self.adapt_familiarity(X)
        self.design.adapt(X)
        if y is not None:
            self.adapt_link(y)
        return self

    def adapt_link(self, y: Any) -> None:
        """Learn the units of a number from `y`. Probabilities have none."""
        if isinstance(link := self.layers[-1], TargetUnits):
            link.adapt(y)

    def weigh_sensors(self, shares: np.ndarray) -> None:
        """Doubt each variable as far as it matters, by the terms' `shares` overall and in each class."""
        if (layer := self.doubt()) is not None:
            matters, minor = doubt.reliance(shares, self.terms, self.conditions)
            limits = familiar.limits(layer.arrays(), minor)
            layer.assign(limits | {"shares": matters})
            self.get_layer("familiarity").assign(limits)

    @property
    def conditions(self) -> list[int]:
        """The positions of the variables that the others are measured against."""
        return list(self.design.arguments.get("conditions", ()))

    def snapshot(self) -> Snapshot | None:
        if not isinstance(self.design, Bank) or (layer := self.doubt()) is None:
            return None
        kernel, bias = self.last_layer().get_weights()
        return self.design.snapshot(kernel, bias, np.asarray(layer.known["shares"]))

    def features_in_numpy(self) -> Callable[[Any], Any] | None:
        return (columns := self.design.in_numpy({})) and columns.features

    @property
    def terms(self) -> list[Columns]:
        """The positions of the variables that each column sees."""
        return self.design.terms

    def get_config(self) -> dict[str, Any]:
        pairs = [list(term) for term in self.terms if len(term) == 2]
        return {"name": self.name, "trainable": self.trainable, **self._arguments, "pairs": pairs}
