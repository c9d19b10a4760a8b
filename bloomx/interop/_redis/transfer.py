"""Moving a filter to and from a server that others are using, through a redis-py client."""

import binascii
import contextlib
import hashlib
import itertools
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

from bloomx._errors import FormatError
from bloomx.interop._redis.dumps import from_redis, to_redis
from bloomx.interop._redis.filter import RedisFilter

_ATTEMPTS = 3
_SLOTS = 16384  # of a cluster
_ABANDONED_SECONDS = 3600  # after its latest chunk, the server drops an unfinished upload
# In the words of a server, and of a cluster's client, which looks commands up before it sends them.
_UNKNOWN_COMMAND = re.compile(r"unknown command \W?BF\.|^BF\.\w+ command doesn't exist", re.I)


class _Changed(Exception):
    pass


def download_redis(client: Any, key: str | bytes) -> RedisFilter:
    """The Bloom filter that a server has under ``key``. KeyError if there is nothing.

    A dump is no snapshot. If the filter changes meanwhile it is dumped again, and the third such
    change is a :class:`FormatError`.

    >>> bloomx.interop.upload_redis(client, "seen", bloomx.interop.RedisFilter.from_keys(["a"]))
    >>> "a" in bloomx.interop.download_redis(client, "seen")
    True
    """
    if not _exists(client, key):
        raise KeyError(key)
    for _ in range(_ATTEMPTS):
        with contextlib.suppress(_Changed), _needing_dump_commands():
            return from_redis(_steady_dump(client.bf(), key))
    raise FormatError(
        f"the filter {key!r} changed while it was being dumped, {_ATTEMPTS} times in a row: "
        "pause its writers, or copy it to another key with DUMP and RESTORE, and download that"
    )


def _steady_dump(commands: Any, key: str | bytes) -> Iterator[tuple[int, bytes]]:
    """Any insert changes the header. A rival upload may not, but shows in the first bits."""
    first: list[tuple[int, Any]] = []  # requests with their replies
    for asked, reply in _replies(commands, key):
        if len(first) < 2:
            first.append((asked, reply))
        yield reply
    if any(commands.scandump(key, asked) != reply for asked, reply in reversed(first)):
        raise _Changed


def _replies(commands: Any, key: str | bytes) -> Iterator[tuple[int, Any]]:
    """Each cursor that BF.SCANDUMP is given, with the chunk that comes back."""
    cursor = 0
    while (reply := commands.scandump(key, cursor))[0]:
        if reply[0] <= cursor:
            raise FormatError(f"the server's dump of {key!r} does not advance")
        yield cursor, reply
        cursor = reply[0]


def upload_redis(client: Any, key: str | bytes, f: RedisFilter) -> None:
    """Put a filter on a server, in place of whatever ``key`` holds.

    It is loaded under a temporary name, read back and then renamed, so others see the old value or
    the whole new one. If the server lost a part, as in a failover, that is a :class:`FormatError`.

    >>> f = bloomx.interop.RedisFilter.from_keys(["a"])
    >>> bloomx.interop.upload_redis(client, "seen", f)
    >>> client.exists("seen")
    1
    """
    _exists(client, key)
    chunks, commands = to_redis(f), client.bf()
    name = client.get_encoder().encode(key)
    draft, loaded = temporary_name(name), temporary_name(name)
    try:
        with _needing_dump_commands():
            for cursor, data in chunks:
                commands.loadchunk(draft, cursor, data)
                client.expire(draft, _ABANDONED_SECONDS)
        # Replicas apply writes in order. So one that takes over after the check below either has
        # all that was checked, or lacks this name and fails the last rename.
        client.rename(draft, loaded)
        if _digest(reply for _, reply in _replies(commands, loaded)) != _digest(chunks):
            raise FormatError(
                f"the server lost a part of the upload, as when a replica takes over: {key!r} is "
                "unchanged, so upload again"
            )
        client.persist(loaded)  # or the key would inherit the expiry
        client.rename(loaded, key)
        client.persist(key)  # in case a replica took over just before the rename
    except BaseException:
        with contextlib.suppress(Exception):
            client.delete(draft, loaded)
        raise


def temporary_name(key: bytes) -> bytes:
    """A new name in the key's slot, as RENAME requires. It starts like the key, for ACLs."""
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


def _digest(chunks: Iterable[tuple[int, bytes]]) -> bytes:
    """Of the bytes alone, because servers cut a dump into chunks of different sizes."""
    digest = hashlib.sha256()
    for _, data in chunks:
        digest.update(data)
    return digest.digest()


@contextlib.contextmanager
def _needing_dump_commands() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not _UNKNOWN_COMMAND.search(str(error)):
            raise
        raise type(error)(
            "the server has no BF.SCANDUMP and BF.LOADCHUNK, so it takes and gives no RedisFilter. "
            "They come with Redis 8 or RedisBloom; valkey-bloom lacks them and has another format, "
            "so send it the keys with BF.MADD"
        ) from error


def _exists(client: Any, key: object) -> bool:
    """Also refuses a client that would only queue the commands."""
    if not isinstance(key, str | bytes):
        raise TypeError(f"key must be the filter's name as str or bytes, not {type(key).__name__}")
    if not hasattr(client, "bf") or hasattr(client, "execute") or hasattr(client, "__await__"):
        raise TypeError(
            "client must be a redis.Redis or redis.RedisCluster, and no pipeline or asyncio "
            f"client, not {type(client).__module__}.{type(client).__name__}"
        )
    return bool(client.exists(key))
