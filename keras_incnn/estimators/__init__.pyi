from .mtex import MTEXClassifier as MTEXClassifier
