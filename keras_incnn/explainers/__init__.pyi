from .lasts.explainer import LASTS as LASTS
