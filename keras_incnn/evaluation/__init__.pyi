from .crossvalidation import evaluate as evaluate
from .testing import score as score
