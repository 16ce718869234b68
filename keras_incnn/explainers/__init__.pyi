from .cam import GradCAM as GradCAM
from .cam import LayerCAM as LayerCAM
from .contributions import Contributions as Contributions
from .lasts.explainer import LASTS as LASTS
from .measures import deletion_curve as deletion_curve
from .measures import insertion_curve as insertion_curve
from .measures import mask_agreement as mask_agreement
from .measures import randomization_check as randomization_check
