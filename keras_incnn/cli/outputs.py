"""Where the commands may write. All of it is checked before any work starts."""

import os
from itertools import count
from pathlib import Path

TABLES = ("", ".csv", ".txt")
"""The endings of a CSV file that a command writes."""


def check_output(path: Path | None, force: bool, *suffixes: str) -> None:
    """Refuse a file that cannot be written, or that exists and was not asked to be replaced."""
    if path is None:
        return
    if suffixes and path.suffix not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file, so it cannot be replaced.")
    if path.exists() and not force:
        raise FileExistsError(f"{path} exists. Choose another name, or replace it with --force.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only.")


def check_apart(path: Path | None, *inputs: Path | str | None) -> None:
    """Refuse to replace a file that is being read, under whatever name. Tables in a folder of data are."""
    if path is None or not path.exists():
        return
    for source in (Path(each) for each in inputs if each and Path(each).exists()):
        files = source.rglob("*") if source.is_dir() and path.suffix.lower() in TABLES else [source]
        if any(file.exists() and file.samefile(path) for file in files):
            raise ValueError(
                f"{path} is read by this command, so it cannot be replaced. Choose another name."
            )


def unused_page(stem: str) -> Path:
    """`stem.html` in the current folder or, if that exists, `stem-2.html` and so on."""
    paths = (Path(f"{stem}.html" if n == 1 else f"{stem}-{n}.html") for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))
