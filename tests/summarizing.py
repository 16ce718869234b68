"""Estimators on window summaries, which fit in milliseconds."""

from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from keras_incnn.data.traits import summarize

CLASSIFIER = make_pipeline(FunctionTransformer(summarize), SimpleImputer(), GaussianNB())
REGRESSOR = make_pipeline(FunctionTransformer(summarize), RidgeCV())
