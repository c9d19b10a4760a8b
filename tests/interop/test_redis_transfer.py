"""Uploads and downloads, with the real redis-py and a model of the server."""

import copy
import itertools

import pytest
import redis
import redis.asyncio
from redis.crc import key_slot

import bloomx
from bloomx.interop import RedisFilter, download_redis, to_redis, upload_redis
from bloomx.interop._redis.transfer import temporary_name

from support.redis_model import Model


def holding(keys):
    f = RedisFilter(10, 1e-6)
    f.update(keys)
    return f


OLD, NEW = holding(["old"]), holding(range(100))


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("decode_responses", [False, True])
def test_a_round_trip(redis_server, protocol, decode_responses):
    client = redis_server.client(protocol=protocol, decode_responses=decode_responses)
    upload_redis(client, "seen", NEW)
    assert list(redis_server.filters) == [b"seen"]
    assert redis_server.filters[b"seen"].dump() == to_redis(NEW)
    assert client.bf().exists("seen", 17) and client.bf().add("seen", 17.0)
    assert download_redis(client, b"seen") == holding([*range(100), 17.0])


@pytest.mark.parametrize("key", ["app:seen", "app:{user}:%s", b"app:\xff", "app:é}b"])
def test_others_see_the_old_filter_until_the_new_is_whole(redis_server, key):
    client, views = redis_server.client(), []
    name = key if isinstance(key, bytes) else key.encode()
    upload_redis(client, key, OLD)

    def look(command, *arguments):
        views.append(
            (command, arguments, redis_server.filters[name].dump(), {*redis_server.expiring})
        )

    redis_server.before = look
    upload_redis(client, key, NEW)
    assert views[-2][0] == "RENAME"
    assert all(dump == to_redis(OLD) for _, _, dump, _ in views[:-1])
    _, (draft, *_), _, expiring = [view for view in views if view[0] == "BF.LOADCHUNK"][-1]
    assert draft.startswith(b"app:") and key_slot(draft) == key_slot(name)
    assert (expiring, redis_server.expiring) == ({draft}, set())
    assert redis_server.filters[name].dump() == to_redis(NEW)


def test_a_temporary_name_lies_in_the_slot_of_any_key():
    for length in range(4):
        for key in map(bytes, itertools.product(b"a{}", repeat=length)):
            name = temporary_name(key)
            assert name.startswith(key + b":") and key_slot(name) == key_slot(key)


@pytest.mark.parametrize("lost", [1, 2, 5])
def test_a_failover_at_any_moment_publishes_the_whole_filter_or_nothing(redis_server, lost):
    """Before one command, a replica takes over that lacks the last few writes."""
    client, new, outcomes = redis_server.client(), holding(range(25)), set()
    for moment in itertools.count(1):
        redis_server.before = lambda *command: None
        upload_redis(client, "seen", OLD)
        states, commands = [], []

        def fail_over(command, *arguments, moment=moment, states=states, commands=commands):
            state = copy.deepcopy((redis_server.filters, redis_server.expiring))
            if not commands or commands[-1] not in ("EXISTS", "BF.SCANDUMP"):
                states.append(state)
            commands.append(command)
            if len(commands) == moment:
                redis_server.filters, redis_server.expiring = states[-lost - 1 :][0]

        redis_server.before = fail_over
        try:
            upload_redis(client, "seen", new)
            # A rename that was itself lost leaves the old filter, as with any write.
            allowed = [new, OLD] if moment == len(commands) else [new]
            outcomes.add("published")
        except (bloomx.FormatError, redis.ResponseError) as error:
            allowed = [OLD]
            outcomes.add("caught" if "lost a part" in str(error) else "refused")
        assert redis_server.filters[b"seen"].dump() in map(to_redis, allowed), moment
        assert b"seen" not in redis_server.expiring, moment
        if moment > len(commands):
            break
    assert outcomes >= {"published", "refused"} and ("caught" in outcomes or lost == 5)


