"""The one file format: an ordinary `.keras` archive, plus a folder `keras_incnn/` that Keras ignores.

That folder holds `manifest.json` with the format's version, and the arrays (`.npy`) and further
models (`.keras`) that the manifest names. Nothing is pickled, and reading runs no code from the file.
Keras is imported where a model is handled, so that `read_fitted` answers at once.
"""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_incnn.data.atomic import atomic_write

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 2

_FOLDER = "keras_incnn/"
_MANIFEST = _FOLDER + "manifest.json"

FilePath = str | os.PathLike[str]


class ModelFileError(ValueError):
    """The file is not a whole model file that this release can read."""


@dataclass(frozen=True)
class Saved:
    """What a file holds. `model` is the one that `keras.saving.load_model` opens.

    `state` nests dictionaries, lists and tuples of plain values, arrays and further Keras models.
    """

    kind: str
    model: keras.Model
    state: dict[str, Any]


def write(path: FilePath, saved: Saved) -> None:
    """Write `saved` to `path`. A failure leaves what was there before."""
    if Path(path).suffix != ".keras":
        raise ValueError(f"The file's name must end in .keras. Received: {os.fspath(path)!r}")
    content = dumps(saved)
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def read(path: FilePath) -> Saved:
    """What `write` wrote to `path`."""
    name = repr(os.fspath(path))
    if Path(path).is_dir():
        raise ModelFileError(
            f"{name} is a folder. Pass a .keras file; an export opens with TensorFlow alone."
        )
    with Path(path).open("rb") as file:
        return _load(file, name)


def read_fitted(path: FilePath) -> dict[str, Any] | None:
    """An estimator's fitted attributes, without its models. None if the file holds no estimator."""
    name = repr(os.fspath(path))
    with Path(path).open("rb") as file, _opened(file, name) as archive:
        state = dict(_manifest(archive, name)["state"]["dict"])
        return _decode(state.get("fitted"), archive, name)


def is_litert(export: FilePath) -> bool:
    """Whether an export of this name is a LiteRT file, and no SavedModel folder."""
    return Path(export).suffix.lower() == ".tflite"


def litert_names(export: Path) -> Path:
    """The file beside a LiteRT export that names its variables and classes."""
    return export.with_name(f"{export.name}.json")


def dumps(saved: Saved) -> bytes:
    """The bytes of the file."""
    members: dict[str, bytes] = {}
    manifest = {"format": FORMAT_VERSION, "kind": saved.kind, "state": _encode(saved.state, members)}
    buffer = io.BytesIO(_model_bytes(saved.model))
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for name, content in members.items():
            archive.writestr(_FOLDER + name, content)
    return buffer.getvalue()


def loads(content: bytes) -> Saved:
    """The reverse of `dumps`."""
    return _load(io.BytesIO(content), "The stored model")


def _load(file: io.BufferedIOBase, name: str) -> Saved:
    with _opened(file, name) as archive:
        manifest = _manifest(archive, name)
        file.seek(0)
        model = _model_from(file.read(), name)
        return Saved(manifest["kind"], model, _decode(manifest["state"], archive, name))


@contextmanager
def _opened(file: io.BufferedIOBase, name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except ModelFileError:
        raise
    except zipfile.BadZipFile as error:
        raise ModelFileError(f"{name} is cut short, damaged, or not a model file: {error}.") from error
    except Exception as error:  # zipfile, h5py and Keras each have several kinds for a bad file.
        raise ModelFileError(f"{name} cannot be read, and may be damaged: {str(error)[:200]}") from error


def _manifest(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        plain = "config.json" in archive.namelist()
        hint = " Open a plain Keras model with keras.saving.load_model." if plain else ""
        raise ModelFileError(f"{name} was not saved by keras-incnn.{hint}")
    _check_size(archive, name)
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} is in format {manifest['format']}, and this release reads up to format "
            f"{FORMAT_VERSION}. Install a newer keras-incnn."
        )
    # Keras reads the weights in a way that forgives a wrong checksum.
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged!r} fails its checksum")
    return manifest


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    members = archive.infolist()
    if sum(member.file_size for member in members) > 100 * sum(member.compress_size for member in members):
        raise ModelFileError(f"{name} unpacks to over 100 times its size, as no model file does.")


def _model_bytes(model: keras.Model) -> bytes:
    import keras

    if foreign := _foreign_in_model(keras.saving.serialize_keras_object(model)):
        raise ValueError(f"The model cannot be stored safely, because it holds {sorted(foreign)}.")
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()


def _model_from(content: bytes, name: str) -> keras.Model:
    import keras

    from keras_incnn.models.precision import float32_layers  # The import also registers our layers.

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_size(archive, name)
        if foreign := _foreign_in_model(json.loads(archive.read("config.json"))):
            raise ModelFileError(
                f"{name} is refused: it holds {sorted(foreign)}, which may run code or need a newer release."
            )
    # Keras opens paths only. A private copy also keeps the checked bytes from changing under it.
    with TemporaryDirectory() as folder, float32_layers():
        (path := Path(folder, "model.keras")).write_bytes(content)
        return keras.saving.load_model(path, compile=False, safe_mode=True)


def _foreign_in_model(config: dict[str, Any]) -> set[str]:
    # `compile=False` drops the outermost model's loss and optimizer only: Keras rebuilds those of any other.
    return _foreign_classes(config | {"compile_config": None})


def _foreign_classes(config: Any) -> set[str]:
    """The classes and functions in a Keras config that are not this package's.

    Keras's safe mode is not enough: a process can switch it off, and it allows layers that read files.
    """
    import keras

    if isinstance(config, list | tuple):
        return set().union(*map(_foreign_classes, config))
    if not isinstance(config, dict):
        return set()
    found = _foreign_classes(list(config.values()))
    name, registered = config.get("class_name"), config.get("registered_name")
    ours = registered == f"keras_incnn>{name}" and keras.saving.get_registered_object(registered)
    # Keras finds a class by its registered name first, whatever the class name says.
    plain = registered is None and name in (None, "__tuple__", "DTypePolicy")
    return found if ours or plain else found | {str(registered or name)}


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    """`value` as JSON, in which every object is one `{type: content}`. Large parts go to `members`."""
    import keras

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range | set):
        return [_encode(item, members) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), members)}
    if isinstance(value, Mapping):
        return {"dict": [_encode([key, item], members) for key, item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), members)}
    if isinstance(value, np.ndarray):
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        members[name := f"{len(members)}.npy"] = buffer.getvalue()
        return {"array": name}
    if isinstance(value, keras.Model):
        members[name := f"{len(members)}.keras"] = _model_bytes(value)
        return {"model": name}
    raise ValueError(f"{value!r} cannot be stored without pickle. Use text or numbers in its place.")


def _decode(value: Any, archive: zipfile.ZipFile, name: str) -> Any:
    match value:
        case list():
            return [_decode(item, archive, name) for item in value]
        case {"tuple": items}:
            return tuple(_decode(items, archive, name))
        case {"dict": items}:
            return dict(_decode(items, archive, name))
        case {"objects": items}:
            return np.array(_decode(items, archive, name), dtype=object)
        case {"array": member}:
            return np.load(io.BytesIO(archive.read(_FOLDER + member)), allow_pickle=False)
        case {"model": member}:
            return _model_from(archive.read(_FOLDER + member), name)
    return value
