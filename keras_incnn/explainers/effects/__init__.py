"""Describing each term's exact score by named traits. NumPy alone."""
