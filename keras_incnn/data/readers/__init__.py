"""Readers for users' own files. `sources.read` chooses among them."""
