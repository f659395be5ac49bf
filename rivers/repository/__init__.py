"""`CodeRepository`: definitions, checked together and bound to a storage."""
