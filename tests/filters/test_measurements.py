import random
from collections import Counter

import pytest
from icu4py.breakers import WordBreaker
from support import get_article_text

from vernacorpus_core.plan.rule_table import RULES
from vernacorpus_core.plan.sections.filters import Filters
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.words import split_texts, split_words
from vernacorpus_curation.filters.measurements import Measurements, measure_document
from vernacorpus_curation.filters.profiles import get_profile, read_profile_lines
from vernacorpus_curation.filters.prose import match_stop_words
from vernacorpus_curation.filters.repetition import measure_ngram_repetition


def list_words(text):
    words = split_words(text)
    return [text[start : start + size] for start, size in zip(words.starts, words.lengths, strict=True)]


def measure_text(blocks, label="eng_Latn", kinds=None):
    blocks = blocks.split("\n") if isinstance(blocks, str) else blocks
    return measure_document(blocks, kinds or [0] * len(blocks), split_words("\n".join(blocks)), *label.split("_"))


@pytest.mark.parametrize(
    ("text", "language", "script", "particles"),
    [
        ("今日は天気がいいので散歩します。", "jpn", "Jpan", {"は", "が"}),
        ("나는 학교에 갔다", "kor", "Hang", {"나는", "학교에", "갔다"}),
    ],
)
def test_particles_count_as_stop_words(text, language, script, particles):
    is_stop_word = dict(
        zip(list_words(text), match_stop_words(split_words(text), get_profile(language, script)), strict=True)
    )
    assert len(is_stop_word) >= 3
    assert particles <= {word for word, is_stop in is_stop_word.items() if is_stop}
    assert not is_stop_word.get("天気")


def test_hashes_keep_marks_and_ignore_case():
    assert len(set(split_words("ma má mà mả mã mạ").hashes)) == 6
    assert len(set(split_words("ไม้ ไม่ कुल कल").hashes)) == 4
    assert list(split_words("ŻÓŁW ΟΔΟΣ L’eau").hashes) == list(split_words("żółw οδος l'eau").hashes)
    assert list(split_words("кoja je").hashes) == list(split_words("која је").hashes)


def test_words_beyond_the_basic_plane():
    assert list_words("😀 𞤀𞤣𞤤𞤢𞤥 ok!") == ["𞤀𞤣𞤤𞤢𞤥", "ok"]


def test_any_text_can_be_measured():
    rng = random.Random(0)
    fragments = [*"aZ1 .,|#…\n\t가다กา漢の።:\u200b\x00\ufffd😀\u0301", "porn", "- ", "::"]
    for _ in range(400):
        blocks = ["".join(rng.choices(fragments, k=rng.randrange(30))) for _ in range(rng.randrange(5))]
        label = rng.choice(["kor_Hang", "tha_Thai", "amh_Ethi", "hin_Deva", "xxx_Cher"])
        row = measure_text(blocks, label, [rng.choice(list(BlockKind)) for _ in blocks])
        shares = set(row._fields) - {"words", "sentences", "mean_word_length", "ellipses", "capitalised_words"}
        assert not [name for name in shares if getattr(row, name) < 0 or getattr(row, name) > 1]


def test_a_long_run_of_hangul_is_no_prose():
    rng = random.Random(0)
    text = "".join(chr(rng.randrange(0xAC00, 0xD7A4)) + "★" * (rng.random() < 0.02) for _ in range(9000))
    assert measure_text(text, "kor_Hang").mean_word_length > get_profile("kor", "Hang").bounds["max_mean_word_length"]


def test_ngram_repetition_matches_a_naive_count():
    rng = random.Random(0)
    for _ in range(200):
        words = rng.choices(["aa", "bb", "cc", "dd"][: rng.randint(1, 4)], k=rng.randint(1, 80))
        expected = []
        for size in range(2, 11):
            ngrams = [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]
            repeats = max(Counter(ngrams).values(), default=1) - 1
            covered = {
                start + step for start, ngram in enumerate(ngrams) if ngram in ngrams[:start] for step in range(size)
            }
            expected.append(min(1, (len(covered) if size > 4 else size * repeats * (repeats > 1)) / len(words)))
        assert measure_ngram_repetition(split_words(" ".join(words))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("今日は天気がいい。公園まで散歩します。明日は雨が降るそうです。", "jpn_Jpan"),
        ("आज मौसम अच्छा है।\nहम बाहर जाएँगे।\nकल बारिश होगी।", "hin_Deva"),
        ("आज मौसम अच्छा है | हम बाहर जाएँगे | कल बारिश होगी |", "hin_Deva"),
        ("ዛሬ አየሩ ጥሩ ነው፡፡ ወደ ውጭ እንሄዳለን፡፡ ነገ ዝናብ ይዘንባል።", "amh_Ethi"),
        ("오늘은 날씨가 좋았어요 그래서 공원에 갔어요 내일은 비가 온다고 합니다", "kor_Hang"),
    ],
)
def test_sentence_terminals_of_each_script(text, label):
    row = measure_text(text, label)
    assert (row.sentences, row.punctuated) == (3, 1)


