"""Which pages are rendered, and what the browser may load. Most tests share one crawl."""

import json
import socket
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest
from local_sites import (
    contains_article,
    make_json_response,
    make_page_response,
    make_paragraphs,
    make_script_response,
    needs_chromium,
    read_locale_status,
    read_stored_texts,
    run_behind_proxy,
    write_proxy_plan,
)
from proxies import ProxiedWeb
from support import find_free_port

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.text.urls import get_host
from vernacorpus_crawler.downloader.proxy_faults import PROBE_URL

POLISH_HTML_LITERAL = json.dumps(make_paragraphs("pl-PL"))
MOUNT_POINT = '<div id="app"></div>'
FILL_SCRIPT = f'document.getElementById("app").innerHTML = {POLISH_HTML_LITERAL};'
PLAIN_TEXT_HEADERS = {"Content-Type": "text/plain"}
CONSENT_BOX = "<div id=consent><p>Używamy plików cookie, aby dopasować reklamy do Ciebie.</p><button>OK</button></div>"
WARSAW_CONDITION = 'Intl.DateTimeFormat().resolvedOptions().timeZone == "Europe/Warsaw"'
# Each adds the article to a page that already has some text, so that the longer wait for an empty shell does not apply.
LATE_SCRIPTS = {
    "timer": "setTimeout(fill, 900)",
    "interval": "let count = 0; setInterval(() => ++count == 3 && fill(), 80)",
    "frames": "let count = 0; (function step() { ++count == 12 ? fill() : requestAnimationFrame(step) })()",
    "module": 'onload = () => import("/module.js").then(() => fetch("/module.js")).then(fill)',
    "worker": 'new Worker(URL.createObjectURL(new Blob(["setTimeout(postMessage, 100, 1)"]))).onmessage = fill',
    "globals": "var self = null, frames = null, Promise = null; setTimeout(fill, 200)",
}
# More than the number of tabs, so that some are reused.
ROUTE_COUNT = 9
ROUTER_SCRIPT = f"""
    const stored = [localStorage.length, sessionStorage.length, name.length].join();
    localStorage.key1 = sessionStorage.key1 = name = "set";
    for (let index = 0; index < {ROUTE_COUNT}; index++) app.innerHTML += `<a href="#/part${{index}}">dalej</a>`;
    app.innerHTML += {POLISH_HTML_LITERAL}.replace("<p>", `<p>Trasa ${{location.hash}} ma dane ${{stored}}. `);"""


def make_late_page(script):
    fill_function = f"function fill() {{ box.innerHTML = {POLISH_HTML_LITERAL} }}"
    return make_page_response(
        f"<p>{'Krótka notatka. ' * 5}</p><div id=box></div><script>{fill_function}{script}</script>"
    )


def make_shell(script, **response_options):
    return make_page_response(f"{MOUNT_POINT}<script>{script}</script>", **response_options)


def make_data_shell(url, options="{}"):
    return make_shell(f'fetch("{url}", {options}).then(r => r.json()).then(t => app.innerHTML = t)')


