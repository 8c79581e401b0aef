"""Checks of a store. They are plain NumPy, and share no kernel with the tasks that build it."""
