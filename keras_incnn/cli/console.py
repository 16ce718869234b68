"""What the commands print: results on standard output, all else on standard error."""

import json
import os
import sys
from typing import Any

import click

from keras_incnn.results.base import printable


class Console:
    """Prints a result as text or, for scripts, as one JSON object."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def say(self, *lines: str, err: bool = False) -> None:
        """Part of the result in words. Beside JSON it goes to standard error."""
        for line in lines:
            click.echo(printable(line), err=err or self.as_json)

    def remark(self, *lines: str) -> None:
        self.say(*lines, err=True)

    def finish(self, result: Any) -> None:
        if self.as_json:
            click.echo(json.dumps(result, default=plain, allow_nan=False))


def indented(lines: list[str]) -> list[str]:
    """The first line as a heading over the others."""
    return [lines[0], *(f"  {line}" for line in lines[1:])]


def start_tensorflow() -> None:
    """Import TensorFlow in silence. Its libraries write to descriptor 2 before they read any setting."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        import tensorflow as tf

        # Looking for devices prints too, on a machine that has GPU libraries and no GPU.
        tf.config.list_logical_devices()
        tf.get_logger().setLevel("ERROR")
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def plain(value: Any) -> Any:
    """What JSON takes in place of a value that it does not know."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
