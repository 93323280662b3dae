"""Content hashes: the same content gives the same key in any process and any release."""

import hashlib

import msgspec

KEY_VERSION = b"1"


def digest(*parts: object) -> str:
    """The first 128 bits of SHA-256 over the parts as canonical JSON, in hex."""
    return hashlib.sha256(KEY_VERSION + _canonical.encode(parts)).hexdigest()[:32]


def seed_from(*parts: object) -> int:
    """A seed that depends on the parts alone, small enough for every provider."""
    return int(digest(*parts)[:8], 16) >> 1


def _key_of(value: object) -> object:
    """An object that is not plain data is hashed by its own `key`."""
    try:
        return value.key  # type: ignore[attr-defined]
    except AttributeError:
        raise TypeError(f"{type(value).__name__} cannot be part of a cache key") from None


_canonical = msgspec.json.Encoder(order="sorted", enc_hook=_key_of)
