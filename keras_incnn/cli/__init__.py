"""The `keras-incnn` command."""
