"""Pickling for notebooks: code travels by value, and data refers to that code by name."""
