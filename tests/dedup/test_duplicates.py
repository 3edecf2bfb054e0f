import random
import subprocess
import sys
import textwrap
import unicodedata

import numpy as np
import pytest
from support import get_article_text

from vernacorpus_core.text.words import split_words
from vernacorpus_curation.dedup.duplicates import choose_band_size
from vernacorpus_curation.dedup.minhash import compute_signature


def estimate_similarity(left, right):
    minhashes = [np.frombuffer(compute_signature([text], split_words(text)).minhash, "<u2") for text in (left, right)]
    return (minhashes[0] == minhashes[1]).mean()


def make_shingles(words):
    return set(zip(*(words[offset:] for offset in range(5)), strict=False))


def test_minhash_covers_the_whole_of_a_long_text():
    words = [f"word{index}" for index in range(12_000)]
    assert 0.35 < estimate_similarity(" ".join(words), " ".join(words[:6000])) < 0.65


def test_minhash_equals_the_result_of_the_public_datasketch_api():
    from datasketch import MinHash

    text = " ".join(f"word{index}" for index in range(1500))
    words = split_words(text)
    expected = MinHash(128, hashfunc=int, scheme="affine32")
    for shingle_hash in words.hash_ngrams(5).tolist():
        expected.update(shingle_hash >> 32)
    assert compute_signature([text], words).minhash == bytes(expected.hashvalues.astype("<u2"))


