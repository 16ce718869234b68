"""Pretrained models, one folder each. `keras_incnn.zoo` finds and loads them."""
