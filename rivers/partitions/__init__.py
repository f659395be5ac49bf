"""Keys, the definitions that list them, and how keys map from one asset to another."""
