import json

import pytest
from language_pages import make_page_record
from support import read_corpus, read_rejects, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus.commands.explain import command as explain_command
from vernacorpus_core.text.langid.varieties import classify_variety
from vernacorpus_curation.stages.place.url_regions import find_url_regions

LOCALES = ["es-MX", "es-ES", "es-AR", "es", "pt-PT", "pt-BR", "pt"]
NEUTRAL = (
    "La biblioteca del barrio abre sus puertas todos los días y recibe a muchos lectores de todas las edades.\n"
    "Los niños leen cuentos por la tarde, mientras que los mayores prefieren la historia y las novelas."
)
PENINSULAR = (
    "El alcalde ha explicado que el nuevo aparcamiento ha tenido un coste de dos millones de euros.\n"
    "Los vecinos han grabado un vídeo con el móvil y han pedido un ordenador para el centro, según ha informado."
)
ARGENTINE = (
    "El intendente contó que los pibes llegaron acá en subte, luego de un pedido de los vecinos a fines de marzo.\n"
    "El gobernador expresó que la nafta subió veinte pesos en el conurbano y que el gobierno no dio respuestas."
)
MEXICAN = (
    "Los chavos platicaron en la banqueta luego de salir de la alberca, y compraron elotes en el tianguis.\n"
    "El gobernador expresó que la colegiatura subió veinte pesos y que el gobierno no dio respuestas."
)
AMERICAN = (
    "Luego de un pedido de los periodistas, el gobernador expresó que el gobierno pagará mil pesos a fines de mes.\n"
    "La presidenta contó que el negocio quedó a cargo de la empresa, y agregó que acá nadie llamó por celular."
)
EUROPEAN_PORTUGUESE = (
    "A equipa está a preparar um novo projecto e referiu que o utilizador pode guardar o ficheiro no telemóvel.\n"
    "Os comboios estão a circular com atraso até ao fim do mês, e o registo custa dez euros."
)
BRAZILIAN = (
    "A equipe está preparando um novo aplicativo, e você pode acessar o arquivo na tela do celular com a senha.\n"
    "O prefeito disse que ele vai de ônibus, e que o usuário paga somente dez reais em uma viagem."
)


def curate_input(directory, input_path):
    """Return the locale and the evidence of each URL."""
    plan = write_plan(directory, LOCALES, filters="off", dedup="off")
    vernacorpus.curate(plan, workspace=directory / "w", input=input_path, workers=1)
    assert not read_rejects(directory / "w")
    return {row["url"]: (row["locale"], row["variety_evidence"]) for row in read_corpus(directory / "w")}


def curate_pages(directory, records):
    return curate_input(directory, write_warc(directory / "input.warc.gz", records))


def render_json_ld(**properties):
    return f'<script type="application/ld+json">{json.dumps(properties)}</script>'


def wrap_text(lang, text):
    return f"<div lang={lang}>\n{text}\n</div>"


def test_each_form_of_markup_gives_the_region(tmp_path):
    og_locale = '<meta property="og:locale" content="es_MX">'
    address = {"addressCountry": {"@type": "Country", "name": "México"}}
    sidebar = wrap_text("es-AR", "<a href=/ar>Edición local</a>")
    cases = {
        "https://a.com/": ("es-MX", "og_locale", {"head": og_locale, "lang": "es-ES"}),
        "https://b.com/": ("es-MX", "structured_data", {"head": render_json_ld(inLanguage="es-MX")}),
        "https://c.com/": ("es-MX", "address", {"head": render_json_ld(address=address)}),
        "https://d.com/": ("es-MX", "address", {"head": "<meta name=geo.region content=MX-JAL>"}),
        "https://e.com/": ("es-MX", "content_lang", {"text": wrap_text("es-MX", NEUTRAL), "lang": "en-US"}),
        "https://f.com/": ("es", None, {"text": f"{NEUTRAL}\n{sidebar}"}),
        "https://g.com/browse/es-ES/a.html": ("es-ES", "url", {}),
        "https://mx.h.com/": ("es-MX", "url", {"lang": "es-ES"}),
        "https://i.com/?locale=es_AR": ("es-AR", "url", {}),
        "https://es.j.com/es/": ("es", None, {}),
        "https://k.com/": ("es-MX", "local", {"text": f"{NEUTRAL}\n<a href='tel:+525555550100'>Llamar</a>"}),
        "https://l.com/": ("es-AR", "local", {"text": f"{NEUTRAL} Su teléfono es el +54 11 5555-0100."}),
        "https://m.com/": ("es-MX", "local", {"text": f"{NEUTRAL} La entrada es de 50 MXN."}),
        "https://n.com/": ("es-AR", "local", {"head": render_json_ld(priceCurrency="ARS"), "lang": "es-ES"}),
        "https://o.com/": ("es", None, {"text": f"{NEUTRAL} La entrada es de 50 MXN, o de 900 ARS."}),
        "https://p.com/": ("es-ES", "lang", {"lang": "es-ES"}),
        "https://q.com/": ("es", None, {"text": AMERICAN, "lang": "es-ES"}),
        "https://r.com/": ("es-MX", "spelling", {"text": MEXICAN, "lang": "es-ES"}),
        "https://s.com/": ("pt-BR", "spelling", {"text": BRAZILIAN, "lang": "pt-PT"}),
        "https://t.com.ar/": ("es-AR", "ccTLD", {"head": og_locale.replace("MX", "ES")}),
    }
    records = [make_page_record(url, **{"text": NEUTRAL} | options) for url, (_, _, options) in cases.items()]
    assert curate_pages(tmp_path, records) == {url: case[:2] for url, case in cases.items()}


