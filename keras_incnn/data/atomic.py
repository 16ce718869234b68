"""Writing a file so that it is never seen half-written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name `path` in the error of a full disk, which names no file or only a draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(f"Cannot write {path}: {os.strerror(error.errno)}.") from error


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block ends without an error.

    The draft has the name of `path`, so a writer that looks at the suffix is content.

    >>> with TemporaryDirectory() as folder, atomic_write(f"{folder}/notes.txt") as draft:
    ...     _ = draft.write_text("whole or absent")
    """
    given, path = path, Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {path.name!r}: the folder {str(path.parent)!r} does not exist."
        )
    # Beside the target, because a rename is atomic only within one file system.
    with writing(given), TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
