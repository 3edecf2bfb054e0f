import pytest
from support import make_warc_record, read_corpus, read_rejects, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus_core.text.words import split_words
from vernacorpus_curation.dedup import refilter

LOCALES = ["pl-PL", "en", "ko-KR", "vi-VN", "es-ES", "sr-Cyrl-RS"]
LANGUAGES = [locale.partition("-")[0] for locale in LOCALES]


def get_paragraphs(rows):
    return {url: row["text"].split("\n") for url, row in rows.items()}


@pytest.mark.parametrize("notice_index", [0, 1, 10])
@pytest.mark.parametrize("page_counts", [(4, 4, 4, 4, 4, 4), (6, 6, 2, 2, 1, 1)])
def test_notice_is_removed_in_six_languages(run_curation, factory, page_counts, notice_index):
    notices = [factory.make_sentence(locale, 170) for locale in LOCALES]
    site, articles = {}, {}
    for index in range(6):
        titles = [factory.make_sentence(locale, 30) for locale in LOCALES]
        for tag, count, notice, title, text in zip(
            LANGUAGES, page_counts, notices, titles, factory.make_translations(*LOCALES, paragraph_count=9), strict=True
        ):
            if index < count:
                paragraphs = articles[f"https://urzad.example/{tag}/{index}"] = [title, *text]
                site[f"https://urzad.example/{tag}/{index}"] = [
                    *paragraphs[:notice_index],
                    notice,
                    *paragraphs[notice_index:],
                ]
    assert get_paragraphs(run_curation(site, LANGUAGES)[0]) == articles


def test_translated_notice_is_matched_by_its_numbers(run_curation, factory):
    notice = factory.make_sentence("en", 120, "679 2016")
    site = {f"https://a.example/{index}": [*factory.make_article("en"), notice] for index in range(5)}
    first = factory.make_article()
    second = factory.make_article()
    site["https://a.example/x"] = [*first, factory.make_sentence("pl-PL", 130, "2016 679")]
    site["https://a.example/y"] = second
    assert get_paragraphs(run_curation(site)[0]) == {"https://a.example/x": first, "https://a.example/y": second}


def test_translation_without_the_notice_keeps_its_last_paragraph(run_curation, factory):
    english, polish = factory.make_translations("en", "pl-PL")
    notice = factory.make_sentence("en", len(english[-1]))
    site = {f"https://a.example/en/{index}": [*factory.make_article("en"), notice] for index in range(1, 5)}
    kept, _ = run_curation(site | {"https://a.example/en/0": [*english, notice], "https://a.example/pl/0": polish})
    assert get_paragraphs(kept) == {"https://a.example/pl/0": polish}


def test_cross_site_paragraph_is_removed_unless_it_is_a_quotation(run_curation, factory):
    notice = factory.make_sentence("pl-PL", 150)
    quotation = f"„{factory.make_sentence('pl-PL', 120)}”"
    pages = {f"https://s{index}.example/": [quotation, *factory.make_article()] for index in range(10)}
    assert get_paragraphs(run_curation({url: [*text, notice] for url, text in pages.items()})[0]) == pages


def test_small_site_keeps_repeated_paragraphs_inside_the_body(run_curation, factory):
    quoted = factory.make_sentence("pl-PL", 150)
    pages = {
        f"https://a.example/{index}": [*factory.make_article(), quoted, "Składniki:", *factory.make_article()]
        for index in range(4)
    }
    assert get_paragraphs(run_curation(pages)[0]) == pages


def test_reposted_article_keeps_one_complete_copy(run_curation, factory):
    text = factory.make_article(paragraph_count=10)
    pages = {f"https://s{index % 12}.example/{index}": text for index in range(48)}
    assert list(get_paragraphs(run_curation(pages)[0]).values()) == [text]


