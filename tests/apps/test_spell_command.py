import gzip
from pathlib import Path

import pytest

import bloomx

from support.command import run

WORDS = "die\nStraße\nist\nschön\n"
TEXT = "Die STRASSE ist schöhn.\n\nschön isst schöhn\n"
REPORT = "text:1:17: schöhn\ntext:3:7: isst\ntext:3:12: schöhn\n"


@pytest.fixture
def spell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words").write_bytes(WORDS.encode())
    Path("text").write_bytes(TEXT.encode())

    def run_spell(arguments, stdin=""):
        result = run("spell", *arguments.split(), stdin=stdin.encode())
        return result.code, result.out.decode(), result.err

    return run_spell


def test_places_words_and_exit_codes(spell):
    assert spell("-d words text") == (1, REPORT, "")
    assert spell("-d words --words text text") == (1, "schöhn\nisst\n", "")
    assert spell("-d words", "ist schon") == (1, "stdin:1:5: schon\n", "")
    assert spell("-d words words") == spell("-d words", "") == (0, "", "")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\n").rstrip().encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_files_as_other_programs_save_them(spell, save):
    Path("words").write_bytes(save(WORDS))
    Path("text").write_bytes(save(TEXT))
    assert spell("-d words text") == (1, REPORT, "")


@pytest.mark.parametrize("name", ["words", "text"])
def test_another_encoding_must_be_named(spell, name):
    Path(name).write_bytes(Path(name).read_bytes().decode().encode("cp1252"))
    status, printed, error = spell("-d words text")
    assert (status, printed) == (2, "")
    assert f"{name}, line" in error
    assert "encoding" in error
    option = "--dictionary-encoding" if name == "words" else "--encoding"
    assert spell(f"-d words text {option} cp1252") == (1, REPORT, "")


def test_saved_and_plain_dictionaries_together(spell):
    assert spell("-d words --save saved") == (0, "", "")
    assert spell("-d saved text") == (1, REPORT, "")
    assert spell("-d saved -d - --words text", "isst") == (1, "schöhn\n", "")


def test_line_numbers_in_a_file_of_several_blocks(spell):
    Path("text").write_bytes(b"ist" + (b" " * 200 + b"\n") * 12_000 + b"die isst")
    assert spell("-d words text") == (1, "text:12001:5: isst\n", "")


def test_the_system_word_list_is_the_default(spell, monkeypatch):
    monkeypatch.setattr("bloomx._cli.commands.spell._SYSTEM_WORDS", "words")
    assert spell("text") == (1, REPORT, "")
    Path("words").unlink()
    assert "--dictionary" in spell("text")[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-d absent text", "absent: No such file"),
        ("-d words absent", "absent: No such file"),
        ("-d empty text", "is empty"),
        ("-d plain text", "not a saved spelling dictionary"),
        ("-d words --error-rate 2 text", "between 0 and 1"),
        ("-d words -p 0.1 text", "No such option"),
        ("-d words --save words", "another name"),
        ("-d words --save saved text", "only word lists"),
        ("-d -", "both"),
    ],
)
def test_errors_are_one_line(spell, arguments, cause):
    Path("empty").write_text("\n \n")
    bloomx.BloomFilter.from_keys(["Die"]).save("plain")
    status, printed, error = spell(arguments)
    assert (status, printed, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert Path("words").read_bytes() == WORDS.encode()


def test_the_error_rate_is_written_as_for_other_commands(spell):
    assert spell("-d words --error-rate 0.1% --save loose") == (0, "", "")
    assert spell("-d words --save usual") == (0, "", "")
    assert (bloomx.load("loose").error_rate, bloomx.load("usual").error_rate) == (0.001, 1e-6)


def test_lines_that_end_in_nul(spell):
    assert spell("-z -d words", "ist\0die schon\0") == (1, "stdin:2:5: schon\0", "")
    assert spell("-z -d - --save saved", "die\0ist\0") == (0, "", "")
    assert spell("-d saved --words", "die ist schon") == (1, "schon\n", "")
