import random
import string
from urllib.parse import unquote, urlsplit

import pytest
from babel.core import get_global
from support import CONTACT, write_plan

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.plan.timezones import _MOST_POPULOUS
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.downloader.identity import Identity

SECRET = "hunter2@:/#?%41 &{x}+é"


@pytest.fixture
def identity(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)

    def create_identity(tag="pl-PL", locale_keys=None, **keys):
        plan = load_plan(write_plan(tmp_path, {tag: locale_keys}, **keys))
        return Identity.from_plan(plan, Workspace.from_plan(plan, tmp_path), tag)

    return create_identity


def get_proxy_login(identity, url="https://a.example/"):
    parts = urlsplit(identity.get_proxy_url(url))
    return unquote(parts.username), unquote(parts.password), f"{parts.scheme}://{parts.hostname}:{parts.port}"


@pytest.mark.parametrize(
    ("tag", "accept_language", "timezone"),
    [
        ("pl-PL", "pl-PL,pl;q=0.9", "Europe/Warsaw"),
        ("pt-BR", "pt-BR,pt;q=0.9", "America/Sao_Paulo"),
        ("ru-RU", "ru-RU,ru;q=0.9", "Europe/Moscow"),
        ("uk-UA", "uk-UA,uk;q=0.9", "Europe/Kyiv"),
        ("vi-VN", "vi-VN,vi;q=0.9", "Asia/Ho_Chi_Minh"),
        ("de", "de", "Europe/Berlin"),
        ("zh-Hant", "zh-Hant,zh;q=0.9", "Asia/Taipei"),
        ("es-419", "es-419,es;q=0.9", "America/Mexico_City"),
        ("sr-Cyrl-RS", "sr-Cyrl-RS,sr-Cyrl;q=0.9,sr-RS;q=0.8,sr;q=0.7", "Europe/Belgrade"),
    ],
)
def test_defaults_agree(identity, tag, accept_language, timezone):
    locale_identity = identity(tag)
    assert (locale_identity.accept_language, locale_identity.timezone, locale_identity.browser_locale) == (
        accept_language,
        timezone,
        tag,
    )
    assert (locale_identity.country, locale_identity.country_verified, locale_identity.proxy) == (None, False, None)
    assert "vernacorpus/" in locale_identity.user_agent and CONTACT in locale_identity.user_agent


def test_every_country_with_several_zones_has_a_chosen_one():
    zones_by_country = {
        code: zones for code, zones in get_global("territory_zones").items() if len(zones) > 1 and code != "ZZ"
    }
    assert all(_MOST_POPULOUS[code] in zones for code, zones in zones_by_country.items() if code.isalpha())


def test_override_updates_dependent_fields(identity):
    assert identity("es-MX", {"city": "Mérida"}).timezone == "America/Merida"
    assert identity("de", {"country": "austria"}).timezone == "Europe/Vienna"
    assert identity("en-US", {"timezone": "america/los angeles"}).timezone == "America/Los_Angeles"
    assert identity("sw-KE", {"accept_language": "sw, en_KE; q=0.5"}).languages == ["sw", "en-KE"]
    assert identity("de", {"browser_locale": "de_CH"}).accept_language == "de-CH,de;q=0.9"


@pytest.mark.parametrize(
    ("template", "user", "password"),
    [
        ("me-country-{country}:${SECRET}", "me-country-br", SECRET),
        (
            "brd-customer-c1-zone-z-country-{country}-city-{city}-session-{session}:${SECRET}",
            "brd-customer-c1-zone-z-country-br-city-saopaulo-session-ID",
            SECRET,
        ),
        (
            "customer-me-cc-{COUNTRY}-city-{city_name}-sessid-{session}-sesstime-30:${SECRET}",
            "customer-me-cc-BR-city-sao_paulo-sessid-ID-sesstime-30",
            SECRET,
        ),
        (
            "user-me-country-{country}-city-{city_name}-session-{session}-sessionduration-30:${SECRET}",
            "user-me-country-br-city-sao_paulo-session-ID-sessionduration-30",
            SECRET,
        ),
        (
            "me:${SECRET}_country-{country}_city-{city}_session-{session}_lifetime-10m",
            "me",
            f"{SECRET}_country-br_city-saopaulo_session-ID_lifetime-10m",
        ),
        (
            "package-7-country-{country}-sessionid-{session}-sessionlength-600:${SECRET}",
            "package-7-country-br-sessionid-ID-sessionlength-600",
            SECRET,
        ),
    ],
)
def test_providers(identity, template, user, password):
    session = get_proxy_login(identity("pt-BR", proxy="http://{session}:x@gate.example"))[0]
    assert len(session) == 8 and session.isalnum()
    expected = [part.replace("ID", session) for part in (user, password)]
    proxy = f"http://{template}@gate.example:7000"
    assert get_proxy_login(identity("pt-BR", {"city": "São Paulo"}, proxy=proxy)) == (
        *expected,
        "http://gate.example:7000",
    )
    for option in ("-city-saopaulo", "-city-sao_paulo", "_city-saopaulo"):
        expected = [part.replace(option, "") for part in expected]
    assert get_proxy_login(identity("pt-BR", proxy=proxy))[:2] == tuple(expected)


