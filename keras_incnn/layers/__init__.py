"""Keras layers. They use `keras.ops` alone, so they run on any backend."""
