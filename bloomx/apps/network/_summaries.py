"""The messages between web caches: a whole summary, or the changes since the last one.

A summary is a BloomFilter's ``to_bytes()``. Changes give the new value of each byte that differs,
so a repeated message is harmless, and the summary's own checksums show when one was missed.
"""

import numpy as np

import bloomx

_WHOLE, _CHANGES = b"W", b"C"
_CHANGE = np.dtype([("offset", "<u4"), ("value", "u1")])


def whole_message(summary: bytes) -> bytes:
    return _WHOLE + summary


def shortest_message(old: bytes | None, new: bytes) -> bytes:
    if old is None or len(new) > 2**32:
        return whole_message(new)
    values = np.frombuffer(new, np.uint8)
    offsets = np.flatnonzero(values != np.frombuffer(old, np.uint8))
    if len(offsets) * _CHANGE.itemsize >= len(new):
        return whole_message(new)
    changes = np.empty(len(offsets), _CHANGE)
    changes["offset"], changes["value"] = offsets, values[offsets]
    return _CHANGES + changes.tobytes()


def apply_message(held: bloomx.BloomFilter | None, message: bytes) -> bloomx.BloomFilter | None:
    """The summary after a message, or None if it has changes to another summary than ``held``."""
    if not isinstance(message, bytes):
        raise TypeError(f"a message must be bytes, not {type(message).__name__}")
    tag, body = message[:1], message[1:]
    if tag == _WHOLE:
        return _parse(body)
    if tag != _CHANGES or len(body) % _CHANGE.itemsize:
        raise bloomx.FormatError("not a cache's message, or one that was cut short")
    if held is None:
        return None
    changes = np.frombuffer(body, _CHANGE)
    patched = np.frombuffer(held.to_bytes(), np.uint8).copy()
    if (changes["offset"] >= len(patched)).any():
        return None
    patched[changes["offset"]] = changes["value"]
    try:
        return _parse(patched.tobytes())
    except bloomx.FormatError:
        return None


def _parse(data: bytes) -> bloomx.BloomFilter:
    summary = bloomx.from_bytes(data)
    if not isinstance(summary, bloomx.BloomFilter):
        raise bloomx.FormatError(f"a summary is a BloomFilter, not a {type(summary).__name__}")
    return summary