def test_minhash_imports_no_scipy_and_leaves_datasketch_importable():
    program = """
        import sys
        from vernacorpus_curation.dedup.minhash import load_empty_minhash
        load_empty_minhash()
        assert "scipy" not in sys.modules
        import datasketch
        assert datasketch.MinHashLSH and datasketch.minhash.MinHash
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)


def test_band_size_grows_with_the_threshold():
    assert choose_band_size(0.7) == 6
    assert choose_band_size(0.4) < choose_band_size(0.6) < 6 < choose_band_size(0.9)


def test_diacritics_distinguish_words():
    texts = [f"con {word} ở trên đồi" for word in "ma má mà mả mã mạ".split()]
    assert all(estimate_similarity(left, right) < 0.1 for left in texts for right in texts if left != right)
    assert estimate_similarity("ไม้ต้นนี้สูงมาก", "ไม่ต้นนี้สูงมาก") < 0.5


def test_earliest_of_identical_pages_survives(run_curation):
    text = [get_article_text("pl-PL")]
    kept, rejected = run_curation(
        [("https://a.example/", text, "2025-06-01"), ("https://b.example/", text, "2024-01-01")]
    )
    assert [(url, row["minhash_cluster_size"]) for url, row in kept.items()] == [("https://b.example/", 2)]
    assert [(row["reason"], row["detail"]) for row in rejected.values()] == [("exact_duplicate", "https://b.example/")]


@pytest.mark.parametrize("locale", ["vi-VN", "ko-KR"])
def test_nfd_text_is_an_exact_duplicate_of_nfc(run_curation, locale):
    forms = {
        f"https://{form}.example/": [unicodedata.normalize(form, get_article_text(locale))] for form in ("NFC", "NFD")
    }
    assert [row["reason"] for row in run_curation(forms, [locale])[1].values()] == ["exact_duplicate"]


def test_longer_copy_survives(run_curation, factory):
    text = factory.make_article(paragraph_count=12)
    kept, rejected = run_curation({"https://a.example/": text[:-1], "https://b.example/": text})
    assert list(kept) == ["https://b.example/"]
    assert rejected["https://a.example/"]["reason"] == "near_duplicate"


def test_similarity_is_not_transitive(run_curation, factory):
    text = factory.make_article(paragraph_count=44)
    pages = {f"https://s{start}.example/": text[start : start + 20] for start in range(24)}
    kept, rejected = run_curation(pages, dedup={"boilerplate": False})
    assert 3 <= len(kept) <= 8
    for url, row in rejected.items():
        duplicate = set(pages[url])
        survivor = set(pages[row["detail"]])
        assert row["detail"] in kept
        assert len(duplicate & survivor) / len(duplicate | survivor) > 0.55


@pytest.mark.parametrize(
    ("min_similarity", "max_similarity", "min_rate", "max_rate"), [(0.80, 0.82, 0.98, 1), (0.45, 0.50, 0, 0)]
)
def test_pairs_are_merged_by_similarity(run_curation, factory, min_similarity, max_similarity, min_rate, max_rate):
    rng = random.Random(1)
    pages = {}
    while len(pages) < 300:
        words = factory.make_sentence("pl-PL", 1500).split()
        edited_words = [word[::-1] + "a" if rng.random() < (1 - min_similarity) / 8 else word for word in words]
        left = make_shingles(words)
        right = make_shingles(edited_words)
        if min_similarity <= len(left & right) / len(left | right) <= max_similarity:
            pages |= {
                f"https://s{len(pages) + side}.example/": [" ".join(version)]
                for side, version in enumerate((words, edited_words))
            }
    assert min_rate <= sum(row["stage"] == "dedup" for row in run_curation(pages)[1].values()) / 150 <= max_rate


def test_same_url_is_a_duplicate_only_with_similar_text(run_curation, factory):
    text = factory.make_article(paragraph_count=10)
    revised = text[:7] + factory.make_article(paragraph_count=2)
    variant_url = "http://www.a.example/x/?utm_source=feed#top"
    pages = {"https://a.example/x": text, variant_url: revised, "https://a.example/x/": factory.make_article()}
    _, rejected = run_curation(pages | {"https://b.example/x": revised[1:-2] + factory.make_article(paragraph_count=4)})
    assert {url: row["reason"] for url, row in rejected.items()} == {variant_url: "url_duplicate"}
    assert len(run_curation(pages, dedup={"url_threshold": 0})[0]) == 1


def test_short_pages_are_distinguished_by_numbers_but_not_by_dates(run_curation, factory):
    text = factory.make_sentence("pl-PL", 560)
    results = ["4, 8 i 15. 2024-01-02", "16, 23 i 42. 2024-01-02", "4, 8 i 15. 2025-03-04"]
    kept, rejected = run_curation(
        {f"https://a.example/{index}": [f"{text} Wynik: {result}"] for index, result in enumerate(results)}
    )
    assert "https://a.example/1" in kept
    assert [row["reason"] for row in rejected.values()] == ["near_duplicate"]


def test_varieties_are_deduplicated_together(run_curation, factory):
    text = [get_article_text("es-MX")]
    kept, rejected = run_curation({"https://a.example.es/": text, "https://b.example.mx/": text}, ["es-ES", "es-MX"])
    assert [row["locale"] for row in (*kept.values(), *rejected.values())] == ["es-ES", "es-MX"]


def test_rejected_copy_does_not_displace_another(run_curation):
    text = [get_article_text("pl-PL")]
    kept, _ = run_curation({"https://a.example/": text, "https://b.example/": text}, exclude=["a.example"])
    assert list(kept) == ["https://b.example/"]


def test_copies_without_a_url_are_exact_duplicates(run_curation):
    kept, rejected = run_curation([(None, [get_article_text("pl-PL")])] * 2)
    assert (rejected[None]["reason"], rejected[None]["detail"]) == ("exact_duplicate", kept[None]["id"])


def test_texts_that_are_equal_without_boilerplate_are_duplicates(run_curation, factory):
    articles = [factory.make_article(paragraph_count=2) for _ in range(25)]
    pages = {}
    for site in ("a", "b"):
        footer = factory.make_sentence("pl-PL", 400)
        pages |= {f"https://{site}.example/{index}": [*article, footer] for index, article in enumerate(articles)}
    kept, rejected = run_curation(pages)
    assert sorted(row["text"] for row in kept.values()) == sorted(map("\n".join, articles))
    assert {row["minhash_cluster_size"] for row in kept.values()} == {2}
    assert all(row["reason"] == "exact_duplicate" and row["detail"] in kept for row in rejected.values())


@pytest.mark.parametrize("has_footer", [False, True])
def test_texts_that_are_equal_after_masking_are_duplicates(run_curation, factory, has_footer):
    text = factory.make_sentence("pl-PL", 200)
    footer = [factory.make_sentence("pl-PL", 200)] * has_footer
    pages = {f"https://a.example/{index}": [f"{text} Tel. +48 601 234 5{index}7.", *footer] for index in range(6)}
    pages["https://b.example/copy"] = pages["https://a.example/5"]
    kept, _ = run_curation(pages)
    assert [(row["text"], row["minhash_cluster_size"]) for row in kept.values()] == [(f"{text} Tel. <PHONE>.", 7)]


JAPANESE_ARTICLE = [
    "町の図書館は来月から開館時間を延長し、仕事帰りの住民も本を借りられるようにすると発表しました。"
    "館長によると、昨年の調査では夕方以降の利用を望む声が最も多く寄せられたということです。",
    "新しい閲覧室には地域の歴史に関する資料が集められ、古い地図や写真を自由に見ることができます。"
    "子ども向けの読み聞かせも毎週土曜日に開かれる予定で、参加を希望する家族はすでに定員を超えています。",
    "一方で、職員の負担が増えることを心配する意見もあり、町は学生の協力者を募集することにしました。"
    "応募した人は研修を受けたあと、返却された本の整理や利用者の案内を担当することになります。",
]


@pytest.mark.parametrize("width", [30, 40, 72])
@pytest.mark.parametrize("locale", ["th-TH", "ja", "pl-PL"])
def test_intact_text_survives_its_hard_wrapped_copy(run_curation, locale, width):
    intact = JAPANESE_ARTICLE if locale == "ja" else get_article_text(locale).split("\n")
    pages = {"https://z.example/": intact}
    pages["https://a.example/"] = [line for paragraph in intact for line in textwrap.wrap(paragraph, width)]
    if locale != "pl-PL":
        text = "".join(intact)
        pages["https://b.example/"] = [text[start : start + width] for start in range(0, len(text), width)]
    kept, rejected = run_curation(pages, [locale])
    assert list(kept) == ["https://z.example/"]
    assert {row["reason"] for row in rejected.values()} == {"near_duplicate"}


def test_identical_texts_with_different_language_labels_are_duplicates(run_curation):
    text = ["Mereka datang ke rumah itu dengan anak-anak dan makan bersama pada malam hari."]
    kept, rejected = run_curation({"https://a.example.id/": text, "https://a.example.my/": text}, ["id", "ms"])
    assert {row["language"] for row in (*kept.values(), *rejected.values())} == {"ind", "msa"}
    assert [row["reason"] for row in rejected.values()] == ["exact_duplicate"]
