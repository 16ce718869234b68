from .cam import GradCAM as GradCAM
from .cam import LayerCAM as LayerCAM
from .contributions import Contributions as Contributions
from .lasts.explainer import LASTS as LASTS
