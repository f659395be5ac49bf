"""What a result depends on: hashes of code, values and files."""
