"""The arithmetic of the default network, written once for NumPy and for `keras.ops`.

Each function takes the namespace to compute in as `xp`. The Keras layers pass `keras.ops`. Fitting and the
estimators pass `numpy`, which needs no tracing, and no TensorFlow in a worker process.

NaN is only ever moved, selected or compared. LiteRT's kernels clamp each sum and product, which loses it.
"""
