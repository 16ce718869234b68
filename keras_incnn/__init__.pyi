from . import data as data
from . import explainers as explainers
from . import layers as layers
from . import models as models
from . import results as results
from .models.incnn import InCNN as InCNN
from .models.vae import TimeSeriesVAE as TimeSeriesVAE
from .training.two_phase import fit_two_phase as fit_two_phase
