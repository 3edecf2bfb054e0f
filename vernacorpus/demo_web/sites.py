"""The demo's sites. Each reproduces one behaviour of real sites."""

from collections.abc import Callable
from functools import cache
from html import escape
from importlib.resources import files

import yaml

from vernacorpus.demo_web.servers import COUNTRY_HEADER, WebRequest, WebResponse

_NOT_FOUND = WebResponse(b"Not found", status=404)
_TEXT_HEADERS = {"Content-Type": "text/plain"}
# Made up for the demo and model-written, like the text of report.pdf.
_KIRUNDI_ARTICLE = [
    "Abanyeshure baronse amazi meza",
    "Abanyeshure bo ku mutumba wacu baronse amazi meza inyuma y'imyaka myinshi bavoma kure. Abavyeyi barafashije mu "
    "bikorwa vyo kwubaka iryo bomba, kandi bavuga ko abana babo batazosubira gucererwa kw'ishure.",
    "Umuyobozi w'ishure yamenyesheje ko indwara ziva ku mwanda zagabanutse cane. Arasaba ababanyi bose gukingira neza "
    "ivyo bikorwa, kugira ngo n'abana bazoza mu myaka iri imbere bazobironke.",
]


@cache
def load_articles() -> dict[str, list[list[str]]]:
    """Return the articles by locale. An article is a list of its title and its paragraphs."""
    texts: dict[str, list[list[str]]] = yaml.safe_load(files(__package__).joinpath("articles.yaml").read_bytes())
    return texts


def render_page(locale: str, article: list[str], head: str = "", links: tuple[str, ...] = ()) -> WebResponse:
    title, *paragraphs = map(escape, article)
    menu = "".join(f'<li><a href="{link}">{link}</a></li>' for link in links)
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return WebResponse(
        f'<!doctype html><html lang="{locale}"><head><title>{title}</title>{head}</head>'
        f"<body><nav><ul>{menu}</ul></nav><main><article><h1>{title}</h1>{body}</article></main>"
        f"<footer>© vernacorpus demo</footer></body></html>".encode()
    )


def _serve_articles(
    locale: str, articles: list[list[str]], path: str, head: str = "", directory: str = "/"
) -> WebResponse:
    """The first article is the front page, and the menu links to the others."""
    paths = (directory, *(f"{directory}{number}" for number in range(1, len(articles))))
    return render_page(locale, articles[paths.index(path)], head, paths) if path in paths else _NOT_FOUND


def _serve_news_site(request: WebRequest) -> WebResponse:
    """A sitemap, a directory that robots.txt forbids, and personal data in an article."""
    first, second, third, _ = load_articles()["pl-PL"]
    sitemap_entries = "".join(
        f"<url><loc>http://{request.host}{path}</loc></url>" for path in ("/archiwum", "/prywatne/1")
    )
    return {
        "/robots.txt": WebResponse(
            b"User-agent: *\nDisallow: /prywatne/\nSitemap: http://gazeta.example/mapa.xml\n", headers=_TEXT_HEADERS
        ),
        "/mapa.xml": WebResponse(
            f"<urlset>{sitemap_entries}</urlset>".encode(), headers={"Content-Type": "application/xml"}
        ),
        "/archiwum": render_page("pl-PL", third),
    }.get(request.path) or _serve_articles("pl-PL", [first, second], request.path)


def _serve_scraper_site(request: WebRequest) -> WebResponse:
    """A repost, and spam."""
    title, *paragraphs = load_articles()["pl-PL"][0]
    spam = [
        "Tanie kredyty",
        *["Tanie kredyty bez zaświadczeń, najlepsze tanie kredyty tylko u nas, sprawdź teraz."] * 12,
    ]
    return _serve_articles(
        "pl-PL", [[title, *paragraphs[:-1], paragraphs[-1].rpartition(". ")[0] + "."], spam], request.path
    )


def _serve_opted_out_site(request: WebRequest) -> WebResponse:
    return _serve_articles("pl-PL", load_articles()["pl-PL"][3:], request.path, '<meta name="robots" content="noai">')


def _serve_by_accept_language(request: WebRequest) -> WebResponse:
    language = request.headers.get("Accept-Language", "")[:2]
    locale = {"ko": "ko-KR", "th": "th-TH"}.get(language, "en")
    response = _serve_articles(locale, load_articles()[locale], request.path)
    return response._replace(headers={**response.headers, "Vary": "Accept-Language"})


def _serve_by_country(request: WebRequest) -> WebResponse:
    locale = {"MX": "es-MX", "ES": "es-ES"}.get(request.headers[COUNTRY_HEADER], "en")
    return _serve_articles(locale, load_articles()[locale], request.path)


def _serve_with_hreflang(request: WebRequest) -> WebResponse:
    directories = {"en": "/", "sr-Cyrl-RS": "/sr/", "sr-Latn-RS": "/sr-latn/"}
    locale = max(
        (tag for tag in directories if request.path.startswith(directories[tag])), key=lambda tag: len(directories[tag])
    )
    alternate_links = "".join(
        f'<link rel="alternate" hreflang="{tag}" href="{directories[tag]}">' for tag in directories
    )
    return _serve_articles(
        locale,
        load_articles()[locale],
        request.path,
        alternate_links if request.path in directories.values() else "",
        directories[locale],
    )


def _serve_mojibake(request: WebRequest) -> WebResponse:
    """UTF-8 that was once read as Latin-1 and saved again."""
    damaged = [[text.encode().decode("latin-1") for text in article] for article in load_articles()["vi-VN"]]
    return _serve_articles("vi-VN", damaged, request.path)


def _serve_kirundi_blog(request: WebRequest) -> WebResponse:
    """A front page that repeats the blog's post, the post with its licence, and a PDF."""
    title, *paragraphs = map(escape, _KIRUNDI_ARTICLE)
    front_page = (
        '<!doctype html><html lang="rn"><title>Amakuru</title><body class="home blog hfeed"><main>'
        f'<article><h2><a href="/amazi">{title}</a></h2><p>{"</p><p>".join(paragraphs)}</p></article>'
        '<article><h2><a href="/icegeranyo.pdf">Icegeranyo</a></h2></article></main>'
    )
    license_link = '<link rel="license" href="https://creativecommons.org/licenses/by/4.0/">'
    pdf = files(__package__).joinpath("report.pdf").read_bytes()
    return {
        "/": WebResponse(front_page.encode()),
        "/amazi": render_page("rn", _KIRUNDI_ARTICLE, license_link),
        "/icegeranyo.pdf": WebResponse(pdf, headers={"Content-Type": "application/pdf"}),
    }.get(request.path, _NOT_FOUND)


def _serve_exit_check(request: WebRequest) -> WebResponse:
    return WebResponse(f"loc={request.headers[COUNTRY_HEADER]}\n".encode(), headers=_TEXT_HEADERS)


_SITES: dict[str, Callable[[WebRequest], WebResponse]] = {
    "gazeta.example": _serve_news_site,
    "przedruki.example": _serve_scraper_site,
    "pisarka.example": _serve_opted_out_site,
    "journal.example": _serve_by_accept_language,
    "diario.example": _serve_by_country,
    "grad.example": _serve_with_hreflang,
    "tintuc.example": _serve_mojibake,
    "amakuru.example": _serve_kirundi_blog,
    "exit.example": _serve_exit_check,
}


def handle_request(request: WebRequest) -> WebResponse:
    return _SITES[request.host](request) if request.host in _SITES else _NOT_FOUND
