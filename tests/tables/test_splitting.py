"""The compiled splitters against plain Python, with the input cut into pieces at random."""

import csv
import io
import random
import re

import numpy as np
import pytest

from bloomx._engine.evaluator import hash_keys
from bloomx._keys.converted import convert
from bloomx._keys.part_types import INTEGER
from bloomx._keys.spans import Spans
from bloomx._tables.layout import Layout
from bloomx._tables.splitting import RowError, RowSplitter, select_rows, split_lines
from bloomx._tables.text import read_text

from support.effort import EFFORT

pytestmark = pytest.mark.filterwarnings("ignore::bloomx.BloomxWarning")  # random files are doubtful

BOM = b"\xef\xbb\xbf"


def in_pieces(data, rng):
    cuts = sorted(rng.choices(range(len(data) + 1), k=rng.choice([0, 2, 30])))
    return (data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True))


def assert_reads_as(blocks, expected, rng):
    """``expected`` has the line number, the key and the bytes of each row."""
    for block in blocks:
        rows, expected = expected[: len(block)], expected[len(block) :]
        mask = np.array([rng.random() < 0.6 for _ in rows], bool)
        assert block.line_numbers().tolist() == [line for line, _, _ in rows]
        assert hash_keys(block.keys).tolist() == hash_keys([key for _, key, _ in rows]).tolist()
        assert block.select(mask) == b"".join(rows[i][2] for i in np.flatnonzero(mask))
    assert expected == []


def spans_of(texts):
    ends = np.cumsum([len(text) for text in texts], dtype=np.uint32)
    return Spans(b"".join(texts), np.insert(ends[:-1], 0, 0), ends)


def test_lines_agree_with_plain_python():
    rng = random.Random(1)
    bits = [b"\n", b"\n", b"\r\n", b"\r", b"a", b"b", b" ", b"\0", b"\xff", BOM, b"x" * 130]
    for _ in range(1500 * EFFORT):
        data = b"first\n" + b"".join(rng.choices(bits, k=rng.randrange(60)))
        expected = [
            (number, key, line + b"\n")
            for number, line in enumerate(data.split(b"\n"), 1)
            if (key := line.rstrip(b"\r").removeprefix(BOM))
        ]
        assert_reads_as(read_text("f", in_pieces(data, rng), Layout()), expected, rng)


def test_many_short_lines_agree_with_plain_python():
    rng = random.Random(8)
    for _ in range(200 * EFFORT):
        longest = rng.choice([1, 2, 20, 70, 250])
        keys = [b"x" * rng.randrange(longest + 1) for _ in range(rng.randrange(400))]
        expected = [(number, key, key + b"\n") for number, key in enumerate(keys, 1) if key]
        assert_reads_as(read_text("f", in_pieces(b"\n".join(keys), rng), Layout()), expected, rng)


def test_rows_agree_with_what_the_csv_module_wrote():
    rng = random.Random(2)
    bits = ["a", "é", " ", '"', ",", ";", "\t", "\n", "\r\n", "\r"]
    for _ in range(600 * EFFORT):
        delimiter, line_end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        columns = rng.choices("xyz", k=rng.randint(1, 3))
        rows = [
            ["".join(rng.choices(bits, k=rng.randrange(4))) for _ in "xyz"]
            for _ in range(rng.randrange(12))
        ]
        data, expected = b"", []
        for cells in [list("xyz"), *rows]:
            text = io.StringIO(newline="")
            csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(cells)
            raw = (text.getvalue()[:-2] + line_end).encode()
            if data and any(cells):
                key = tuple(cells["xyz".index(column)] or None for column in columns)
                expected.append((len(data.splitlines()) + 1, key, raw))
            data += raw
        blocks = read_text("f", in_pieces(data, rng), Layout(tuple(columns), quotes=True))
        assert_reads_as(blocks, expected, rng)


