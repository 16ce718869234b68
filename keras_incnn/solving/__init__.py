"""Fitting the default network directly, in NumPy. `solver.py` tells the whole story; start there."""