@pytest.mark.parametrize(
    ("url", "language", "expected_regions"),
    [
        ("https://a.com/es-mx/nota", "spa", ["MX"]),
        ("https://a.com/mx/es/nota", "spa", ["MX"]),
        ("https://a.com/es/es/nota", "spa", ["ES"]),
        ("https://a.com/ar/nota", "spa", ["AR"]),
        ("https://a.com/es-419/", "spa", ["419"]),
        ("https://pt-br.a.com/", "por", ["BR"]),
        ("https://a.com/index.pt_PT.html", "por", ["PT"]),
        ("https://a.com/?page=2&country=mx", "spa", ["MX"]),
        ("https://a.com/uk/news", "eng", ["GB"]),
        ("https://a.com/es/nota", "spa", []),
        ("https://pt.a.com/?lang=pt", "por", []),
        ("https://a.com/en-us/nota", "spa", []),
        ("https://a.com/tv/news", "eng", []),
        ("https://a.com/world/us/news", "eng", []),
    ],
)
def test_url_names_a_region(url, language, expected_regions):
    regions = find_url_regions(url, language, declared_language=None)
    assert sorted({*regions.locale_regions, *regions.countries}) == expected_regions


@pytest.mark.parametrize("step", [1, -1])
def test_short_page_takes_the_region_of_its_section_or_site(tmp_path, capsys, step):
    texts = {
        **{f"https://one.com/news/{index}": ARGENTINE for index in range(3)},
        **{f"https://two.com/madrid/{index}": PENINSULAR for index in range(9)},
        **{f"https://two.com/cdmx/{index}": MEXICAN for index in range(2)},
        **{f"https://three.com/{index}": text for index, text in enumerate([MEXICAN, ARGENTINE] * 2)},
        **{f"https://four.com/{index}": AMERICAN for index in range(2)},
        **{f"https://five.com/es-mx/{index}": MEXICAN for index in range(2)},
    }
    expected = {
        "https://one.com/about": ("es-AR", "site"),
        "https://two.com/madrid/short": ("es-ES", "section"),
        "https://two.com/cdmx/short": ("es-MX", "section"),
        "https://three.com/short": ("es", None),
        "https://four.com/short": ("es", None),
        "https://five.com/short": ("es-ES", "lang"),
    }
    records = [
        make_page_record(url, text, lang=None if "three" in url else "es-ES")
        for url, text in (texts | dict.fromkeys(expected, NEUTRAL)).items()
    ]
    results = curate_pages(tmp_path, records[::step])
    assert {url: results[url] for url in expected} == expected
    explain_command(tmp_path / "plan.yaml", "https://two.com/cdmx/0", workspace=tmp_path / "w")
    assert "region evidence: spelling MX; section MX; unlikely ES" in capsys.readouterr().out


def test_input_locale_counts_if_it_agrees_with_the_language(tmp_path):
    cases = {
        "https://a.com/": ("es-MX", {"locale": "es_MX"}),
        "https://b.com/": ("es-ES", {"language": "es-ES"}),
        "https://c.com/": ("es-AR", {"locale": "es", "metadata": {"language": "es-AR"}}),
        "https://d.com/": ("es", {"locale": "en-MX"}),
        "https://e.com/": ("es", {"locale": 7, "language": ["es"]}),
    }
    rows = [{"url": url, "text": NEUTRAL, **columns} for url, (_, columns) in cases.items()]
    results = curate_input(tmp_path, write_jsonl(tmp_path / "input.jsonl", rows))
    assert results == {url: (tag, "input" if "-" in tag else None) for url, (tag, _) in cases.items()}


@pytest.mark.parametrize(
    ("text", "language", "region"),
    [
        (PENINSULAR, "spa", "ES"),
        (ARGENTINE, "spa", "AR"),
        (MEXICAN, "spa", "MX"),
        (AMERICAN, "spa", None),
        (NEUTRAL, "spa", None),
        (f"{NEUTRAL} Viajan de Madrid a Barcelona, Sevilla y Valencia.", "spa", None),
        (EUROPEAN_PORTUGUESE, "por", "PT"),
        (f"{EUROPEAN_PORTUGUESE} O candongueiro do musseque cobra cem kwanzas.", "por", "AO"),
        (BRAZILIAN, "por", "BR"),
        ("My neighbour has a favourite colour.", "eng", "GB"),
        ("", "por", None),
        ("Rada miasta przyjęła budżet.", "pol", None),
    ],
)
def test_classifier_names_the_variety_or_abstains(text, language, region):
    assert classify_variety(text, language).region == region
