"""File formats of other frameworks, written as streams and without those frameworks."""
