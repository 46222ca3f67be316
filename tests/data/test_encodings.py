"""A file has one encoding, which is named, and its text is never garbled in silence."""

import gzip
import io
import sys

import pytest

from sensitune.core.errors import InputError
from sensitune.data import source
from sensitune.data.checks import check
from sensitune.data.corpus import ReadOptions
from sensitune.data.reading import read_test
from sensitune.data.streaming import stream_inputs
from tests.data.samples import as_csv, contents, messages, read, streamed, write

PHRASES = {
    "cp1250": ["Przesyłka jest spóźniona", "Proszę o zwrot pieniędzy", "Nie mogę się zalogować"],
    "cp1251": ["Посылка не пришла", "Деньги списали дважды", "Не могу войти в кабинет"],
    "cp932": ["荷物がまだ届きません", "二重に請求されました", "ログインできません"],
    "gb18030": ["快递还没有到", "我被扣了两次钱", "无法登录账户"],
    "cp1252": ["Ma carte a été débitée", "Je n’ai pas reçu le colis", "Où est mon remboursement"],
    "mac-roman": ["Die Gebühr ist zu hoch", "Mein Paket ist beschädigt", "Schöne Grüße aus München"],
    "iso2022_jp": ["荷物がまだ届きません", "二重に請求されました", "ログインできません"],
}


def texts_and_file(encoding, rows=30):
    texts = [f"{PHRASES[encoding][n % 3]} {n}" for n in range(rows)]
    return texts, as_csv([["text", "label"], *([text, "ab"[n % 2]] for n, text in enumerate(texts))])


def warnings_of(path, train, **options):
    list(stream_inputs(path, train.task, train.layout, ReadOptions(**options), findings := []))
    return findings


@pytest.mark.parametrize("encoding", PHRASES)
def test_code_pages_are_read_and_named(tmp_path, encoding):
    texts, text = texts_and_file(encoding)
    corpus = read(tmp_path, "a.csv", text.encode(encoding))
    assert corpus.inputs == texts
    assert f"a.csv ({corpus.layout.encoding.upper()})" in messages(corpus.findings, "read")
    assert streamed(tmp_path / "a.csv", read(tmp_path, "utf8.csv", text))[1] == texts


@pytest.mark.parametrize("word", ["£5", "süd", "Århus", "5°C", "it’s", "€", "µg"])
def test_a_table_with_one_western_word_is_windows_1252(tmp_path, word):
    rows = [["size", "note", "label"], *([n / 7, word if n % 3 else "x", "ab"[n % 2]] for n in range(30))]
    assert read(tmp_path, "a.csv", as_csv(rows).encode("cp1252")).inputs.note[1] == word


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line", [2, 30, 250])
def test_a_stray_byte_is_refused_with_its_line(tmp_path, monkeypatch, line, pack):
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    lines = texts_and_file("cp1252", 300)[1].encode().split(b"\n")
    # No other line of the first block shows that the file is UTF-8.
    lines[1:90] = [b"plain text,a"] * 89
    lines[line - 1] = b"\xe9 " + lines[line - 1]
    with pytest.raises(InputError, match=f"line {line}, has bytes that are not UTF-8"):
        read(tmp_path, "a.csv", pack(b"\n".join(lines)))


def test_a_guess_is_shown_and_can_be_overruled(tmp_path):
    text = as_csv([["text", "label"], *([f"parcel {n} to Győr", "ab"[n % 2]] for n in range(30))])
    guessed = read(tmp_path, "a.csv", text.encode("cp1250"))
    assert f'"{guessed.inputs[0][-2]}"' in messages(guessed.findings, "encoding_guessed")
    assert messages(warnings_of(tmp_path / "a.csv", guessed), "encoding_guessed")
    given = read(tmp_path, "a.csv", text.encode("cp1250"), encoding="Windows-1250")
    assert (given.inputs[0], messages(given.findings, "encoding_guessed")) == ("parcel 0 to Győr", "")
    # Other files follow the training file, unless they are UTF-8.
    assert streamed(tmp_path / "a.csv", given)[1] == given.inputs
    test = read_test(write(tmp_path, "b.csv", text), given, ReadOptions(encoding="cp1250"))
    assert test.inputs == given.inputs
    for unknown in ("klingon", "hex"):
        with pytest.raises(InputError, match="is not known"):
            read(tmp_path, "a.csv", text, encoding=unknown)


def test_each_file_of_a_folder_has_its_own_encoding(tmp_path):
    texts = {encoding: ". ".join(phrases) for encoding, phrases in PHRASES.items()} | {"utf-8": "żółć"}
    files = {f"{'ab'[n > 2]}/{n}.txt": text.encode(own) for n, (own, text) in enumerate(texts.items())}
    assert read(tmp_path, "folder", files).inputs == list(texts.values())


def test_standard_input_in_a_code_page(tmp_path, monkeypatch):
    texts, text = texts_and_file("cp1251")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(texts).encode("cp1251"))))
    assert streamed("-", read(tmp_path, "a.csv", text))[1] == texts


@pytest.mark.parametrize("column", ["subject", "label"])
def test_text_that_was_garbled_before_is_reported_in_any_column(tmp_path, column):
    rows = [
        {"subject": f"the parcel number {n} is late", "size": n % 7, "label": "ab"[n % 2]} for n in range(40)
    ]
    for row in rows:
        row[column] += " café".encode().decode("cp1252")
    corpus = read(tmp_path, "a.csv", as_csv([rows[0], *(row.values() for row in rows)]))
    assert len(contents(corpus.inputs)[0]) == 2
    assert messages(check(corpus, None), "garbled_text")
    assert bool(messages(warnings_of(tmp_path / "a.csv", corpus), "garbled_text")) == (column == "subject")


def test_files_that_were_joined_in_two_encodings_are_refused(tmp_path):
    lines = texts_and_file("cp1252", 100)[1].splitlines(keepends=True)
    with pytest.raises(InputError, match="line 2, has bytes that are not UTF-8"):
        read(tmp_path, "a.csv", "".join(lines[:95]).encode("cp1252") + "".join(lines[95:]).encode())
