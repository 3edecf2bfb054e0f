"""Shells and consent screens, and pages that only resemble them."""

import pytest
from local_sites import make_paragraphs

from vernacorpus_core.text.parsing import parse_html
from vernacorpus_crawler.browser import render_signals
from vernacorpus_crawler.browser.consent import is_consent_screen, is_consent_url
from vernacorpus_crawler.browser.content_summary import summarize_sparse_page
from vernacorpus_crawler.browser.trackers import is_tracker

NOTICE = "<p>Wir und unsere Partner verwenden Cookies, um Inhalte zu personalisieren und Zugriffe zu messen.</p>"
BANNER = f'<div class="cookie-notice">{NOTICE}<button>OK</button></div>'
MENU = "<nav>" + '<a href="/a">Wiadomości</a>' * 40 + "</nav>"
LINKS = '<a href="/a">Wiadomości z kraju</a>' * 3


def apply_classifier(classifier, body):
    tree = parse_html(body.encode(), "text/html; charset=utf-8")
    return bool((summary := summarize_sparse_page(tree)) and classifier(tree, summary))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (BANNER, True),
        (f"<h1>Willkommen</h1>{NOTICE * 8}<form><input type=submit value='Alle akzeptieren'></form>", True),
        (
            f"{MENU}<h1>Before you go on</h1><p>We use cookies and data to run our services.</p><a href=/y>I agree",
            True,
        ),
        ("<p>이 사이트는 맞춤형 광고를 위해 쿠키를 사용합니다.</p><button>모두 동의</button>", True),
        ("<p>当サイトではクッキーを使用しています。</p><button>すべてに同意する</button>", True),
        (BANNER + make_paragraphs("pl-PL"), False),
        (f"{NOTICE * 8}<button>Akzeptieren</button>".replace("p>", "div>"), True),
        (BANNER + make_paragraphs("pl-PL").replace("p>", "div>"), False),
        (BANNER + LINKS, False),
        (f"{NOTICE}<button>Akzeptieren</button>{make_paragraphs('ko-KR')}", False),
        (f'<body class="cookies-not-set"><div class="has-cookie-bar">{make_paragraphs("pl-PL")}{BANNER}</div>', False),
        ("<p>Bake the cookies for ten minutes, then let them cool on a rack.</p><button>Print</button>", False),
        (
            '<div class="post tag-cookies"><h1>Oat biscuits</h1>'
            + make_paragraphs("en")
            + "<button>Print</button></div>",
            False,
        ),
        ("", False),
        (NOTICE + "<div role=button>" * 200 + "Akzeptieren", True),
    ],
)
def test_consent_screens(body, expected):
    assert apply_classifier(is_consent_screen, body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<noscript>Enable JavaScript</noscript><x-app></x-app>", True),
        (f"{MENU}<h1>Gazeta</h1>{LINKS}<main>Ładowanie…</main><footer>{make_paragraphs('pl-PL')}</footer>", True),
        (f"{BANNER}<div id=root></div>", True),
        (f"{LINKS}<main><div id=app></div></main>", True),
        (LINKS, False),
        (f"<div id=app></div>{make_paragraphs('pl-PL')}", False),
        ("<p>" + "Krótka notatka. " * 5, False),
    ],
)
def test_application_shells(body, expected):
    assert apply_classifier(render_signals.is_shell, body) == expected


def test_scripts_that_only_report_the_locale_are_not_localizing():
    assert not render_signals.is_localizing_script("dataLayer.push({language: navigator.language})")
    assert render_signals.is_localizing_script("location.href = '/' + navigator.languages[0]")


def test_consent_and_tracker_urls():
    assert is_consent_url("https://consent.example.org/ml?continue=x")
    assert is_consent_url("https://example.org/cookiewall/?url=/a")
    assert not is_consent_url("https://example.org/law/informed-consent?page=2")
    assert is_tracker("https://www.google-analytics.com/a.js", "https://example.org/")
    assert not is_tracker("https://sentry.io/app.js", "https://blog.sentry.io/")
    assert not is_tracker("https://example.org/js/saga.js", "https://example.org/")
