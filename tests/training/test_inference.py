import keras
import numpy as np
import tensorflow as tf

from keras_incnn.training.inference import BatchRunner


def test_one_trace_serves_every_batch_size():
    traces = []
    runner = BatchRunner(lambda x: traces.append(1) or 2 * x, (2, 1))
    for samples in (1, 7, 3, 5000, 0):
        X = np.arange(2 * samples).reshape(samples, 2, 1)
        np.testing.assert_array_equal(runner(X), 2 * X)
    assert len(traces) == 1


def test_batches_shrink_with_the_largest_tensor_and_extras_stay_with_their_samples():
    def wide(x, offsets):
        spread = tf.tile(x, (1, 1, 1 << 19))
        return {"mean": tf.reduce_max(spread, axis=(1, 2)) + offsets, "pair": (x, offsets)}

    X, offsets = np.arange(10).reshape(10, 1, 1), np.arange(10, dtype="float32") * 100
    runner = BatchRunner(wide, (1, 1))
    assert max(len(batch["mean"]) for batch in runner.batches(X, offsets)) <= 4
    whole = runner(X, offsets)
    np.testing.assert_array_equal(whole["mean"], np.arange(10) * 101)
    np.testing.assert_array_equal(whole["pair"][0], X)


def test_a_passing_job_traces_only_when_it_is_large_and_keeps_its_batches_small():
    def double(x):
        calls.append(len(x) if tf.executing_eagerly() else "traced")
        return 2 * x

    wide = keras.Sequential([keras.Input((1, 1)), keras.layers.UpSampling1D(1 << 18)])
    runner, calls = BatchRunner(double, (1, 1), wide), []
    for samples in (10, 1000, 3):
        X = np.arange(samples).reshape(samples, 1, 1)
        np.testing.assert_array_equal(runner(X), 2 * X)
    assert calls == [8, 2, "traced"]
