"""Keras layers. They use `keras.ops` alone, so they run on any backend."""

from keras_incnn.layers.column import ColumnConv as ColumnConv
from keras_incnn.layers.pairwise import PairwiseConv as PairwiseConv
