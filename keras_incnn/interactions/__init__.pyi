from .search import find_interactions as find_interactions
