import random
import unicodedata

import pytest
from support import get_article_text

from vernacorpus import extract
from vernacorpus_core.text.unicode import clean_text, is_damaged


def extract_text(body, content_type=None):
    return extract(body, url="https://a.example/", content_type=content_type).text


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<meta charset=iso-8859-1><p>sähkö".encode("latin-1"), "text/html"),
        ("<meta http-equiv=Content-Type content='text/html; charset=latin1'><p>sähkö".encode("latin-1"), None),
        ("<meta charset=utf-8><p>sähkö".encode("latin-1"), 'text/html; Charset="ISO-8859-1"'),
        ("<?xml version='1.0' encoding='iso-8859-15'?><p>sähkö".encode("latin-1"), None),
        ("<p>sähkö".encode("utf-8-sig"), "text/html; charset=koi8-r"),
        ("<p>sähkö".encode("utf-16"), None),
        ("<p>sähkö".encode(), "text/html; charset=no-such"),
        ("<p>sähkö".encode(), "text/html; charset=iso-8859-1"),
    ],
)
def test_bytes_are_decoded(body, content_type):
    assert extract_text(body, content_type) == "sähkö"


@pytest.mark.parametrize(
    ("damaged", "expected"),
    [
        ("Viá»‡t Nam", "Việt Nam"),
        ("Привет, мир".encode().decode("cp1251"), "Привет, мир"),
        ("zażółć gęślą".encode().decode("cp1250"), "zażółć gęślą"),
        ("voilà tout".encode().decode("cp1252"), "voilà tout"),
        ("it\x92s", "it’s"),
        ("a\x01b\ufffe\xadc\x85d", "abc d"),
    ],
)
def test_damage_is_repaired(damaged, expected):
    assert clean_text(damaged) == expected
    assert extract_text(f"<meta charset=utf-8><p>{damaged}".encode()) == expected


@pytest.mark.parametrize(
    "text", ["می\u200cخواهم", "ශ්\u200dරී", "ខ្ញុំ\u200bទៅ", "IRMÃ E MÃE", "«ＡＢＣ» ﬁ ½ “x”", "👩\u200d💻"]
)
def test_valid_text_is_unchanged(text):
    assert clean_text(text) == extract_text(f"<p>{text}".encode()) == text
    assert not is_damaged(text)


@pytest.mark.parametrize("text", ["Tiếng Việt rất đẹp", "나는 학교에 갔다"])
def test_decomposed_text_is_composed(text):
    assert extract_text(f"<p>{unicodedata.normalize('NFD', text)}".encode()) == text


def test_irreparable_damage_is_detected():
    polish = get_article_text("pl-PL")
    russian = "Сегодня в городе открылась новая библиотека для детей и взрослых."
    assert is_damaged(clean_text(polish.encode("cp1250").decode("utf-8", "replace")))
    assert is_damaged(clean_text(russian.encode("cp1251").decode("latin-1")))
    assert is_damaged(clean_text(russian.encode("ascii", "replace").decode()))
    assert not is_damaged(clean_text(polish + "\ufffd"))


def test_cleaned_random_text_is_nfc_and_encodable():
    rng = random.Random(0)
    for _ in range(500):
        code_points = (rng.randrange(rng.choice((0x100, 0x400, 0x10000))) for _ in range(20))
        cleaned = clean_text("".join(map(chr, code_points)))
        assert unicodedata.is_normalized("NFC", cleaned.encode().decode())


def test_combining_marks_are_limited_to_thirty_per_character():
    assert clean_text("x" + "\u0301\u0316" * 1000 + "y") == "x" + "\u0316" * 15 + "\u0301" * 15 + "y"


def test_mojibake_beyond_the_repair_limit_is_detected():
    assert is_damaged(clean_text("a\n" * 500_000 + "Ã©tÃ© " * 20_000))
