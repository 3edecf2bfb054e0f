"""Each locale gets its own version of sites that localise in four ways."""

import json
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from local_sites import (
    TIMEZONE_BY_LOCALE,
    contains_article,
    make_json_response,
    make_page_response,
    make_paragraphs,
    needs_chromium,
    read_stored_texts,
    run_behind_proxy,
    write_proxy_plan,
)
from proxies import PASSWORD, ProxiedWeb
from support import CONTACT

from vernacorpus.demo_web.servers import WebResponse

TIMEZONE_SCRIPT = """<script>
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
fetch("/text?" + new URLSearchParams({zone, languages: navigator.languages, language: navigator.language,
  agent: navigator.userAgent})).then(r => r.json()).then(text => document.querySelector("article").innerHTML = text)
</script>"""
PLAIN_KINDS = ("country", "header", "cookie")
HOSTS = [f"{kind}-{scheme}.test" for kind in (*PLAIN_KINDS, "zone") for scheme in ("http", "https")]


def handle_request(request):
    kind = request.host.partition("-")[0]
    url = urlsplit(request.path)
    country_locale = next((tag for tag in TIMEZONE_BY_LOCALE if tag[-2:] == request.country), "en")
    if kind == "zone" and url.path == "/text":
        zone = parse_qs(url.query)["zone"][0]
        return make_json_response(
            make_paragraphs(next((tag for tag in TIMEZONE_BY_LOCALE if TIMEZONE_BY_LOCALE[tag] == zone), "en"))
        )
    if kind == "cookie" and url.path == "/article":
        return make_page_response(make_paragraphs(request.headers.get("Cookie", "").removeprefix("edition=")))
    if url.path != "/":
        return WebResponse(status=404)
    return {
        "country": make_page_response(make_paragraphs(country_locale)),
        "header": make_page_response(make_paragraphs(request.headers["Accept-Language"].split(",")[0])),
        "cookie": make_page_response(
            '<a href="/article">Read</a>', **{"Set-Cookie": f"edition={country_locale}; Path=/"}
        ),
        "zone": make_page_response(f"<article>{make_paragraphs('en')}</article>{TIMEZONE_SCRIPT}"),
    }[kind]


@pytest.mark.parametrize(
    ("scheme", "kinds"),
    [
        pytest.param("http", (*PLAIN_KINDS, "zone"), marks=needs_chromium),
        pytest.param("socks5", (*PLAIN_KINDS, "zone"), marks=needs_chromium),
        ("https", PLAIN_KINDS),
    ],
)
def test_three_locales_get_their_own_versions(tmp_path, scheme, kinds):
    seeds = [f"{site_scheme}://{kind}-{site_scheme}.test/" for kind in kinds for site_scheme in ("http", "https")]
    with ProxiedWeb(handle_request, tmp_path, HOSTS) as web:
        result = run_behind_proxy(
            web, "crawl", write_proxy_plan(web, tmp_path, dict.fromkeys(TIMEZONE_BY_LOCALE, seeds), scheme)
        )
    assert result.returncode == 0, result.stderr
    stored_pages = read_stored_texts(tmp_path)
    for tag, zone in TIMEZONE_BY_LOCALE.items():
        for seed in seeds:
            text, provenance = stored_pages[tag, seed + "article" * ("cookie" in seed)]
            assert contains_article(text, tag), (tag, seed)
            assert (provenance["timezone"], provenance["proxy_country"], provenance["country_verified"]) == (
                zone,
                tag[-2:],
                True,
            )
            assert provenance.get("rendered", False) == ("zone" in seed)

    assert {"/robots.txt", "/sitemap.xml"} <= {request.path for request in web.request_log}
    for request in web.request_log:
        tag = next(tag for tag in TIMEZONE_BY_LOCALE if tag[-2:] == request.country)
        assert request.headers["Accept-Language"] == f"{tag},{tag[:2]};q=0.9"
        assert "vernacorpus/" in request.headers["User-Agent"] and CONTACT in request.headers["User-Agent"]
        assert request.headers.get("Cookie") in (None, f"edition={tag}")
        assert not [name for name in request.headers if name.lower().startswith(("proxy-auth", "sec-ch"))]
        if request.path.startswith("/text"):
            reported_values = {name: values[0] for name, values in parse_qs(urlsplit(request.path).query).items()}
            user_agent = request.headers["User-Agent"]
            assert reported_values == {
                "zone": TIMEZONE_BY_LOCALE[tag],
                "language": tag,
                "languages": f"{tag},{tag[:2]}",
                "agent": user_agent,
            }
    assert set(web.targets) <= {*HOSTS, "exit.test"}

    outputs = [path.read_bytes() for path in (tmp_path / "work").rglob("*") if path.is_file()]
    outputs += [(result.stdout + result.stderr + json.dumps(list(stored_pages.values()))).encode()]
    for secret in (PASSWORD, quote(PASSWORD, safe=""), "me-country-"):
        assert not any(secret.encode() in output for output in outputs)


@pytest.mark.parametrize(
    "credentials",
    [
        "brd-customer-c1-zone-z-country-{country}-city-{city}-session-{session}:${PROXY_PASSWORD}",
        "customer-me-cc-{COUNTRY}-city-{city_name}-sessid-{session}-sesstime-30:${PROXY_PASSWORD}",
        "me:${PROXY_PASSWORD}_country-{country}_city-{city}_session-{session}_lifetime-10m",
    ],
)
def test_a_session_is_reused_within_a_site(tmp_path, credentials):
    seeds = ["http://country-http.test/", "https://country-https.test/"]
    with ProxiedWeb(handle_request, tmp_path, HOSTS) as web:
        proxy = f"http://{credentials}@127.0.0.1:{web.proxy_ports['http']}"
        run_behind_proxy(
            web, "crawl", write_proxy_plan(web, tmp_path, {"pl-PL": seeds}, proxy=proxy, proxy_session="site")
        )
    assert [contains_article(text, "pl-PL") for text, _ in read_stored_texts(tmp_path).values()] == [True, True]
    assert len(set(web.logins)) == len(set(web.targets)) == 3
