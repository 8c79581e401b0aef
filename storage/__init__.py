"""Schema, errors, readers and stored formats."""
