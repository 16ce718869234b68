"""Keras layers. They use `keras.ops` alone, so they run on any backend."""

from keras_incnn.layers.bank import FilterBank as FilterBank
from keras_incnn.layers.bank_pooling import BankPooling as BankPooling
from keras_incnn.layers.column import ColumnConv as ColumnConv
from keras_incnn.layers.column_bank import ColumnBank as ColumnBank
from keras_incnn.layers.forest import Forest as Forest
from keras_incnn.layers.pairwise import PairwiseConv as PairwiseConv
from keras_incnn.layers.pooling import ColumnPooling as ColumnPooling
from keras_incnn.layers.scaling import Scaling as Scaling
from keras_incnn.layers.sensors import Conditions as Conditions
from keras_incnn.layers.sensors import Doubt as Doubt
from keras_incnn.layers.sensors import Familiarity as Familiarity
from keras_incnn.layers.units import TargetUnits as TargetUnits
