"""Writes the live pipeline as a module: which statements it needs, in what order, and a check."""
