"""A package, because tf-keras-vis installs one named `tests` that would otherwise hide this folder."""
