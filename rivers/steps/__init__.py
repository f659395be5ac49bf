"""Runs one step, wherever that is, and says how it went as data."""