def test_any_bytes_are_split_as_the_csv_module_does_or_refused():
    rng = random.Random(3)
    accepted = 0
    for _ in range(3000 * EFFORT):
        data = bytes(rng.choices(b'aa",,\n\r', k=rng.randrange(12))) + b"\n"
        try:
            read = list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True))
        except csv.Error:
            read = None
        try:
            table, used, _, cells = RowSplitter(
                ord(","), [0] + [-1] * 20, 1, quotes=True, trim=False
            ).split(data, True)
        except RowError:
            used = None
        assert (used == len(data)) == (read is not None), data
        if read is not None:
            accepted += 1
            firsts = Spans(cells, table[:, 3], table[:, 4]).texts()
            assert firsts == [row[0] for row in read if any(row)], data
    assert 1000 < accepted / EFFORT < 2900


def test_any_file_under_any_layout_gives_its_own_rows_or_a_message():
    rng = random.Random(5)
    bits = [b"x", b"y", b"1", b" ", b'"', b",", b",", b";", b"\t", b"\n", b"\n", b"\r", b"\0", BOM]
    accepted = 0
    for _ in range(1000 * EFFORT):
        data = rng.choice([b"", b"x,y\n", b"x, y\r", b"y\tx\r\n", b"x\n"])
        data += b"".join(rng.choices([*bits, b"\xff", b"\n1,x\n"], k=rng.randrange(14)))
        no_header = rng.random() < 0.3
        layout = Layout(
            columns=tuple(rng.choices("12" if no_header else "xy", k=rng.randint(1, 2))),
            types=rng.choice([(), (), ("int",)]),
            trim=rng.choice([None, False, True]),
            delimiter=rng.choice([None, None, ",", " ", "\0"]),
            no_header=no_header,
            quotes=rng.choice([None, None, True, False]),
            bad_rows=rng.choice(["stop", "keep"]),
        )
        try:
            for block in read_text("f", in_pieces(data, rng), layout):
                assert len(hash_keys(block.keys)) == len(block.texts()) == len(block)
                for mask in np.eye(len(block), dtype=bool):
                    assert block.select(mask) in data + b"\n", (data, layout)
                    accepted += 1
        except ValueError as error:  # one of the reader's own, and no slip of NumPy's or a span's
            assert type(error) is ValueError and re.match("f[ ,]|with --no-header", str(error))
    assert accepted > 100 * EFFORT


def test_integers_are_the_keys_of_python_ints():
    rng = random.Random(4)
    edges = [2**bits + step for bits in (0, 63, 64, 127, 128, 192) for step in (-1, 0, 1)]
    sizes = edges + [10**77 - 1] + [rng.randrange(10 ** rng.randint(1, 77)) for _ in range(3000)]
    numbers = sizes + [-size for size in sizes]
    texts = [rng.choice(["{}", " {:+}\t", "{:020}", "{}.0"]).format(n).encode() for n in numbers]
    column = convert(spans_of([*texts, b"", b"  "]), INTEGER, only_digits=True)
    assert column.failed is None
    assert hash_keys(column).tolist() == hash_keys([*numbers, None, None]).tolist()


@pytest.mark.parametrize(
    "text", ["x", "-", "1.5", "1.", ".0", "1.000", "1,000", "1e3", "1 2", "--1", "٣", "9" * 78]
)
def test_other_text_is_no_integer(text):
    column = convert(spans_of([b"1", text.encode(), b"3"]), INTEGER, only_digits=True)
    assert column.failed.tolist() == [False, True, False]


def test_old_mac_line_ends_split_lines_but_may_not_change():
    blocks = read_text("f", iter([b"a\rb\r\rc"]), Layout())
    assert [text for block in blocks for text in block.texts()] == ["a", "b", "c"]
    with pytest.raises(ValueError, match=re.escape("from CR to LF")):
        list(read_text("f", iter([b"abc\r" * 300_000, b"d\n"]), Layout()))


def test_tables_that_do_not_fit_their_data_are_refused():
    table, _, _ = split_lines(b"one\ntwo\n", ord("\n"))
    with pytest.raises(ValueError, match="outside"):
        select_rows(b"one\n", table, np.ones(2, bool))
    with pytest.raises(ValueError, match="mask"):
        select_rows(b"one\ntwo\n", table, np.ones(3, bool))
    with pytest.raises(ValueError, match="outside"):
        Spans(b"one\n", table[:, 3], table[:, 4])


