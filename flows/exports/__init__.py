"""Exports: one module per format plans the files, and ``driver`` writes them."""
