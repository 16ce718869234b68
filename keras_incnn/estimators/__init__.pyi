from .incnn import InCNNClassifier as InCNNClassifier
from .mtex import MTEXClassifier as MTEXClassifier
