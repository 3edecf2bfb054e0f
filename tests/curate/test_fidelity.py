"""The corpus says what the source said: formats, legacy encodings, and an account of every removed paragraph."""

import unicodedata

import pytest
from support import (
    generate_documents,
    get_article_text,
    make_warc_record,
    read_corpus,
    read_rejects,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus.commands import explain

ENGLISH = "The committee will publish its final report next spring, and you can write to anna@mail.example about it."
TURKISH = (
    "Belediye meclisi dün akşam yapılan toplantıda gelecek yılın bütçesini uzun bir tartışmanın ardından kabul etti.\n"
    "Bütçenin büyük bir bölümü okullara ve şehrin kuzeyindeki yolların onarımına ayrılacak.\n"
    "Muhalefet ise kararın halka danışılmadan alındığını söyleyerek mahkemeye başvuracağını açıkladı."
)


def make_page(text, extra_html=""):
    title, first, *others = text.split("\n")
    return f"<article><h1>{title}</h1><p>{first}</p>{extra_html}<p>{'</p><p>'.join(others)}</p></article>"


def curate_input(tmp_path, path, locales=("pl",), **plan_keys):
    plan = write_plan(tmp_path, list(locales), **plan_keys)
    vernacorpus.curate(plan, workspace=tmp_path / "workspace", input=path, workers=1)
    return read_corpus(tmp_path / "workspace")


def test_changing_the_text_format_keeps_ids_and_parses_no_html(tmp_path):
    extra_html = "<ol start=3><li>Napisz na adres jan@mail.example<li>Czekaj na odpowiedź</ol><pre>ls -l</pre>"
    page = make_page(get_article_text("pl-PL"), extra_html)
    warc = write_warc(tmp_path / "a.warc.gz", [make_warc_record("https://a.example/a", page.encode())])
    (plain,) = curate_input(tmp_path, warc)
    stage_files = {path: path.stat().st_mtime_ns for path in tmp_path.glob("workspace/stages/extract/*")}
    (markdown,) = curate_input(tmp_path, warc, text_format="markdown")
    assert stage_files
    assert stage_files == {path: path.stat().st_mtime_ns for path in tmp_path.glob("workspace/stages/extract/*")}
    assert (markdown["id"], markdown["tokens"]) == (plain["id"], plain["tokens"])
    assert markdown["text"].startswith("# ")
    assert "\n\n3. Napisz na adres \\<EMAIL>\n4. Czekaj na odpowiedź\n\n```\nls -l\n```\n\n" in markdown["text"]
    assert len(markdown["paragraph_scores"]) == len(markdown["text"].split("\n"))


def test_plain_text_input_is_not_escaped_as_markdown(tmp_path):
    text = get_article_text("pl-PL") + "\nTo kosztuje *tylko* 5 $ za sztukę, jak podaje sprzedawca."
    (document,) = curate_input(tmp_path, write_jsonl(tmp_path / "a.jsonl", [{"text": text}]), text_format="markdown")
    assert document["text"] == text


def test_removed_paragraphs_are_explained_and_counted(tmp_path, capsys):
    footer = "Wszelkie prawa zastrzeżone, a kopiowanie treści bez zgody redakcji naszego portalu jest zabronione."
    texts = generate_documents("pl-PL", 6)
    texts[0] += f"\n{ENGLISH}"
    rows = [{"url": f"https://a.example/{index}", "text": f"{text}\n{footer}"} for index, text in enumerate(texts)]
    assert len(curate_input(tmp_path, write_jsonl(tmp_path / "a.jsonl", rows))) == 6
    plan = tmp_path / "plan.yaml"
    workspace = tmp_path / "workspace"
    (document,) = vernacorpus.explain(plan, rows[0]["url"], workspace=workspace)["documents"]
    assert document["removed_paragraphs"] == [
        {"reason": "other_language", "text": ENGLISH.replace("anna@mail.example", "<EMAIL>")},
        {"reason": "boilerplate", "text": footer},
    ]
    explain.command(plan, rows[0]["url"], workspace)
    assert f"paragraph removed as boilerplate: {footer}" in capsys.readouterr().out
    coverage = vernacorpus.coverage(plan, workspace=workspace)
    assert coverage.locales["pl"].removed_paragraphs == {"boilerplate": 6, "other_language": 1}

    write_plan(tmp_path, ["pl"], exclude=["a.example"])
    assert footer not in str(vernacorpus.explain(plan, rows[0]["url"], workspace=workspace))


@pytest.mark.parametrize(
    ("locale", "text", "encoding"), [("pl", get_article_text("pl-PL"), "iso8859-2"), ("tr", TURKISH, "cp1254")]
)
def test_page_with_a_wrong_charset_is_rejected(tmp_path, locale, text, encoding):
    body = make_page(text).encode(encoding, "xmlcharrefreplace")
    records = [
        make_warc_record(f"https://{name}.example/a", body, f"text/html; charset={charset}")
        for name, charset in (("right", encoding), ("wrong", "ISO-8859-1"))
    ]
    corpus = curate_input(tmp_path, write_warc(tmp_path / "a.warc.gz", records), [locale], filters={"min_words": 20})
    assert [document["text"] for document in corpus] == [unicodedata.normalize("NFC", text)]
    assert [reject["reason"] for reject in read_rejects(tmp_path / "workspace")] == ["damaged_text"]
