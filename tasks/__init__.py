"""The functions that workers run, and their pure array kernels."""
