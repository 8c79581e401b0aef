"""Whole commands, timed beside their peers. See README.md."""
