"""The `keras-incnn` command."""

from keras_incnn.cli.commands import main as main