def make_pages(private_port):
    numbered_links = "".join(f'<a href="/{number}">{number}</a>' for number in range(12))
    resource_heavy_html = f"""<link rel=stylesheet href=/s.css><link rel=preconnect href="http://127.0.0.1:{private_port}">
        <style>@font-face{{font-family:f;src:url(/f.woff2)}}body{{font-family:f}}</style>
        <img src=/i.png><video src=/v.mp4 autoplay></video><iframe src=/frame></iframe>{MOUNT_POINT}
        <script src="https://www.googletagmanager.com/gtm.js"></script><script src=/matomo.js></script>
        <script src=/private/a.js></script><script src=/moved.js></script><script src=//closed.test/a.js></script>
        <script src="http://127.0.0.1:{private_port}/a.js"></script><script>{FILL_SCRIPT}
        fetch("http://localhost:{private_port}/"); fetch("/item", {{method: "DELETE"}});
        navigator.sendBeacon("/beacon");
        fetch("//app.test/log", {{method: "POST"}}); new WebSocket("ws://127.0.0.1:{private_port}/"); open("/popup");
        new Worker(URL.createObjectURL(new Blob(['fetch("http://127.0.0.1:{private_port}/")'])));
        const frame = document.body.appendChild(document.createElement("iframe")).contentWindow;
        const peer = new frame.RTCPeerConnection({{iceServers: [{{urls: "stun:127.0.0.1:{private_port}"}}]}});
        peer.createDataChannel("x"); peer.setLocalDescription();</script>"""
    return {
        "app.test/": make_page_response(f'{MOUNT_POINT}<script src="/old.js"></script>'),
        "app.test/second": make_page_response(f'{MOUNT_POINT}<script src="/old.js"></script>'),
        "app.test/old.js": WebResponse(status=301, headers={"Location": "/app.js"}),
        "app.test/app.js": make_script_response(FILL_SCRIPT + 'app.innerHTML += "<a href=/second>dalej</a>"'),
        "timer.test/": make_page_response(
            f"<nav>{'Menu ' * 50}</nav>{MOUNT_POINT}<script>setTimeout(() => {{{FILL_SCRIPT}}}, 1200)</script>"
        ),
        "late.test/": make_page_response("".join(f'<a href="/{name}">{name}</a>' for name in LATE_SCRIPTS)),
        **{f"late.test/{name}": make_late_page(script) for name, script in LATE_SCRIPTS.items()},
        "late.test/module.js": make_script_response("export default 1"),
        "routes.test/": make_shell(ROUTER_SCRIPT),
        "shadow.test/": make_shell(f'app.attachShadow({{mode: "open"}}).innerHTML = {POLISH_HTML_LITERAL}'),
        "post.test/": make_data_shell("/query", '{method: "POST", body: "article 1"}'),
        "post.test/query": lambda request: make_json_response(
            make_paragraphs("pl-PL") if request.body == b"article 1" else ""
        ),
        "file.test/": make_page_response(
            f'<div id="app">{make_paragraphs("en")}</div><script src="/i18n.js"></script>'
        ),
        "file.test/i18n.js": make_script_response(f'if (navigator.language == "pl-PL") {FILL_SCRIPT}'),
        "moving.test/": make_page_response(
            f'{make_paragraphs("en")}<script>if ({WARSAW_CONDITION}) location.replace("/pl/")</script>'
        ),
        "moving.test/pl/": make_page_response(make_paragraphs("pl-PL")),
        "reload.test/": lambda request: (
            make_page_response(f'{make_paragraphs("pl-PL")}<a href="/next">dalej</a>')
            if "zone=Europe/Warsaw" in request.headers.get("Cookie", "")
            else make_shell(
                'document.cookie = "zone=" + Intl.DateTimeFormat().resolvedOptions().timeZone; location.reload()'
            )
        ),
        "reload.test/next": lambda request: make_page_response(
            make_paragraphs("pl-PL" if "zone=" in request.headers["Cookie"] else "en")
        ),
        "jar.test/": make_shell(f'if (document.cookie == "edition=pl") {FILL_SCRIPT}', **{"Set-Cookie": "edition=pl"}),
        "static.test/": make_page_response(f'{make_paragraphs("pl-PL")}<script src="/menu.js"></script>'),
        "thin.test/": make_page_response(numbered_links),
        **{
            f"thin.test/{number}": make_page_response(
                f"<p>{'Krótka notatka. ' * 5}</p><div id=ad></div><script>1</script>"
            )
            for number in range(12)
        },
        "resources.test/": make_page_response(resource_heavy_html),
        "resources.test/robots.txt": WebResponse(b"User-agent: *\nDisallow: /private/", headers=PLAIN_TEXT_HEADERS),
        "resources.test/moved.js": WebResponse(
            status=302, headers={"Location": f"http://127.0.0.1:{private_port}/b.js"}
        ),
        "closed.test/robots.txt": WebResponse(b"User-agent: GPTBot\nDisallow: /", headers=PLAIN_TEXT_HEADERS),
        "late-meta.test/": make_shell(FILL_SCRIPT + 'document.head.innerHTML += "<meta name=robots content=noai>"'),
        "lost-meta.test/": make_shell(
            FILL_SCRIPT + 'document.head.innerHTML = ""', head="<meta name=robots content=noai>"
        ),
        "noai-data.test/": make_data_shell("/text"),
        "noai-data.test/text": make_json_response(make_paragraphs("pl-PL"), **{"X-Robots-Tag": "noai"}),
        "down-data.test/": make_data_shell("/text"),
        "down-data.test/text": WebResponse(status=500),
        "foreign-data.test/": make_data_shell("//static.test/data"),
        "static.test/data": make_json_response(make_paragraphs("pl-PL")),
        "paid.test/": make_page_response(f'{MOUNT_POINT}<script src="/app.js"></script>')._replace(status=402),
        "huge.test/": make_shell('app.append(document.createComment("<".repeat(2e6)))'),
        "wall.test/": make_shell(f"app.innerHTML = {json.dumps(CONSENT_BOX)}"),
        "sent-away.test/": WebResponse(status=302, headers={"Location": "http://consent.sent-away.test/?back=/"}),
        "banner.test/": make_page_response(f"{CONSENT_BOX}{MOUNT_POINT}<script>{FILL_SCRIPT}</script>"),
    }


