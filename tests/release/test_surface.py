"""Every released name, signature, default, command and flag is still there. Additions pass."""

import json
from pathlib import Path

import click
import pytest

from release.surface import breaks, describe, describe_command, describe_name

RECORDS = sorted(Path(__file__).parent.glob("*/surface.json"))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.parent.name)
def test_the_released_surface_holds(record):
    assert list(breaks(json.loads(record.read_text()), describe())) == []


def released(keys, /, rate=0.01, *, seed=0): ...


def is_broken_by(later):
    return bool(list(breaks(describe_name("f", released), describe_name("f", later))))


@pytest.mark.parametrize(
    "later",
    [
        lambda keys, /, rate=0.02, *, seed=0: None,
        lambda keys, /, error_rate=0.01, *, seed=0: None,
        lambda keys, /, rate=0.01: None,
        lambda keys, /, *, rate=0.01, seed=0: None,
        lambda keys, rate=0.01, /, *, seed=0: None,
        lambda keys, /, size=1, rate=0.01, *, seed=0: None,
        lambda keys, /, rate=0.01, *, seed=0, threads: None,
        lambda keys, /, rate, *, seed=0: None,
        5,
    ],
)
def test_a_changed_signature_is_noticed(later):
    assert is_broken_by(later)


@pytest.mark.parametrize(
    "later",
    [
        lambda batch, /, rate=0.01, *, seed=0: None,
        lambda keys, rate=0.01, seed=0: None,
        lambda keys, /, rate=0.01, size=1, *, threads=None, seed=0, **options: None,
    ],
)
def test_a_wider_signature_passes(later):
    assert not is_broken_by(later)


def command(*flags, choices="ab", **settings):
    option = click.Option(flags, type=click.Choice(choices), **{"default": "a"} | settings)
    return describe_command("c", click.Command("c", params=[option]))


def test_a_changed_flag_is_noticed_and_a_new_one_passes():
    before = command("-k", "--kind")
    assert not list(breaks(before, command("-k", "--kind", "--sort", choices="abc")))
    assert list(breaks(before, command("--kind"))) == ["c -k is gone"]
    for change in ({"choices": "a"}, {"default": "b"}, {"required": True}):
        assert list(breaks(before, command("-k", "--kind", **change)))