def test_syndicated_article_is_not_boilerplate(run_curation, factory):
    text = factory.make_article(paragraph_count=10)
    pages = {f"https://s{index}.example/": text + factory.make_article(paragraph_count=6) for index in range(10)}
    assert all(paragraphs[:10] == text for paragraphs in get_paragraphs(run_curation(pages)[0]).values())


def test_post_is_not_trimmed_when_tag_pages_repeat_it(run_curation, factory):
    post = factory.make_article()
    pages = {f"https://a.example/tag/{index}": post + factory.make_article(paragraph_count=9) for index in range(3)}
    assert get_paragraphs(run_curation(pages | {"https://a.example/post": post})[0])["https://a.example/post"] == post


def test_trimmed_document_is_recounted_and_refiltered(run_curation, factory):
    notice = factory.make_sentence("pl-PL", 400)
    pages = {f"https://a.example/{index}": [*factory.make_article(), notice] for index in range(4)}
    kept, rejected = run_curation(
        pages | {"https://a.example/stub": [factory.make_sentence("pl-PL", 130), notice]}, filters={"min_words": 40}
    )
    assert rejected["https://a.example/stub"]["stage"] == "boilerplate"
    assert rejected["https://a.example/stub"]["reason"] == "min_words"
    assert all(abs(row["tokens"] - len(row["text"].split())) < 5 for row in kept.values())
    assert get_paragraphs(run_curation(pages, dedup={"boilerplate": False})[0]) == pages


def test_new_threshold_measures_only_uncached_documents(tmp_path, factory, monkeypatch):
    notice = factory.make_sentence("pl-PL", 200)
    measured_texts = []
    texts = [[*factory.make_article(paragraph_count=3 + 2 * index), notice] for index in range(8)]
    rows = [{"url": f"https://a.example/{index}", "text": "\n".join(text)} for index, text in enumerate(texts)]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    monkeypatch.setattr(refilter, "split_words", lambda text: measured_texts.append(text) or split_words(text))

    def run_with_threshold(workspace, min_words):
        plan = write_plan(tmp_path, ["pl"], filters={"min_words": min_words})
        measured_texts.clear()
        vernacorpus.curate(plan, workspace=tmp_path / workspace, input=source, workers=1)
        return len(measured_texts), read_corpus(tmp_path / workspace), read_rejects(tmp_path / workspace)

    min_words = len(split_words("\n".join(texts[2])))
    assert run_with_threshold("w", min_words)[0] == 6
    assert run_with_threshold("w", 1) == (2, *run_with_threshold("fresh", 1)[1:])
    for cache_file in (tmp_path / "w/stages/dedup/refilter_part").glob("*/*.parquet"):
        data = cache_file.read_bytes()
        cache_file.write_bytes(data[:200] + bytes(20) + data[220:])
    assert run_with_threshold("w", min_words) == run_with_threshold("fresh again", min_words)


def test_a_table_or_a_list_keeps_the_last_entries_that_other_pages_share(tmp_path, factory):
    last_step = factory.make_sentence("pl-PL", 90)
    endings = {
        "table": "<table><tr><th>Długość<td>{0} km<tr><th>Trudność<td>Łatwa</table>",
        "list": f"<ol><li>{{1}}<li>{last_step}</ol>",
    }
    records = []
    for name, ending in endings.items():
        for index in range(6):
            paragraphs = "".join(f"<p>{paragraph}</p>" for paragraph in factory.make_article())
            html = f"<article>{paragraphs}{ending.format(index, factory.make_sentence('pl-PL', 90))}</article>"
            records.append(make_warc_record(f"https://{name}.example/{name}-{index}-x", html.encode()))
    input_path = write_warc(tmp_path / "in.warc.gz", records)
    vernacorpus.curate(write_plan(tmp_path, ["pl"], filters="off"), workspace=tmp_path / "w", input=input_path)
    last_lines = [row["text"].rpartition("\n")[2] for row in read_corpus(tmp_path / "w")]
    assert sorted(last_lines) == sorted(["Trudność\tŁatwa", last_step] * 6)