def test_any_secret_round_trips(identity, monkeypatch):
    rng = random.Random(0)
    for _ in range(100):
        secret = "".join(rng.choices(string.punctuation + " ab41żñ한", k=rng.randint(1, 12)))
        monkeypatch.setenv("SECRET", secret)
        assert get_proxy_login(identity(proxy="http://me:${SECRET}@gate.example:1")) == (
            "me",
            secret,
            "http://gate.example:1",
        )


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("${P}", "socks5h://me-pl:a%40b@pl.gate.example:1080\r\n"),
        ("${P}", "SOCKS5://me-{country}:a@b@{country}.gate.example/"),
        ("socks5://${P}@pl.gate.example", "me-pl:a@b"),
        ("socks5://${P}:a@b@pl.gate.example", "me-{country}"),
        ("socks5://me-{country}:a%40b@${P}", "pl.gate.example:1080"),
    ],
)
def test_a_variable_may_hold_any_part(identity, monkeypatch, template, value):
    monkeypatch.setenv("P", value)
    assert get_proxy_login(identity(proxy=template)) == ("me-pl", "a@b", "socks5://pl.gate.example:1080")


def test_session_ids_are_stable(identity):
    proxy = "http://{session}:x@gate.example:1"
    urls = ("http://a.example.org/", "https://b.example.org/x", "http://example.net/")
    assert len({get_proxy_login(identity(proxy=proxy), url) for url in urls}) == 1
    assert get_proxy_login(identity(proxy=proxy)) != get_proxy_login(identity("de", proxy=proxy))
    first, same_site, other = (get_proxy_login(identity(proxy=proxy, proxy_session="site"), url) for url in urls)
    assert first == same_site != other


def test_a_locale_overrides_the_proxy(identity):
    proxy = "http://{country}:${SECRET}@gate.example:1"
    assert identity(locale_keys={"proxy": "direct"}, proxy=proxy).proxy is None
    assert identity(locale_keys={"proxy": "https://pl.example"}, proxy=proxy).proxy == "https://pl.example:443"
    assert get_proxy_login(identity("de", {"country": "ch"}, proxy=proxy))[0] == "ch"
    assert "hunter2" not in repr(identity(proxy=proxy))


@pytest.mark.parametrize(
    ("tag", "locale_keys", "proxy", "cause"),
    [
        ("de", None, "http://{country}:hunter2@g.example:1", "country: DE"),
        ("es-419", None, "http://{COUNTRY}:hunter2@g.example:1", "country: MX"),
        ("de", None, "http://hunter2:${UNSET_SECRET}@g.example:1", "export UNSET_SECRET"),
        ("de", None, "${SECRET}", "starts with http://"),
        ("de", None, "http://g.example:7000:me:hunter2", "host and port"),
        ("de", None, "socks5://me:hunter2ż@g.example:1", "ASCII"),
        ("de", None, "socks4://me:hunter2@g.example:1", "socks5://"),
        ("de", None, "http://me:{hunter2}@g.example:1", "unknown placeholder"),
        ("de", None, "http://hunter2:$SECRET@g.example:1", "${NAME}"),
        ("de", {"country": "XY"}, None, "not a country"),
        ("de", {"timezone": "Berlin time"}, None, "IANA"),
        ("de", {"accept_language": "de\r\nX: y"}, None, "as a browser sends it"),
        ("ko", {"city": "서울"}, None, "Latin letters"),
    ],
)
def test_errors_name_the_cause_and_no_secret(identity, tag, locale_keys, proxy, cause):
    with pytest.raises(UserError) as error:
        identity(tag, locale_keys, proxy=proxy)
    assert cause in str(error.value) and "hunter2" not in str(error.value)
