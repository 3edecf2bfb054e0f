import pytest
from language_pages import make_page_record
from support import get_article_text, read_corpus, read_rejects, write_plan, write_warc

import vernacorpus

SPANISH = (
    "La biblioteca del barrio abre sus puertas todos los días y recibe a muchos lectores de todas las edades.\n"
    "Los niños leen cuentos por la tarde, mientras que los mayores prefieren la historia y las novelas."
)
# This text is identical in Serbian, Croatian and Bosnian.
AMBIGUOUS_TEXT = "Naš grad ima veliki park i mnogo starih kuća, a ljudi su dobri i rado pomažu jedni drugima svaki dan."


def curate_records(directory, locales, records):
    """Return the kept and rejected rows of each URL."""
    workspace = directory / "workspace"
    input_path = write_warc(directory / "input.warc.gz", records)
    vernacorpus.curate(write_plan(directory, locales), workspace=workspace, input=input_path, workers=1)
    rows_by_url = {}
    for row in read_corpus(workspace) + read_rejects(workspace):
        rows_by_url.setdefault(row["url"], []).append(row)
    return rows_by_url


def get_locales_or_reasons(rows_by_url):
    return {url: [row["locale"] or row["reason"] for row in rows] for url, rows in rows_by_url.items()}


def test_varieties_follow_the_evidence(tmp_path):
    self_link = "<link rel=alternate hreflang=es-MX href=https://d.example.com/mx>"
    cases = {
        "https://a.example.mx/": ("es-MX", {}),
        "https://b.example.com/": ("es-MX", {"lang": "es-MX"}),
        "https://c.example.com.ar/": ("es-AR", {"lang": "es-ES"}),
        "https://d.example.com/mx": ("es-MX", {"head": self_link}),
        "https://e.example.es/": ("es", {"lang": "es-ES", "locale": "es-MX", "proxy_country": "MX"}),
        "https://f.example.com/": ("es", {"locale": "es-MX", "proxy_country": "MX"}),
        "https://g.example.com/": ("es-MX", {"locale": "es-MX", "headers": "Vary: Accept-Language\r\n"}),
        "https://h.example/": ("es-MX", {"seed": "https://h.example/", "seed_origin": "crux:MX"}),
        "https://i.example.co/": ("es", {}),
    }
    rows = curate_records(
        tmp_path,
        ["es-MX", "es-AR", "es"],
        [make_page_record(url, SPANISH, **page_options) for url, (_, page_options) in cases.items()],
    )
    assert get_locales_or_reasons(rows) == {url: [locale] for url, (locale, _) in cases.items()}


def test_each_locale_gets_the_variant_that_the_site_negotiated(tmp_path):
    url = "https://a.example.com/"
    records = [
        make_page_record(url, SPANISH, locale="es-MX"),
        make_page_record(url, SPANISH.replace("niños", "chicos"), locale="es-AR"),
    ]
    rows = curate_records(tmp_path, ["es-MX", "es-AR"], records)[url]
    assert {row["locale"]: "chicos" in row["text"] for row in rows} == {"es-MX": False, "es-AR": True}


def test_text_without_a_locale_is_rejected_with_the_remedy(tmp_path):
    rows = curate_records(
        tmp_path,
        ["es-MX"],
        [make_page_record("https://a.example.com/", SPANISH), make_page_record("https://a.example.es/", SPANISH)],
    )
    assert list(get_locales_or_reasons(rows).values()) == [["no_variety_evidence"], ["other_variety"]]
    assert all("add `es` to the plan" in row["detail"] for (row,) in rows.values())


def test_korean_on_a_com_host_is_assigned_to_korea_despite_its_markup(tmp_path):
    ((row,),) = curate_records(
        tmp_path, ["ko-KR", "en"], [make_page_record("https://a.example.com/", get_article_text("ko-KR"), lang="en-US")]
    ).values()
    assert (row["locale"], row["variety_evidence"]) == ("ko-KR", "language")
    assert len(row["paragraph_scores"]) == len(row["text"].split("\n"))


def test_english_on_a_polish_site_is_not_polish(tmp_path):
    rows = curate_records(
        tmp_path,
        ["pl-PL"],
        [
            make_page_record("https://a.example.pl/", get_article_text("en"), lang="pl"),
            make_page_record("https://b.pl/", get_article_text("pl-PL")),
        ],
    )
    assert get_locales_or_reasons(rows) == {"https://a.example.pl/": ["other_language"], "https://b.pl/": ["pl-PL"]}


def test_scripts_are_separate_locales(tmp_path):
    tags = ("sr-Cyrl-RS", "sr-Latn-RS")
    rows = curate_records(
        tmp_path, list(tags), [make_page_record(f"https://a.example/{tag}", get_article_text(tag)) for tag in tags]
    )
    assert get_locales_or_reasons(rows) == {f"https://a.example/{tag}": [tag] for tag in tags}


@pytest.mark.parametrize(
    ("locale", "distinctive_text"),
    [
        ("sr-Latn", "Predsednik opštine je rekao da će deca tokom leta imati više mesta i vremena za fudbal."),
        ("hr", "Tijekom siječnja tisuću djece iz općine putovat će vlakom na nogomet, rekao je tjedan prije."),
    ],
)
def test_site_votes_resolve_a_close_language(tmp_path, locale, distinctive_text):
    records = [make_page_record(f"https://a.example/{index}", f"{distinctive_text} {index}") for index in range(8)]
    rows = curate_records(
        tmp_path, ["sr-Latn", "hr", "bs"], [*records, make_page_record("https://a.example/open", AMBIGUOUS_TEXT)]
    )
    assert get_locales_or_reasons(rows)["https://a.example/open"] == [locale]


def test_an_hreflang_url_with_a_long_run_of_slashes_is_compared(tmp_path):
    """A backtracking pattern for trailing slashes needs hours for this URL."""
    url = "https://a.example.com/mx"
    links = f'<link rel=alternate hreflang=es-AR href="{url}{"/" * 2_000_000}x">'
    links += f'<link rel=alternate hreflang=es-MX href="{url}/">'
    rows = curate_records(tmp_path, ["es-MX", "es-AR"], [make_page_record(url, SPANISH, head=links)])
    assert get_locales_or_reasons(rows) == {url: ["es-MX"]}
