import keras
import numpy as np
import pytest

from keras_incnn import fit_two_phase
from keras_incnn.data.atomic import atomic_write
from keras_incnn.layers import PairwiseConv
from keras_incnn.training import train
from tests.training.tasks import SHAPE, dense, flat, task

X, y = task()


def run(path, interrupt_at=None, seed=0):
    """Both phases, with everything that has a state: dropout, batch norm, Adam and two callbacks."""

    def interrupt(epoch, logs):
        if epoch == interrupt_at:
            raise KeyboardInterrupt

    layers = [
        PairwiseConv(2, 3, seed=seed),
        keras.layers.Flatten(),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.3, seed=seed),
        keras.layers.Dense(3, kernel_initializer=keras.initializers.GlorotUniform(seed)),
    ]
    model = keras.Sequential([keras.Input(SHAPE), *layers])
    callbacks = [
        keras.callbacks.EarlyStopping("loss", 0.3, patience=4, restore_best_weights=True),
        keras.callbacks.ReduceLROnPlateau("loss", 0.5, patience=2, min_delta=0.3),
        keras.callbacks.LambdaCallback(on_epoch_end=interrupt),
    ]
    history = fit_two_phase(model, X, y, 3, 30, callbacks=callbacks, checkpoint=path)
    return flat(model), history.history


def test_a_run_interrupted_again_and_again_ends_as_if_it_never_was(tmp_path):
    weights, history = run(None)
    assert 6 < len(history["loss"]) < 33 and len(set(history["learning_rate"])) > 1

    # Within the first phase, at the change, and within the second. Only the first start's weights count.
    for seed, epoch in enumerate([2, 3, 6]):
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "run", epoch, seed)
    for _ in range(2):
        resumed_weights, resumed_history = run(tmp_path / "run", seed=9)
        np.testing.assert_array_equal(resumed_weights, weights)
        assert resumed_history == history
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_ctrl_c_while_saving_leaves_the_last_checkpoint_and_a_run_can_be_extended(tmp_path, monkeypatch):
    path, model, whole = tmp_path / "run.npz", dense(), dense()
    train(model, X, y, epochs=1, checkpoint=path)
    saved = path.read_bytes()

    def half_written(file, **arrays):
        file.write(b"PK")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "savez", half_written)
        train(model, X, y, epochs=3, checkpoint=path)

    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == saved
    train(model, X, y, epochs=3, checkpoint=path)
    train(whole, X, y, epochs=3)
    np.testing.assert_array_equal(flat(model), flat(whole))


def test_the_file_of_another_run_is_refused_and_kept(tmp_path):
    path = tmp_path / "run"
    train(dense(), X, y, epochs=1, checkpoint=path)
    saved = path.read_bytes()
    relabelled = np.where(np.arange(len(y)) == 2, (y + 1) % 3, y)
    for model, labels, options, cause in [
        (dense(), relabelled, {}, "data"),
        (dense(), y, {"learning_rate": 0.5}, "learning_rate"),
        (dense(use_bias=False), y, {}, "model"),
    ]:
        with pytest.raises(ValueError, match=f"differs in {cause}"):
            train(model, X, labels, epochs=2, checkpoint=path, **options)
    assert path.read_bytes() == saved

    path.write_text("my notes")
    with pytest.raises(ValueError, match="not a training checkpoint"):
        train(dense(), X, y, epochs=1, checkpoint=path)
    assert path.read_text() == "my notes"
    with pytest.raises(FileNotFoundError, match="checkpoint's folder"):
        train(dense(), X, y, epochs=1, checkpoint=tmp_path / "no" / "run")


def test_an_atomic_write_keeps_a_private_file_private_and_follows_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match="does not exist"), atomic_write(tmp_path / "no" / "file"):
        pass
