"""Puts views on the screen. Python holds the state, and the JavaScript only draws it."""
