"""The rows that msgspec reads, against Python's parser."""

import json
import random

import numpy as np
import pytest

from bloomx._tables import Layout, json_plain
from bloomx._tables.json_lines import parse_record
from bloomx._tables.json_paths import JsonField
from bloomx._tables.text import read_text

from support.command import run
from support.untidy_json import FIELDS, untidy_lines


def read(lines, layout):
    found = []
    try:
        for block in read_text("f", iter([b"\n".join([b"", *lines, b""])]), layout):
            cells = [(one.spans.values(), one._present.tolist()) for one in block.cells]
            found.append((cells, list(block.bad_rows().items())))
    except ValueError as error:
        found.append(str(error))
    return found


def test_cells_and_messages_are_those_of_pythons_parser(monkeypatch):
    rng, cases = random.Random(0), []
    for _ in range(1500):
        layout = Layout(
            fields=tuple(rng.choices(FIELDS, k=rng.choice([1, 1, 2, 3]))),
            is_text=rng.random() < 0.4,
            bad_rows=rng.choice(["stop", "keep", "keep"]),
        )
        lines = untidy_lines(rng, rng.choice([1, 8, 40]))
        cases.append((lines, layout, read(lines, layout)))
    monkeypatch.setattr(json_plain, "_decoder", lambda *_: None)
    for lines, layout, found in cases:
        assert found == read(lines, layout)


@pytest.mark.parametrize(
    ("field", "is_text", "line", "cell"),
    [
        ("a", False, b'{"a": -0}', b"-0"),
        ("a", False, b'{"a": 1.50E+999 }', b"1.50E+999"),
        ("a", False, b'{"a": 123456789012345678901234567890}', b"123456789012345678901234567890"),
        ("a", False, b'{"a": 1, "\\u0061": false}', b"false"),
        ("a", False, b'{"a": "\xff"}', b"\xff"),
        ("a", False, b'{"a": "\\ud83d\\ude00\\n"}', "\U0001f600\n".encode()),
        ("a", False, b'{"a": ""}', b""),
        ("a.b", False, b'{"a": null}', None),
        ("a.b", False, b'{"a": {"b": 1}, "a.b": 2}', b"2"),
        ("a[-1].b", False, b'{"a": [{}, {"b": "x"}]}', b"x"),
        ("a[2]", False, b'{"a": [1, 2]}', None),
        ("a[].b", True, b'{"a": [{"b": ""}, null, {"b": null}, {"b": "y"}]}', b"\ny"),
    ],
)
def test_these_rows_are_plain(field, is_text, line, cell):
    starts, ends = np.array([[0], [len(line)]], np.uint32)
    [cells], others = json_plain.read_plain(line, starts, ends, [JsonField(field, set())], is_text)
    assert not others
    assert cells.spans.values() == [cell or b""] and cells._present.tolist() == [cell is not None]


def test_an_object_must_have_a_line_to_itself():
    for text in b'{"a": 1} {"a": 2}\n', b'{"a":\n1}\n', b'{"a": 1, "b":\n{}} {"a": 3}\n':
        error = run("dedup", "--field", "a", stdin=b'{"a": 0}\n' + text).error
        assert "line 2: not JSON Lines" in error
    joined_by_comment = b'{"a": 1, "b": [{}\n,\n{}]} {"a": 2}\n'
    assert "line 1" in run("dedup", "--field", "a", "--comment", ",", stdin=joined_by_comment).error


def test_a_member_that_only_plain_rows_have_is_no_typo():
    rows = b'{"a": [{"c": 1}]}\n{"a": [{"b": 1}]}\n'
    assert run("dedup", "-q", "--field", "a[0].b", stdin=rows) == (0, rows, "")


def test_whole_records_are_those_of_pythons_parser():
    rng = random.Random(1)
    floats = (b"%de%d" % (rng.getrandbits(70), rng.randrange(-350, 300)) for _ in range(3000))
    for line in [*untidy_lines(rng, 5000), *(b'{"a": %s}' % one for one in floats)]:
        try:
            text = line.removeprefix(b"\xef\xbb\xbf").strip().decode()
            expected = json.loads(text, strict=False)
        except ValueError:
            with pytest.raises(ValueError):
                parse_record(line)
        else:
            assert repr(parse_record(line)) == repr(expected)


@pytest.mark.parametrize("field", ["text", "TEXT"])
@pytest.mark.parametrize("other", ["1", "NaN"])
def test_a_huge_integer_beside_a_text_is_passed_over_by_either_parser(field, other):
    line = f'{{"text": "a b c", "n": {"9" * 5000}, "x": {other}}}\n'.encode()
    assert run("dedup", "-q", "--near", "0.8", "--field", field, stdin=2 * line).out == line
