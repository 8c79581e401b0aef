"""Choosing the part that owns each node."""
