"""The networks. Importing this registers every custom object with Keras."""

from keras_incnn import layers as layers
