"""Untidy text gives the result of a clean file, or a message that names the cause."""

import bz2
import contextlib
import gzip
import lzma
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx._tables.text import MAX_LINE_BYTES

from support.command import run, zstd

WORDS = ["007", "café", "two words", "가나"]
LINES = "".join(f"{word}\n" for word in WORDS)
TABLE = "id,word,note\n" + "".join(f"{i},{word},x\n" for i, word in enumerate(WORDS))

SAVED_AS = {
    "clean": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "empty lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: b"".join(map(gzip.compress, map(str.encode, halves(text)))),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "zstandard": lambda text: zstd.compress(text.encode()),
    "zstandard in frames, after a skippable one": lambda text: b"".join(
        [b"\x5e\x2a\x4d\x18\3\0\0\0a\nb", *map(zstd.compress, map(str.encode, halves(text)))]
    ),
}
TABLES = {
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "pipes": TABLE.replace(",", "|"),
    "spaces after commas": TABLE.replace(",", ", "),
    "all quoted": "".join('"' + '","'.join(row.split(",")) + '"\n' for row in TABLE.splitlines()),
    "title": "Words, by id\n\n" + TABLE,
    "title with empty cells": "Words,,\n,,\n" + TABLE + ",,\n",
    "title that is the column's name": "Word\n" + TABLE,
    "a line of spaces": TABLE.replace("x\n", "x\n  \n"),
    "separator hint": "sep=;\n" + TABLE.replace(",", ";"),
    "capitals in the header": TABLE.replace("word,", " Word ,"),
    "trailing delimiters": TABLE.replace("x\n", "x,\n"),
    "trailing delimiter in the header": TABLE.replace("note\n", "note,\n"),
}


def halves(text):
    return text[:5], text[5:]


def built_from(data, *options):
    result = run("build", "-o", "f.bloomx", "--capacity", 100, *options, stdin=data)
    assert result.code == 0, result
    return bloomx.load("f.bloomx")


def holding(keys, spelling=()):
    expected = bloomx.BlockedBloomFilter(100, spelling=spelling)
    expected.update(keys)
    return expected


def refusal(data, *options):
    return run("dedup", *options, stdin=data).error


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_keys(save):
    assert built_from(save(LINES)) == holding(WORDS)
    assert built_from(save(TABLE), "--column", "word") == holding(WORDS)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_way_of_laying_out_a_table_gives_the_same_keys(table):
    assert built_from(table.encode(), "--column", "word") == holding(WORDS)


def test_rows_come_out_byte_for_byte():
    header = b'"id";text\r\n'
    rows = [b'1;"two\r\nlines"\r\n', b'"2";"say ""hi"";\n"\n', b'3; 5" disk \r\n', b"4;\xc3\xa9\n"]
    data = header + b"".join(rows) + b'"1";again\r\n'
    assert run("dedup", "--column", "id", stdin=data).out == header + b"".join(rows)


def test_a_last_line_without_an_end_does_not_run_into_the_next_file():
    Path("a").write_bytes(b"one\r\ntwo")
    Path("b").write_bytes(b"one\nthree")
    assert run("dedup", "a", "b").out == b"one\r\ntwo\nthree\n"


def test_byte_order_marks_of_concatenated_files_are_no_part_of_a_key():
    assert built_from("a\n".encode("utf-8-sig") + "b\n".encode("utf-8-sig")) == holding(["a", "b"])


def test_utf16_comes_out_as_utf8_even_when_a_block_ends_inside_a_character():
    text = "".join(f"😀😀{i}\n" for i in range(70_000))
    assert run("dedup", stdin=text.encode("utf-16")).out == text.encode()


def test_a_title_is_reported_and_not_printed():
    result = run("dedup", "-q", "--column", "word", stdin=TABLES["title"].encode())
    assert result.out == TABLE.encode()
    assert "skipped 1 line above the header" in result.err


def test_a_value_is_not_taken_for_the_header():
    assert "no column 'y'" in refusal(b"a,b,c\n1,2,3\nx,y,z\n4,5,6\n", "--column", "y")


@pytest.mark.parametrize("order", ["le", "be"])
def test_utf16_without_a_mark_is_named(order):
    data = LINES.encode(f"utf-16-{order}")
    assert "--encoding" in refusal(data)
    assert built_from(data, "--encoding", f"utf-16-{order}") == holding(WORDS)


def test_other_encodings_pass_through_with_a_warning_or_are_converted():
    data = "café\n".encode("cp1252")
    result = run("dedup", "-q", stdin=data)
    assert (result.code, result.out) == (0, data)
    assert "not UTF-8" in result.err and "--encoding" in result.err
    assert run("dedup", "-q", "--encoding", "utf-8", stdin=data) == (0, data, "")
    assert built_from(data, "--encoding", "cp1252") == holding(["café"])


