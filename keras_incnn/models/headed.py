"""A network whose last layer is replaced by another head."""

from typing import Any, Self

import keras

from keras_incnn.models.network import Functional


@keras.saving.register_keras_serializable(package="keras_incnn")
class HeadedNetwork(Functional):
    """Raw input to the probabilities that `head` gives for the features of `network`.

    It keeps the whole network, so that a saved file can give it back.
    """

    def __init__(self, network: keras.Model, head: keras.Layer, **kwargs: Any) -> None:
        inputs = network.inputs[0]
        outputs = head(network.get_layer("features").output)
        if (doubt := network.doubt()) is not None:
            outputs = doubt(outputs, inputs, probabilities=True)
        super().__init__(inputs, outputs, **kwargs)
        self.network = network
        self.head = head

    def get_config(self) -> dict[str, Any]:
        parts = {"network": self.network, "head": self.head}
        configs = {name: keras.saving.serialize_keras_object(part) for name, part in parts.items()}
        # A stored model may name no loss or optimizer, and a user may have compiled the network.
        configs["network"]["compile_config"] = {}
        return {"name": self.name} | configs

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        network, head = (keras.saving.deserialize_keras_object(config[k]) for k in ("network", "head"))
        return cls(network, head, name=config["name"])
