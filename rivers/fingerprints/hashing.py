"""The one hash function. 128 bits make an accidental collision a non-event."""

import xxhash

Hasher = xxhash.xxh3_128


def hash_of(*parts: object) -> str:
    """For text, numbers and collections of them, whose `repr` says all there is."""
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())
