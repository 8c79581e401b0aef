"""Tasks that parse input into scratch and make its IDs dense."""