def make_request_handler(pages):
    def handle_request(request):
        page = pages.get(request.host + request.path, WebResponse(status=404))
        return page(request) if callable(page) else page

    return handle_request


@pytest.fixture(scope="module")
def crawl_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rendering")
    private_port = find_free_port()
    pages = make_pages(private_port)
    seeds = [f"http://{name}" for name in pages if name.endswith(".test/")]
    with (
        socket.create_server(("127.0.0.1", private_port)) as tcp_socket,
        socket.socket(type=socket.SOCK_DGRAM) as udp_socket,
    ):
        udp_socket.bind(("127.0.0.1", private_port))
        with ProxiedWeb(make_request_handler(pages), directory) as web:
            result = run_behind_proxy(web, "crawl", write_proxy_plan(web, directory, {"pl-PL": seeds}))
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
        stored_pages = {url.removeprefix("http://"): page for (_, url), page in read_stored_texts(directory).items()}
        requested_urls = [request.host + request.path for request in web.request_log]
        yield SimpleNamespace(
            stored_pages=stored_pages,
            requested_urls=requested_urls,
            web=web,
            tcp_socket=tcp_socket,
            udp_socket=udp_socket,
            status=read_locale_status(directory, "pl-PL"),
        )


@needs_chromium
@pytest.mark.parametrize("site", ["app", "timer", "shadow", "post", "file", "reload", "jar", "banner", "resources"])
def test_text_that_needs_a_script(crawl_result, site):
    text, provenance = crawl_result.stored_pages[f"{site}.test/"]
    assert contains_article(text, "pl-PL") and provenance["rendered"]


@needs_chromium
@pytest.mark.parametrize("url", ["static.test/", "moving.test/pl/", "reload.test/next"])
def test_text_that_needs_no_script(crawl_result, url):
    text, provenance = crawl_result.stored_pages[url]
    assert contains_article(text, "pl-PL") and "rendered" not in provenance
    assert "static.test/menu.js" not in crawl_result.requested_urls and "moving.test/" not in crawl_result.stored_pages


@needs_chromium
@pytest.mark.parametrize("name", LATE_SCRIPTS)
def test_text_that_arrives_after_the_page_has_loaded(crawl_result, name):
    assert contains_article(crawl_result.stored_pages[f"late.test/{name}"][0], "pl-PL")


@needs_chromium
def test_a_reused_tab_loads_a_new_document_with_empty_storage(crawl_result):
    for index in range(ROUTE_COUNT):
        assert f"Trasa #/part{index} ma dane 0,0,0." in crawl_result.stored_pages[f"routes.test/#/part{index}"][0]


@needs_chromium
def test_a_page_and_its_script_are_fetched_once(crawl_result):
    assert contains_article(crawl_result.stored_pages["app.test/second"][0], "pl-PL")
    assert crawl_result.requested_urls.count("app.test/") == crawl_result.requested_urls.count("app.test/app.js") == 1


@needs_chromium
def test_a_site_that_rendering_does_not_change_is_no_longer_rendered(crawl_result):
    rendered = [crawl_result.stored_pages[f"thin.test/{number}"][1].get("rendered", False) for number in range(12)]
    assert 3 <= sum(rendered) < 12


