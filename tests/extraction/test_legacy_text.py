"""Legacy encodings are converted, and variant spellings compare equal."""

import pytest

from vernacorpus import extract
from vernacorpus_core.text.misdecoding import is_misdecoded
from vernacorpus_core.text.unicode import clean_text, is_damaged
from vernacorpus_core.text.words import split_words

CZECH = "Městská rada včera schválila rozpočet na příští rok, který počítá s opravou několika škol a dvou mostů."


def extract_text(html):
    return extract(f"<meta charset=utf-8>{html}".encode(), url="https://a.example/").text


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "cp1252", "mac-roman", "cp437", "iso8859-2"])
def test_misdecoded_punctuation_is_repaired(encoding):
    assert clean_text("It’s here".encode().decode(encoding)) == "It’s here"


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет, мир", "mac-roman"), ("un café noir", "cp1251"), ("ذهب الولد", "cp1256")]
)
def test_misdecoded_letters_are_repaired(text, encoding):
    assert clean_text(text.encode().decode(encoding)) == text


def test_mojibake_that_has_lost_a_byte_is_damage():
    assert is_damaged(clean_text("ذهب الولد مع أمه إلى السوق في الصباح".encode().decode("cp1256")[:-1]))


@pytest.mark.parametrize(
    ("legacy", "expected"),
    [
        ("ျမန္မာႏိုင္ငံ", "မြန်မာနိုင်ငံ"),
        ("ေက်ာင္းသားမ်ား", "ကျောင်းသားများ"),
        ("အဂၤလိပ္ တကၠသိုလ္", "အင်္ဂလိပ် တက္ကသိုလ်"),
        ("ကၽြန္ုပ္", "ကျွန်ုပ်"),
        ("၀န္ႀကီး ၂၀၁၀", "ဝန်ကြီး ၂၀၁၀"),
        ("ﻫﻨﺎﻙ ﻻ", "هناك لا"),
    ],
)
def test_legacy_encoding_of_a_script_is_converted(legacy, expected):
    assert clean_text(legacy) == extract_text(f"<p>{legacy}") == expected


# Burmese, Shan, Mon and Karen in Unicode, a ligature that is a symbol, and vowel marks.
@pytest.mark.parametrize(
    "text", ["မြန်မာနိုင်ငံ ကျောင်းသား ယောက်ျား", "ၵႂၢမ်းတႆး မိူင်းတႆး", "ဘာသာမန် ဂကူမန်", "ကညီကျိာ် ပှၤကညီ", "محمد ﷺ", "ذَهَبَ"]
)
def test_unicode_text_is_not_converted(text):
    assert clean_text(text) == text


def test_ambiguous_heading_follows_its_page():
    assert extract_text("<h1>ပြဲ</h1><p>ျမန္မာႏိုင္ငံ").startswith("ပွဲ\n")
    assert extract_text("<h1>ပြဲ</h1><p>မြန်မာနိုင်ငံ").startswith("ပြဲ\n")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("图书\n  馆", "图书馆"),
        ("です。\n<b>次</b>に", "です。次に"),
        ("图书 馆\nA", "图书 馆 A"),
        ("학교\n에서", "학교 에서"),
    ],
)
def test_source_line_break_is_removed_only_between_chinese_or_japanese(source, expected):
    assert extract_text(f"<p>{source}") == expected


@pytest.mark.parametrize(
    ("variant", "standard"),
    [
        ("كتاب فارسي", "کتاب فارسی"),
        ("ذَهَبَ الوَلَدُ جمـــيل", "ذهب الولد جميل"),
        ("הַיֶּלֶד הָלַךְ", "הילד הלך"),
        ("می\u200cخواهم ۱۲", "میخواهم 12"),
        ("şi ţara", "și țara"),
        ("ＡＢＣ ﬁnal", "abc final"),
        ("അവന്\u200d", "അവൻ"),
    ],
)
def test_variant_spellings_have_equal_hashes(variant, standard):
    assert split_words(variant).hashes.tolist() == split_words(standard).hashes.tolist()


@pytest.mark.parametrize(
    ("text", "language", "true_encoding", "declared_encoding"),
    [
        (CZECH, "ces", "cp1250", "cp1252"),
        (
            "Vakar miesto taryba patvirtino kitų metų biudžetą, kuriame numatyta daugiau lėšų.",
            "lit",
            "cp1257",
            "cp1252",
        ),
        (
            "Le maire a présenté hier à la presse un budget très équilibré, dès la première heure.",
            "fra",
            "cp1252",
            "cp1250",
        ),
        ("Die Stadt möchte für die größeren Schulen zusätzliche Mittel.", "deu", "cp1252", "cp1251"),
    ],
)
def test_wrong_code_page_is_detected(text, language, true_encoding, declared_encoding):
    assert is_misdecoded(text.encode(true_encoding).decode(declared_encoding, "ignore"), language)
    assert not is_misdecoded(text, language)


def test_foreign_words_are_not_a_wrong_code_page():
    assert not is_misdecoded(f"{CZECH} Podávali crème brûlée, smørrebrød a víno très sec.", "ces")
    assert not is_misdecoded("Ayer hablaron Kaczyński, Gdańsk y Poznań con la prensa.", "spa")


def test_latin_homoglyphs_in_cyrillic_are_not_a_wrong_code_page():
    text = "Градско веће је јуче усвојило нови буџет, али опозиција тражи још времена и жели више новца за школе."
    assert not is_misdecoded(text.translate(str.maketrans("аеој", "aeoj")), "srp")
