"""What a model predicts: one of several classes, or a number.

A target passes through three forms. `y` is encoded: class positions, or numbers in the user's units.
`scores` are the network's raw `(samples, outputs)`: logits, or standardized numbers. `outputs` are the
scores after the link: probabilities, or numbers in the user's units.
"""

from keras_incnn.targets.base import Target
from keras_incnn.targets.classes import Classes, MeasurementError, recognise
from keras_incnn.targets.numbers import COVERAGE, Numbers

__all__ = ["COVERAGE", "Classes", "MeasurementError", "Numbers", "Target", "recognise"]
