"""A file gives the text that was saved, or an error that names the line."""

import io
import tracemalloc

import pytest

from amicus import InputError
from amicus.text_encoding import UNICODE, open_text
from amicus.user_files import read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def decode(data):
    return open_text(io.BytesIO(data), "items.csv", (*UNICODE, "cp1252")).read()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "cell", ["plain", "naïve", "£5", "€ 5", "it’s", "déjà vu", "25°C", '<meta charset="latin-1">é', "~{ab~}"]
)
def test_a_single_cell_is_read_as_it_was_saved(encoding, cell):
    text = f"id,output\r\n1,{cell}\r\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "cell", ["\x1b[31mred\x1b[0m é", "\x1b$B é", '<meta charset="cp1252">é', "東京 😀", "\0" * 64, "a\0b"]
)
def test_valid_utf8_is_read_as_utf8_whatever_it_holds(cell):
    assert decode(f"output\n{cell}\n".encode()) == f"output\n{cell}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_large_file_is_streamed_and_its_last_line_decides(encoding):
    decode("output\nCafé\n".encode(encoding))
    file = io.BytesIO((f"{'word ' * 200}\n" * 10_000 + "Café\n").encode(encoding))
    tracemalloc.start()
    try:
        non_ascii = [
            line for line in open_text(file, "items.csv", (*UNICODE, "cp1252")) if not line.isascii()
        ]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert non_ascii == ["Café\n"] and peak < 2_000_000


@pytest.mark.parametrize("between", [0, 9000])
@pytest.mark.parametrize(("first", "second"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_a_mix_of_encodings_is_refused(first, second, between):
    start = "output\nThe café is closed.\n".encode(first) + b"plain\n" * between
    with pytest.raises(InputError, match=rf"items\.csv, line {between + 3}: .*Save the file as UTF-8"):
        decode(start + "So is the crêperie.\n".encode(second))


def test_truncated_utf16_is_refused():
    with pytest.raises(InputError, match=r"items\.csv, line 3"):
        decode("output\none\ntwo".encode("utf-16")[:-1])


@pytest.mark.parametrize(("text", "encoding"), [("café", "cp1252"), ("Москва", "cp1251")])
def test_a_typed_file_must_be_unicode(tmp_path, text, encoding):
    (path := tmp_path / "rubric.yaml").write_bytes(f"name: mine\ntask: {text}\n".encode(encoding))
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        read_text(path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_be_at_the_end_of_a_very_long_line(encoding):
    text = "word " * 50_000 + "café"
    assert decode(text.encode(encoding)) == text