def test_spaces_around_keys_count_with_a_warning_or_are_trimmed():
    data = b"a\n\tb c \nd \n"
    warning = run("build", "-o", "f.bloomx", stdin=data).err
    assert warning.count("\n") == 1 and "line 2" in warning and "--trim" in warning
    assert built_from(data, "--no-trim") == holding(["a", "\tb c ", "d "])
    assert built_from(data, "--trim") == holding(["a", "b c", "d"], "trim")
    assert run("check", "f.bloomx", stdin=data) == (0, data, "")
    assert run("check", "f.bloomx", "--trim", stdin=data) == (0, data, "")
    built_from(b"a\n")
    assert "build with --trim" in run("check", "f.bloomx", stdin=data).err
    assert run("check", "f.bloomx", "--no-trim", stdin=data) == (0, b"a\n", "")


def test_a_stray_nul_is_part_of_its_line():
    assert built_from(b"a\0b\nc\n") == holding([b"a\0b", b"c"])
    assert built_from(b"\xe9\na\0b\nc\n") == holding([b"\xe9", b"a\0b", b"c"])
    hole = bytes(100) + b"after"  # as a crash leaves in a log
    assert built_from(b"a\nb\n" + hole + b"\n") == holding([b"a", b"b", hole])


def saved(write):
    write("saved")
    return Path(next(Path().glob("saved*"))).read_bytes()


def database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("create table words (word)")


NOT_TEXT = {
    "tar.gz": lambda: saved(lambda name: shutil.make_archive(name, "gztar", "texts")),
    "zip": lambda: saved(lambda name: shutil.make_archive(name, "zip", "texts")),
    "npy": lambda: saved(lambda name: np.save(name, np.arange(100))),
    "sqlite": lambda: saved(database),
    "filter": lambda: holding(WORDS).to_bytes(),
    "gzip twice": lambda: gzip.compress(gzip.compress(LINES.encode(), mtime=0)),
    "find -print0": lambda: b"./a\0./b c\0",
    "a name with a line end": lambda: b"./a\0./b\nc\0",
    "one among many": lambda: b"./b\nc\0" + b"./name\0" * 1000,
    "utf-32 without a mark": lambda: LINES.encode("utf-32-le"),
}


@pytest.mark.parametrize("make", NOT_TEXT.values(), ids=NOT_TEXT)
def test_what_is_not_text_gets_one_message(make):
    Path("texts").mkdir()
    Path("texts/words").write_text(LINES)
    message, data = refusal(b"\0"), make()
    assert "--encoding" in message and " -z" in message
    assert refusal(data) == refusal(data, "--column", "a") == message
    assert run("spell", "-d", "texts/words", stdin=data).error == message


def test_tables_without_a_header_or_without_quoting():
    assert built_from(b"1;a,b\n2;c\n", "--no-header", "--column", 2) == holding(["a,b", "c"])
    assert built_from(b"n:m\n1:a\n", "--delimiter", ":", "--column", "m") == holding(["a"])
    raw = b'id\ttitle\n1\t"Heroes" (live)\n'
    assert "--no-quotes" in refusal(raw, "--column", "title")
    assert built_from(raw, "--column", "title", "--no-quotes") == holding(['"Heroes" (live)'])


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (TABLE.encode(), "--column name", "no column 'name'; it has 'id', 'word', 'note'"),
        (b"a,a\n1,2\n", "--column a", "2 columns named 'a'"),
        (b'a,b\n"x\ny",2\n\n1,2,3\n', "--column a", "line 5: expected 2 fields, found 3"),
        (b"a,b\n1,2\n3\n", "--column a", "line 3: expected 2 fields, found 1"),
        (b'a,b\n1,"open\n2,3\n', "--column a", "line 2: a quote is never closed"),
        (b"1,2;3\n", "--no-header --column 1", "pass --delimiter"),
        (b"1,2\n", "--no-header --column 3", "only 2 columns"),
        (b"1,2\n", "--no-header --column a", "numbers from 1"),
        (b"1\n\n1.5\n", "--type int", "line 3: '1.5' is not a whole number"),
        (gzip.compress(LINES.encode(), mtime=0)[:-6], "", "damaged or cut short"),
        (LINES.encode("utf-16")[:-1], "", "not valid utf-16"),
        (zstd.compress(LINES.encode())[:-3], "", "damaged or cut short"),
        (b"a\n", "--encoding rot13", "not a known text encoding"),
        (b"a\n", "--delimiter ;", "need a --column"),
        (b"a\n", "--column a --type int --type text", "once for each --column"),
    ],
)
def test_what_cannot_be_read_is_named(data, options, cause):
    assert cause in refusal(data, *options.split())