def test_thai_has_sentences_and_no_punctuation_rule():
    assert measure_text(get_article_text("th-TH"), "tha_Thai").sentences >= 4
    assert "min_punctuated" not in get_profile("tha", "Thai").bounds


def test_code_and_tables_in_an_article_only_add_to_the_word_count():
    prose = get_article_text("en").split("\n")
    extra = ["x = 1;\n" * 40, *(f"{index} | 4.5 | 17" for index in range(30))]
    row = measure_text(prose + extra, kinds=[0] * len(prose) + [BlockKind.CODE] + [BlockKind.ROW] * 30)
    assert row == measure_text(prose)._replace(words=measure_text(prose).words + 80 + 90)


@pytest.mark.parametrize(
    ("label", "terms", "reporting"),
    [
        (
            "eng_Latn",
            "Online casinos offer free spins and free bets.",
            "The minister said the regulator wants a law.",
        ),
        (
            "eng_Latn",
            "Some watch porn, use a dildo or have anal sex.",
            "A doctor or a clinic can treat an infection or a disease.",
        ),
        (
            "deu_Latn",
            "Ein Online Casino wirbt mit Free Spins und Poker.",
            "Die Regierung plant ein Gesetz, sagte der Minister.",
        ),
    ],
)
def test_the_terms_of_news_and_health_reporting_offset_spam_terms(label, terms, reporting):
    def measure_spam_share(text):
        row = measure_text(text, label)
        return row.adult_terms + row.gambling_terms

    assert measure_spam_share(terms) > 0.2
    assert measure_spam_share(f"{terms} {reporting}") == 0
    assert measure_spam_share(f"{terms} {terms} {terms} {reporting}") > 0.1


def test_spam_needs_several_distinct_terms():
    assert (
        measure_text("The casino will open in May. The casino has a poker room and a roulette table.").gambling_terms
        == 0
    )
    assert measure_text("A study of porn: porn laws, porn use and pornography. Sex in Essex.").adult_terms == 0
    assert measure_text("카지노사이트를 찾나요? 바카라는 먹튀 없는 안전놀이터에서", "kor_Hang").gambling_terms > 0.5
    assert measure_text("สมัครบาคาร่าเว็บตรงรับเครดิตฟรี", "tha_Thai").gambling_terms > 0.2
    assert measure_text("Смотреть ПОРНО онлайн, минеты и шлюхи", "rus_Cyrl").adult_terms == 0.5


def test_profiles_rules_and_plan_keys_agree():
    names = {rule.name for rule in RULES}
    assert names == set(Filters.model_fields) - {"blocklist", "min_images", "max_images", "min_image_side"}
    assert {rule.measurement for rule in RULES if "score" not in rule.name} == set(Measurements._fields)
    profiles = [get_profile(*label.split("_")) for label in read_profile_lines() if "_" in label]
    assert len({profile.name[:3] for profile in profiles}) >= 100
    assert all(profile.stop_words and {*profile.bounds, *profile.interleaved} <= names for profile in profiles)


def test_a_word_list_profile_extends_its_script_profile():
    profile = get_profile("ton", "Latn")
    assert profile.bounds["min_words"] == get_profile("und", "Latn").bounds["min_words"]
    sentence = measure_text("Naʻe ʻalu ʻa e tamasiʻi ki he fale mo ʻene faʻee", "ton_Latn")
    assert sentence.stop_words > 3 * profile.bounds["min_stop_words"] > 0


def test_word_boundaries_match_icu():
    rng = random.Random(0)
    fragments = [*"ab Żółw  Ωд 1.,:'’-_\n\u0301\u200d\xad", "한글", "ภาษาไทย", "日本語", "カナ", "עב", "🙂", " ", "e.g"]
    fragments += [*';!?)\r\t"', "words", "ab, cd", "ab. Cd", "ab.\ncd"]
    for _ in range(4000):
        text = "".join(rng.choices(fragments, k=rng.randrange(30)))
        words = split_words(text)
        actual_words = [text[start : start + size] for start, size in zip(words.starts, words.lengths, strict=True)]
        assert actual_words == [segment for segment in WordBreaker(text, "und") if any(map(str.isalnum, segment))]


def test_batched_splitting_matches_splitting_each_text():
    rng = random.Random(0)
    fragments = [*"ab .,\n\r\u0301ﾞ#", "ภาษาไทย", "日本語", "word " * 500]
    texts = ["".join(rng.choices(fragments, k=rng.randrange(12))) for _ in range(500)]
    for text, batched in zip(texts, split_texts(texts), strict=True):
        unbatched = split_words(text)
        for name in ("hashes", "starts", "lengths", "has_letter", "flags", "gap_flags", "characters"):
            assert getattr(batched, name).tolist() == getattr(unbatched, name).tolist(), (text, name)


def test_lines_of_verse_are_not_short_lines():
    verse = ["Sah ein Knab ein Röslein stehn,", "Röslein auf der Heiden,", "War so jung und schön."]
    assert measure_text(verse, "deu_Latn").short_lines == 0
    assert measure_text(["Startseite", "Über uns und Team", "Kontakt."], "deu_Latn").short_lines == 1
