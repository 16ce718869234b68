from . import data as data
from . import explainers as explainers
from . import layers as layers
from . import models as models
from . import results as results
