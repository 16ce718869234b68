from .loop import train as train
from .two_phase import fit_two_phase as fit_two_phase
from .two_phase import singles_only as singles_only
