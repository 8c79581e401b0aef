"""Recognising and reading the files and objects that users bring."""
