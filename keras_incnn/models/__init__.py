"""The networks. Importing this registers every custom object with Keras."""

from keras_incnn import layers as layers
from keras_incnn.models.headed import HeadedNetwork as HeadedNetwork
from keras_incnn.models.incnn import InCNN as InCNN
from keras_incnn.models.mtex import MTEXCNN as MTEXCNN
from keras_incnn.models.vae import TimeSeriesVAE as TimeSeriesVAE
