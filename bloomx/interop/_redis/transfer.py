"""Moving a filter to and from a server that others are using, through a redis-py client."""

import contextlib
import secrets
from collections.abc import Iterator
from typing import Any

from bloomx._errors import FormatError
from bloomx.interop._redis.dumps import from_redis, to_redis
from bloomx.interop._redis.filter import RedisFilter

_ATTEMPTS = 3
_ABANDONED_SECONDS = 3600  # after its latest chunk, the server drops an unfinished upload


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
        with contextlib.suppress(_Changed):
            return from_redis(_steady_dump(client.bf(), key))
    raise FormatError(
        f"the filter {key!r} changed while it was being dumped, {_ATTEMPTS} times in a row: "
        "pause its writers, or COPY it to another key and download that"
    )


def _steady_dump(commands: Any, key: str | bytes) -> Iterator[tuple[int, bytes]]:
    """Any insert changes the header. A rival upload may not, but shows in the first bits."""
    first: list[tuple[int, Any]] = []  # requests with their replies
    cursor = 0
    while True:
        reply = commands.scandump(key, cursor)
        if len(first) < 2:
            first.append((cursor, reply))
        if not reply[0]:
            break
        if reply[0] <= cursor:
            raise FormatError(f"the server's dump of {key!r} does not advance")
        cursor = reply[0]
        yield reply
    if any(commands.scandump(key, asked) != reply for asked, reply in reversed(first)):
        raise _Changed


def upload_redis(client: Any, key: str | bytes, f: RedisFilter) -> None:
    """Put a filter on a server, in place of whatever ``key`` holds.

    It is loaded under a temporary name and then renamed, so others see the old value or the whole
    new one.

    >>> f = bloomx.interop.RedisFilter.from_keys(["a"])
    >>> bloomx.interop.upload_redis(client, "seen", f)
    >>> client.exists("seen")
    1
    """
    _exists(client, key)
    chunks, commands = to_redis(f), client.bf()
    draft = _draft_name(key)
    try:
        for cursor, data in chunks:
            commands.loadchunk(draft, cursor, data)
            client.expire(draft, _ABANDONED_SECONDS)
        client.persist(draft)  # or the key would inherit the expiry
        client.rename(draft, key)
    except BaseException:
        with contextlib.suppress(Exception):
            client.delete(draft)
        raise


def _draft_name(key: str | bytes) -> str | bytes:
    """It starts like the key, for access rules. The braces give it the key's slot in a cluster."""
    pattern = f"%s:{{%s}}:bloomx-upload-{secrets.token_hex(8)}"
    return pattern % (key, key) if isinstance(key, str) else pattern.encode() % (key, key)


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
