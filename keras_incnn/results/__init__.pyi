from .contributions import ContributionMaps as ContributionMaps
from .importances import Importances as Importances
from .interactions import Interactions as Interactions
from .lasts import LASTSExplanation as LASTSExplanation
from .maps import ActivationMaps as ActivationMaps
from .measures import Curves as Curves
from .measures import MaskAgreement as MaskAgreement
from .measures import RandomizationCheck as RandomizationCheck
