"""Names that lie in a key's slot of a Redis cluster, as RENAME requires."""

import binascii
import itertools
import secrets

_SLOTS = 16384


def temporary_name(key: bytes) -> bytes:
    """A new name in the key's slot. It starts like the key, for access rules."""
    suffix = b":bloomx-upload-" + secrets.token_hex(8).encode()
    if _hashed_part(tagged := b"%s:{%s}%s" % (key, key, suffix)) == _hashed_part(key):
        return tagged
    # No tag can stand for a key such as a}b, which is hashed whole. One ending in 16,384 fits.
    slot, start = binascii.crc_hqx(key, 0) % _SLOTS, binascii.crc_hqx(key + suffix, 0)
    endings = (b"-%x" % number for number in itertools.count())
    return key + suffix + next(e for e in endings if binascii.crc_hqx(e, start) % _SLOTS == slot)


def _hashed_part(name: bytes) -> bytes:
    """What stands between the first ``{`` and the next ``}``, or else the whole name."""
    tag, closing, _ = name.partition(b"{")[2].partition(b"}")
    return tag if tag and closing else name
