"""What a notebook has defined, how it is set up, and a method for each magic."""