@needs_chromium
def test_the_browser_loads_only_what_the_crawl_may(crawl_result):
    site_file_names = ("robots.txt", "ai.txt", "tdmrep.json", "sitemap.xml")
    resource_urls = {
        url
        for url in crawl_result.requested_urls
        if url.startswith(("resources", "closed")) and not url.endswith(site_file_names)
    }
    assert resource_urls - {"resources.test/frame"} == {"resources.test/", "resources.test/moved.js"}
    assert "app.test/log" not in crawl_result.requested_urls
    assert {host for host in crawl_result.web.targets if not host.endswith(".test")} <= {get_host(PROBE_URL)}
    for listener, receive in (
        (crawl_result.tcp_socket, crawl_result.tcp_socket.accept),
        (crawl_result.udp_socket, lambda: crawl_result.udp_socket.recv(1)),
    ):
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            receive()


@needs_chromium
def test_opt_outs_and_refusals_hold(crawl_result):
    assert (
        not {"late-meta.test/", "lost-meta.test/", "noai-data.test/", "paid.test/"} & crawl_result.stored_pages.keys()
    )
    assert crawl_result.status["skipped"]["opt_out:noai"] == 3
    assert (
        crawl_result.requested_urls.count("paid.test/") == 1 and "paid.test/app.js" not in crawl_result.requested_urls
    )
    assert not contains_article(crawl_result.stored_pages["foreign-data.test/"][0], "pl-PL")


@needs_chromium
def test_consent_screens_are_counted(crawl_result):
    assert crawl_result.status["skipped"]["consent_screen"] == 2
    assert not {"wall.test/", "sent-away.test/"} & crawl_result.stored_pages.keys()


@needs_chromium
def test_a_page_whose_data_fails_is_not_stored_empty(crawl_result):
    assert "down-data.test/text" in crawl_result.requested_urls and "down-data.test/" not in crawl_result.stored_pages


@needs_chromium
def test_a_rendered_page_with_too_many_tags_is_skipped(crawl_result):
    assert crawl_result.status["skipped"]["too_large"] == 1
    assert "huge.test/" not in crawl_result.stored_pages


def test_without_a_browser_pages_stay_pending(tmp_path):
    pages = {
        "mixed.test/": make_page_response('<a href="/app">a</a><a href="/plain">b</a><a href="/short">c</a>'),
        "mixed.test/app": make_shell(FILL_SCRIPT),
        "mixed.test/plain": make_page_response(make_paragraphs("pl-PL")),
        "mixed.test/short": make_page_response(f"<p>{'Krótka notatka. ' * 5}</p><div id=ad></div><script>1</script>"),
    }
    seeds = {"pl-PL": ["http://mixed.test/"]}
    with ProxiedWeb(make_request_handler(pages), tmp_path) as web:
        result = run_behind_proxy(web, "crawl", write_proxy_plan(web, tmp_path, seeds, browser="no-such-browser"))
        assert "playwright install chromium" in result.stdout
        assert (read_locale_status(tmp_path, "pl-PL")["pending"], len(read_stored_texts(tmp_path))) == (1, 3)
        run_behind_proxy(web, "crawl", write_proxy_plan(web, tmp_path, seeds, crawl={"render": "never"}))
    assert (read_locale_status(tmp_path, "pl-PL")["pending"], len(read_stored_texts(tmp_path))) == (0, 4)


@needs_chromium
def test_scripts_are_exempt_from_the_delay(tmp_path):
    request_times = []
    script_tags = "".join(f'<script src="/{number}.js"></script>' for number in range(8))

    def handle_request(request):
        if request.path.endswith(".js"):
            request_times.append(time.monotonic())
            return make_script_response("")
        return (
            make_page_response(make_paragraphs("pl-PL") + script_tags)
            if request.path == "/"
            else WebResponse(status=404)
        )

    with ProxiedWeb(handle_request, tmp_path) as web:
        crawl = {"render": "always", "delay": 1}
        run_behind_proxy(web, "crawl", write_proxy_plan(web, tmp_path, {"pl-PL": ["http://slow.test/"]}, crawl=crawl))
    assert len(request_times) == 8 and min(later - earlier for earlier, later in pairwise(request_times)) < 1