def test_a_server_may_cut_its_dumps_into_other_chunks(redis_server):
    client, redis_server.chunk_bytes = redis_server.client(), 100
    upload_redis(client, "seen", NEW)
    assert download_redis(client, "seen") == NEW


def test_a_server_without_the_commands_is_named_as_the_cause(redis_server):
    client = redis_server.client()
    upload_redis(client, "seen", OLD)

    def refuse(command, *arguments):
        if command in ("BF.SCANDUMP", "BF.LOADCHUNK"):
            raise LookupError(f"unknown command '{command}', with args beginning with: ")

    redis_server.before = refuse
    with pytest.raises(redis.ResponseError, match="valkey-bloom lacks them"):
        upload_redis(client, "seen", NEW)
    with pytest.raises(redis.ResponseError, match="valkey-bloom lacks them"):
        download_redis(client, "seen")
    assert redis_server.filters[b"seen"].dump() == to_redis(OLD)


@pytest.mark.parametrize(
    ("failing", "passed"),
    [("BF.LOADCHUNK", 0), ("BF.LOADCHUNK", 3), ("RENAME", 0), ("BF.SCANDUMP", 1), ("RENAME", 1)],
)
def test_a_failed_upload_leaves_the_old_filter_and_nothing_else(redis_server, failing, passed):
    client, left = redis_server.client(), iter(range(passed))
    upload_redis(client, "seen", OLD)

    def fail(command, *arguments):
        if command == failing and next(left, None) is None:
            raise MemoryError("no room")

    redis_server.before = fail
    with pytest.raises(redis.ResponseError, match="no room"):
        upload_redis(client, "seen", NEW)
    assert list(redis_server.filters) == [b"seen"]
    assert redis_server.filters[b"seen"].dump() == to_redis(OLD)


@pytest.mark.parametrize("request_number", range(1, 6))
@pytest.mark.parametrize("change", ["insert", "growth", "rival with the same header"])
def test_a_filter_that_changes_during_the_dump_is_dumped_again(
    redis_server, change, request_number
):
    client, requests = redis_server.client(), []
    upload_redis(client, "seen", NEW)
    keys = {"insert": range(101), "growth": range(400)}.get(change, range(500, 600))

    def meddle(command, *arguments):
        requests.append(command)
        if requests.count("BF.SCANDUMP") == request_number + 1:
            redis_server.filters[b"seen"] = model = Model(10, 1e-6)
            for key in keys:
                model.add(b"%d" % key)

    redis_server.before = meddle
    assert download_redis(client, "seen") == holding(keys)


def test_a_filter_that_keeps_changing_is_an_error(redis_server):
    client, numbers = redis_server.client(), iter(range(1000, 2000))
    upload_redis(client, "seen", NEW)
    redis_server.before = lambda *_: redis_server.filters[b"seen"].add(b"%d" % next(numbers))
    with pytest.raises(bloomx.FormatError, match=r"changed while it was being dumped.*RESTORE"):
        download_redis(client, "seen")


def test_a_half_loaded_filter_on_the_server_is_refused(redis_server):
    client = redis_server.client()
    for cursor, data in to_redis(NEW)[:-1]:
        client.bf().loadchunk("seen", cursor, data)
    with pytest.raises(bloomx.FormatError, match="cannot be those of"):
        download_redis(client, "seen")


def test_bad_arguments(redis_server):
    client = redis_server.client()
    with pytest.raises(KeyError, match="absent"):
        download_redis(client, "absent")
    for wrong in (
        client.pipeline(),
        client.bf(),
        redis.asyncio.Redis(unix_socket_path="none"),
        None,
    ):
        with pytest.raises(TypeError, match="no pipeline or asyncio"):
            upload_redis(wrong, "seen", NEW)
    with pytest.raises(TypeError, match="name"):
        upload_redis(client, NEW, "seen")
    with pytest.raises(TypeError, match="RedisFilter"):
        upload_redis(client, "seen", bloomx.BloomFilter(10))
    assert redis_server.filters == {}
