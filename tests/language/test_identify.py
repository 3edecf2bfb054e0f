import random
import unicodedata

import pytest
from support import get_article_text

from vernacorpus import identify
from vernacorpus_core.text.langid.labels import parse_label

POLISH = "Rada miasta przyjęła wczoraj budżet na przyszły rok, po długiej i burzliwej dyskusji."


@pytest.mark.parametrize(
    ("text", "language", "script"),
    [
        (get_article_text("en"), "eng", "Latn"),
        (get_article_text("pl-PL"), "pol", "Latn"),
        (get_article_text("ko-KR"), "kor", "Hang"),
        (get_article_text("th-TH"), "tha", "Thai"),
        (get_article_text("sr-Cyrl-RS"), "srp", "Cyrl"),
        (get_article_text("sr-Latn-RS"), "srp", "Latn"),
        (get_article_text("vi-VN"), "vie", "Latn"),
        ("今日は天気がいいので散歩します。", "jpn", "Jpan"),
        ("这个博物馆每天都对公众免费开放，欢迎大家来参观。", "zho", "Hans"),
        ("我哋今日去咗邊度食飯呀？佢唔係好鍾意嗰間餐廳嘅嘢食。", "yue", "Hant"),
        ("這個博物館每天都對公眾免費開放，歡迎大家來參觀。", "zho", "Hant"),
    ],
    ids=lambda value: value[:8],
)
def test_language_script_and_score(text, language, script):
    for form in ("NFC", "NFD"):
        prediction = identify(unicodedata.normalize(form, text))
        assert (prediction.language, prediction.script) == (parse_label(language)[0], script)
        assert 0.8 < prediction.score <= 1


def test_short_han_text_is_chinese():
    prediction = identify("上海博物馆")
    assert prediction.script == "Hans"
    assert prediction.language == parse_label("zh")[0]


@pytest.mark.parametrize("control", ["\x85", "\ufffe", "\x00", "\x1b", "\ud800", "\U0010ffff"], ids=ascii)
def test_control_characters_are_ignored(control):
    assert identify(POLISH.replace(" na ", f" {control}na ")).language == "pol"


@pytest.mark.parametrize("text", ["", " \n", "12 345,67", "?!", "🙂"])
def test_text_without_letters_is_undetermined(text):
    assert identify(text) == ("und", "Zyyy", 0.0)


def test_a_long_run_of_random_hangul_and_symbols_gets_a_low_score():
    rng = random.Random(0)
    text = "".join(chr(rng.randrange(0xAC00, 0xD7A4)) + rng.choice(("", "", "★", "·")) for _ in range(9000))
    prediction = identify(text)
    assert prediction.script == "Hang"
    assert prediction.score < 0.35


def test_random_text_gets_a_valid_prediction():
    rng = random.Random(0)
    for _ in range(500):
        start = rng.randrange(rng.choice((0x100, 0x3000, 0x20000)))
        prediction = identify("".join(chr(start + rng.randrange(90)) for _ in range(rng.randrange(80))))
        assert 0 <= prediction.score <= 1
        assert (len(prediction.language), len(prediction.script)) == (3, 4)


@pytest.mark.parametrize("labels", ["ms msa zsm __label__zsm_Latn", "sw swa swh", "no nb nob", "zh cmn zho", "ar arb"])
def test_codes_of_one_language_match(labels):
    assert len({parse_label(label)[0] for label in labels.split()}) == 1
