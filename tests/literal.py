"""The paper's network as it is written: one masked `Conv2D` a width, then `Conv2D` layers of width 1."""

import keras
import numpy as np


class MaskedConv2D(keras.layers.Conv2D):
    """A filter that is zero but for its first and last column."""

    def convolution_op(self, inputs, kernel):
        mask = np.zeros((self.kernel_size[1], 1, 1), "float32")
        mask[[0, -1]] = 1
        return super().convolution_op(inputs, kernel * mask)


def literal_network(input_shape, num_classes, filters, kernel_sizes):
    inputs = keras.Input(input_shape)
    image = keras.layers.Reshape((*input_shape, 1))(inputs)
    bank = [
        MaskedConv2D(filters[0], (kernel_sizes[0], width), activation="relu", name=f"width_{width}")(image)
        for width in range(1, input_shape[1] + 1)
    ]
    x = keras.layers.Concatenate(axis=2)(bank)
    for depth, (count, size) in enumerate(zip(filters[1:], kernel_sizes[1:], strict=True)):
        x = keras.layers.Conv2D(count, (size, 1), activation="relu", name=f"later_{depth}")(x)
    x = keras.layers.Flatten()(keras.layers.Permute((2, 1, 3))(x))
    return keras.Model(inputs, keras.layers.Dense(num_classes, "softmax", name="output")(x))
