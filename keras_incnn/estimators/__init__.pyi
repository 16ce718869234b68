from .incnn import InCNNClassifier as InCNNClassifier
from .incnn import InCNNRegressor as InCNNRegressor
from .mtex import MTEXClassifier as MTEXClassifier
