from .loop import train as train
from .solver import solve as solve
from .two_phase import fit_two_phase as fit_two_phase
from .two_phase import singles_only as singles_only