def test_the_longest_line_passes_and_a_longer_one_does_not():
    longest = b"a\n" + b"x" * (MAX_LINE_BYTES - 1) + b"\nb\n"
    assert run("dedup", stdin=longest).out == longest
    assert "line 2: longer than the limit of 16 MiB" in refusal(longest.replace(b"x", b"xx", 1))


def test_an_open_quote_does_not_swallow_an_endless_file():
    data = b'a,b\n1,"' + b"2,3\n" * (MAX_LINE_BYTES // 3)
    assert "is a quote left open?" in refusal(data, "--column", "a")


def test_files_with_other_columns_cannot_share_one_output():
    Path("a.csv").write_text("id,x\n1,a\n")
    Path("b.csv").write_text('"id","x"\r\n2,b\r\n')
    Path("c.csv").write_text("x,id\nc,3\n")
    assert run("dedup", "--column", "id", "a.csv", "b.csv").lines == ["id,x", "1,a", "2,b"]
    assert "differ in their columns" in run("dedup", "--column", "id", "a.csv", "c.csv").error
    assert built_from(b"", "--column", "id", "a.csv", "c.csv") == holding(["1", "3"])


def test_a_forgotten_column_is_no_silent_empty_result():
    Path("table.csv.gz").write_bytes(gzip.compress(TABLE.encode()))
    assert "pass --column" in run("build", "table.csv.gz", "-o", "rows").err
    run("build", "-o", "words", stdin=LINES.encode())
    code, _, warning = run("check", "words", "table.csv.gz")
    assert code == 1 and "pass --column" in warning


def test_old_mac_lines_with_a_last_line_feed_are_not_silently_one_key():
    assert "mixes CR and LF" in run("build", "-o", "f", stdin=b"a\rb\rc\n").err


def test_no_trim_overrules_a_padded_header():
    rows = b"id, word\n1, a\n2,a\n"
    assert len(run("dedup", "--column", "word", stdin=rows).lines) == 2
    assert run("dedup", "--column", "word", "--no-trim", stdin=rows).out == rows


@pytest.mark.parametrize("delimiter", ",;|\t")
def test_names_joined_in_one_column_option_are_refused(delimiter):
    table = "id,name\n1,ant\n".replace(",", delimiter).encode()
    assert "repeat --column" in run("dedup", "--column", f"id{delimiter}name", stdin=table).error


@pytest.mark.parametrize(
    ("table", "options"),
    [(b"id,name\n1,a\n", ["--delimiter", ";"]), (b'"id,name"\n1\n', []), (b"id,name;x\n1;a\n", [])],
)
def test_a_name_may_have_a_comma(table, options):
    assert run("dedup", "--column", "id,name", *options, stdin=table)[:2] == (0, table)


@pytest.mark.parametrize("first", [b"a", b'"a"'])
def test_byte_order_marks_of_concatenated_tables_are_no_part_of_a_key(first):
    data = b"\xef\xbb\xbf%s,1\n\xef\xbb\xbf%s,2\n" % (first, first)
    assert run("dedup", "--no-header", "--column", 1, stdin=data).out == first + b",1\n"


def test_quotes_that_swallow_rows_get_a_warning():
    data = b'id\tsize\n1\t"\n2\t5\n3\t3"\n4\t1\n'
    warning = run("build", "-o", "f", "--column", "id", stdin=data).err
    assert "line 2" in warning and "--no-quotes" in warning
    assert built_from(data, "--column", "id", "--no-quotes") == holding(list("1234"))
    address = b'id,address\n1,"4 Elm Row\nLindham"\n'
    assert run("build", "-o", "f", "--column", "id", stdin=address).err == ""


def test_any_number_of_empty_lines_may_come_before_and_after_a_header():
    gap = b"\r\n" * 5_000_000
    assert built_from(gap + b"id\n" + gap + b"7\n", "--column", "id") == holding(["7"])
    assert "line 5000002:" in refusal(gap + b"id\nx\n", "--column", "id", "--type", "int")
    assert "header" in refusal(b",,\n" * 3_000_000 + b"id,a,b\n", "--column", "id")


@pytest.mark.parametrize("options", [["--column", "id"], ["--no-header", "--column", 1]])
def test_the_limit_on_columns(options):
    assert "limit of 1,000,000 columns" in refusal(b"id" + b"," * 16_000_000 + b"\n", *options)


def test_a_cell_may_hold_more_commas_than_that():
    assert built_from(b"id\tx\n7\t" + b"," * 2_000_000, "--column", "id") == holding(["7"])
