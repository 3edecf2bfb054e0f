import json

import pytest
from support import generate_documents, make_warc_record, read_corpus, read_rejects, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus_core.text.license_names import is_license_allowed, parse_license_value

URL = "https://creativecommons.org/licenses/by-sa/4.0/"
LINK = f'<a href="{URL}">CC BY-SA 4.0</a>'
DECLARED_LINK = f'<a rel="license" href="{URL}">CC BY-SA 4.0</a>'
OTHER_LINK = LINK.replace("by-sa", "by-nc")


def make_page(markup, text="An article."):
    paragraphs = "".join(f"<p>{line}</p>" for line in text.splitlines())
    return f"<html><body><article>{paragraphs}</article>{markup}</body></html>".encode()


def make_json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    "markup",
    [
        f'<link rel="license" href="{URL}">',
        f'<meta name="DC.rights" content="{URL}">',
        '<meta name="dcterms.license" content="CC BY-SA 4.0">',
        make_json_ld({"@graph": [{"@type": "NewsArticle", "license": URL}]}),
        f"<footer><p>Treść na licencji {LINK}</p></footer>",
        f'<div class="sidebar"><a href="{URL}deed.ko"><img src="badge.png"></a></div>',
        f"<footer>Text and photos: {LINK}</footer>",
        f"<main><p>This work is licensed under {DECLARED_LINK}.</p></main>",
        f"<figure><img src=a.jpg><figcaption>{OTHER_LINK}</figcaption></figure><footer>{LINK}</footer>",
    ],
)
def test_page_license_is_read(markup):
    assert vernacorpus.extract(make_page(markup), url="https://a.example/").license == "cc-by-sa-4.0"


@pytest.mark.parametrize(
    "markup",
    [
        "",
        f"<figure><img src=a.jpg><figcaption>Ola, {DECLARED_LINK}</figcaption></figure>",
        f"<main><img src=a.jpg> <p>Ola, {DECLARED_LINK}</p></main>",
        f"<main><p>Zdjęcie: Ola, {DECLARED_LINK}</p></main>",
        f"<main><p>The museum has released its catalogue under {LINK} this week.</p></main>",
        f'<div class="has-sidebar"><p>The museum chose {LINK} for its catalogue.</p></div>',
        f"<footer>Icons by Ola, {LINK}</footer>",
        f"<footer><p>{LINK}</p><p>{OTHER_LINK}</p></footer>",
        f"<footer>{LINK.replace('creativecommons.org', 'notcreativecommons.org')}</footer>",
        f"<!-- {DECLARED_LINK} -->",
        make_json_ld({"@type": "Article", "image": {"@type": "ImageObject", "license": URL}}),
        make_json_ld({"@type": "ImageObject", "license": URL}),
    ],
)
def test_credits_and_mentions_are_not_the_page_license(markup):
    assert vernacorpus.extract(make_page(markup), url="https://a.example/").license is None


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("CC BY-SA 4.0", "cc-by-sa-4.0"),
        ("CC-BY", "cc-by"),
        ("Creative Commons Attribution-NonCommercial-NoDerivs 3.0 Unported (CC BY-NC-ND 3.0)", "cc-by-nc-nd-3.0"),
        ("Creative Commons - Attribution - https://creativecommons.org/licenses/by/4.0/", "cc-by-4.0"),
        ("http://creativecommons.org/licenses/by-nd-nc/1.0/de/deed.en", "cc-by-nc-nd-1.0-de"),
        ("CC0", "cc0-1.0"),
        ("cc0-1.0", "cc0-1.0"),
        ("Public Domain", "public-domain"),
        (["Apache-2.0"], "apache-2.0"),
        ("ask ola@mail.example", None),
        ("not CC BY", None),
        ("Attribution 4.0 International (CC BY 4.0)", "cc-by-4.0"),
        ("CC0 1.0 Universal (CC0 1.0) Public Domain Dedication", "cc0-1.0"),
        ("CC BY 3.0 (DE)", "cc-by-3.0-de"),
        ("CC BY 4.0 (International)", "cc-by-4.0"),
        ("CC0 (Public Domain)", "cc0-1.0"),
        ("CC BY 4.0 (non-commercial use only)", None),
        ("CC BY (CC BY-NC)", None),
        ("unknown", None),
        (7, None),
    ],
)
def test_license_values_are_normalized(value, expected):
    assert parse_license_value(value) == expected


def test_name_matches_its_versions_but_no_stricter_license():
    identifiers = ["cc-by", "cc-by-3.0", "cc-by-3.0-de", "cc-by-4.0", "cc-by-nc", "cc-by-nc-3.0", None]
    assert [name for name in identifiers if is_license_allowed(name, ["cc-by"])] == identifiers[:4]
    assert [name for name in identifiers if is_license_allowed(name, ["cc-by-3.0"])] == identifiers[1:3]


def test_plan_keeps_only_the_named_licenses(tmp_path):
    texts = generate_documents("pl-PL", 5)
    records = [
        make_warc_record("https://a.example/1", make_page(f"<footer>{LINK}</footer>", texts[0])),
        make_warc_record("https://b.example/1", make_page(f"<footer>{OTHER_LINK}</footer>", texts[1])),
    ]
    rows = [
        {"text": texts[2], "License": "CC0"},
        {"text": texts[3], "metadata": {"licence": URL}},
        # This longer copy would displace the licensed page in deduplication.
        {"text": f"{texts[0]} To jest koniec tekstu."},
    ]
    inputs = [write_warc(tmp_path / "a.warc.gz", records), write_jsonl(tmp_path / "b.jsonl", rows)]
    workspace = tmp_path / "w"
    vernacorpus.curate(
        write_plan(tmp_path, ["pl"], licenses=["CC0", "cc-by", "cc-by-sa"]), workspace=workspace, input=inputs
    )
    expected_licenses = ["cc-by-sa-4.0", "cc-by-sa-4.0", "cc0-1.0"]
    assert sorted(row["license"] for row in read_corpus(workspace)) == expected_licenses
    assert sorted(row["reason"] for row in read_rejects(workspace)) == ["no_license", "other_license"]
    plan = write_plan(tmp_path, ["pl"], licenses=["cc0"])
    with pytest.raises(vernacorpus.UserError, match="Run `vernacorpus curate`"):
        vernacorpus.mix(plan, workspace=workspace)
    vernacorpus.curate(plan, workspace=tmp_path / "again", input=workspace / "corpus")
    assert [row["license"] for row in read_corpus(tmp_path / "again")] == ["cc0-1.0"]


def test_misspelt_license_is_refused(tmp_path):
    with pytest.raises(vernacorpus.UserError, match="cc-by-nc-sa"):
        vernacorpus.curate(write_plan(tmp_path, ["pl"], licenses=["cc-bysa"]), workspace=tmp_path / "w")