def test_white_space_is_unicodes():
    characters = [chr(code) for code in range(0x3100)]
    spans = spans_of([f"{c}{c}é{c}x{c}".encode() for c in characters])
    is_space = np.array([c.isspace() and c not in "\x1c\x1d\x1e\x1f" for c in characters])
    sizes = np.array([len(c.encode()) for c in characters])
    starts, ends = spans.trimmed_bounds()
    assert np.array_equal(ends - starts, 3 + sizes * np.where(is_space, 1, 4))
    starts, ends = spans.word_bounds(2)
    assert np.array_equal(ends - starts, is_space)


def test_words_and_comments_agree_with_plain_python():
    rng = random.Random(6)
    bits = ["a", "é", "/", " ", "\t", "\u00a0", "\u3000", "//", "\n", "\r\n"]
    for _ in range(1000 * EFFORT):
        lines = ("first second\n" + "".join(rng.choices(bits, k=rng.randrange(30)))).split("\n")
        word, expected = rng.choice([None, 1, 2]), []
        for number, line in enumerate(lines, 1):
            text, mark, _ = line.rstrip("\r").partition("//")
            if text.split():
                key = text.rstrip() if mark else text
                expected.append((number, [*key.split(), None][word - 1] if word else key, line))
        pieces = in_pieces("\n".join(lines).encode(), rng)
        blocks = read_text("f", pieces, Layout(word=word, comment="//"))
        if short := [number for number, key, _ in expected if key is None]:
            with pytest.raises(ValueError, match=f"line {short[0]}: it has no word"):
                list(blocks)
        else:
            assert_reads_as(blocks, [(n, k, f"{raw}\n".encode()) for n, k, raw in expected], rng)


def test_comments_among_rows_agree_with_what_the_csv_module_wrote():
    rng = random.Random(7)
    bits, notes = ["a", " a", '"', ",", "\n", "/", "a//"], ["", "", "//", ' // "x", y', "//,"]
    for _ in range(600 * EFFORT):
        data, expected = rng.choice(["", '// a, "title\n']) + "x,y // x;y\n", []
        for _ in range(rng.randrange(8)):
            cells = ["".join(rng.choices(bits, k=rng.randint(1, 3))) for _ in "xy"]
            text = io.StringIO()
            quoting = csv.QUOTE_ALL if "/" in "".join(cells) else csv.QUOTE_MINIMAL
            csv.writer(text, quoting=quoting).writerow(cells)
            raw = text.getvalue()[:-2] + rng.choice(notes) + "\n"
            expected.append((data.count("\n") + 1, tuple(cells), raw.encode()))
            data += raw + rng.choice(["", '  // "\n'])
        blocks = read_text("f", in_pieces(data.encode(), rng), Layout(("x", "y"), comment="//"))
        assert_reads_as(blocks, expected, rng)


def test_whole_rows_agree_with_what_the_csv_module_wrote():
    rng = random.Random(8)
    for _ in range(600 * EFFORT):
        data, expected, delimiter = b"", [], rng.choice(",;\t|")
        for _ in range(rng.randrange(8)):
            cells = ["".join(rng.choices(["a", '"', delimiter, "\n"], k=3)) for _ in "xy"]
            text = io.StringIO()
            csv.writer(text, delimiter=delimiter).writerow(cells)
            raw = text.getvalue().encode()
            expected.append((data.count(b"\n") + 1, raw[:-2], raw))
            data += raw
        blocks = read_text("f.csv", in_pieces(data, rng), Layout(format="csv"))
        assert_reads_as(blocks, expected, rng)


def test_whole_rows_of_any_bytes_lose_none_and_do_not_depend_on_the_pieces():
    rng = random.Random(9)
    for _ in range(2000 * EFFORT):
        data = b"x\n" + bytes(rng.choices(b'a"",\n \\', k=rng.randrange(20)))
        rows = [
            [
                block.select(mask)
                for block in read_text("f.csv", pieces, Layout(format="csv"))
                for mask in np.eye(len(block), dtype=bool)
            ]
            for pieces in (iter([data]), in_pieces(data, rng))
        ]
        assert rows[0] == rows[1]
        assert b"".join(rows[0]).replace(b"\n", b"") == data.replace(b"\n", b"")
