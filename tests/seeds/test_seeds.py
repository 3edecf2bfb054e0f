"""Seed lists and search, on files and on mocks of their services."""

import bz2
import gzip
import json
import lzma
import re
from collections import Counter
from compression import zstd
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from simulated_web import generate_paragraphs
from support import CONTACT, make_zip, run_cli, write_plan

from vernacorpus.commands.seeds import seeds
from vernacorpus.demo_web.servers import WebResponse, serve_web
from vernacorpus_core.errors import UserError
from vernacorpus_crawler.seeds import publishers
from vernacorpus_crawler.seeds.lists import ListEntry, parse_lines, read_list

LIST_DIRECTORY = Path(__file__).parents[3] / "shared/data/seeds"
SWAHILI_LIST = """# Web Language: Swahili
News:
- https://gazeti.co.ke/ (daily)
- https://gazeti.co.tz/
-
Government:
- [County](https://kaunti.go.ke/sw/).
Informative links (in English):
- https://about.example/
Additional Information:
- ISO-639-3 code: swh
"""
RANKED_DOMAINS = ["big.com", "duka.co.ke", "jirani.co.tz", "xn--80a.xn--p1ai", "redio.ke", "app.io"]


class MockService:
    def __init__(self):
        # Maps a path to a WebResponse, to a list of successive responses, or to a function of the query parameters.
        self.responses = {}
        self.requested_paths = []
        self.user_agents = set()
        self.url = None

    def handle_request(self, request):
        self.requested_paths.append(request.path)
        self.user_agents.add(request.headers["User-Agent"])
        url = urlsplit(request.path)
        response = self.responses.get(url.path, WebResponse(status=404))
        if isinstance(response, list):
            return response.pop(0)
        return response(dict(parse_qsl(url.query))) if callable(response) else response


@pytest.fixture(autouse=True)
def service(monkeypatch):
    mock = MockService()
    with serve_web(mock.handle_request) as port:
        mock.url = f"http://127.0.0.1:{port}"
        for name, template in publishers.URL_TEMPLATES.items():
            monkeypatch.setitem(publishers.URL_TEMPLATES, name, mock.url + urlsplit(template).path)
        monkeypatch.setattr(publishers, "GRAPH_INDEX_URL", f"{mock.url}/graphinfo.json")
        yield mock


@pytest.fixture
def find_seeds(tmp_path):
    def run_seeds(locale_keys=None, tag="sw-KE", options=(), **plan_keys):
        plan = write_plan(tmp_path, {tag: locale_keys}, crawl={"delay": 0}, **plan_keys)
        return seeds(plan, workspace=tmp_path / "w", **dict(options))[tag]

    return run_seeds


def get_urls(locale_seeds):
    return [seed.url for seed in locale_seeds]


def test_a_locale_without_seeds_takes_the_publishers_lists_once(service, find_seeds):
    month = publishers.list_recent_months()[2]
    crux_csv = (
        b"origin,rank\nhttps://late.co.ke,10000\nhttps://soko.com,1000\nhttp://a.or.ke,1000\nhttps://b.co.tz,1000\n"
    )
    service.responses = {
        f"/zakird/crux-top-lists/main/data/country/ke/{month}.csv.gz": WebResponse(gzip.compress(crux_csv)),
        "/top-1m.csv.zip": WebResponse(
            make_zip({"top-1m.csv": "".join(f"{rank},{domain}\r\n" for rank, domain in enumerate(RANKED_DOMAINS, 1))})
        ),
        "/commoncrawl/web-languages/archive/refs/heads/main.zip": WebResponse(
            make_zip(
                {
                    "m/living/swahili.md": SWAHILI_LIST,
                    "m/living/zulu.md": "News:\n- https://z.com\n- ISO-639-3 code: zul",
                }
            )
        ),
    }
    expected = [
        ("https://gazeti.co.ke/", "web-languages", "news"),
        ("https://kaunti.go.ke/sw/", "web-languages", "government"),
        ("http://a.or.ke/", "crux:KE", None),
        ("https://soko.com/", "crux:KE", None),
        ("https://late.co.ke/", "crux:KE", None),
        ("https://duka.co.ke/", "tranco", None),
        ("https://redio.ke/", "tranco", None),
    ]
    assert [seed[:3] for seed in find_seeds()] == expected
    request_count = len(service.requested_paths)
    assert [seed[:3] for seed in find_seeds()] == expected
    assert get_urls(find_seeds({"seed_lists": "tranco"}, "ru-RU")) == ["https://xn--80a.xn--p1ai/"]
    assert len(service.requested_paths) == request_count
    assert [seed[:3] for seed in find_seeds(options={"refresh": True})] == expected
    assert len(service.requested_paths) == 2 * request_count


def test_a_locale_with_seeds_requests_no_list(service, find_seeds):
    assert get_urls(find_seeds({"seeds": ["gazeti.co.ke"]})) == ["https://gazeti.co.ke/"]
    assert not service.requested_paths


def test_web_graph_gives_seeds(service, find_seeds):
    rows = "".join(
        f"{rank}\t3.1E7\t{rank}\t0.01\t{'.'.join(domain.split('.')[::-1])}\t4\n"
        for rank, domain in enumerate(RANKED_DOMAINS, 1)
    )
    header = "#harmonicc_pos\t#harmonicc_val\t#pr_pos\t#pr_val\t#host_rev\t#n_hosts\n"
    service.responses = {
        "/graphinfo.json": WebResponse(b'[{"id": "new"}, {"id": "old"}]'),
        "/projects/hyperlinkgraph/new/domain/new-domain-ranks.txt.gz": WebResponse(
            gzip.compress((header + rows).encode())
        ),
    }
    assert get_urls(find_seeds(seed_lists="common-crawl")) == ["https://duka.co.ke/", "https://redio.ke/"]
    assert get_urls(find_seeds(seed_lists="common-crawl", max_seeds=1)) == ["https://duka.co.ke/"]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ([WebResponse(status=403)], "answered 403"),
        ([WebResponse(status=429, headers={"Retry-After": "0"})] * 3, "answered 429"),
        ([WebResponse(status=429, headers={"Retry-After": "3600"})], "answered 429"),
        ([WebResponse(b"")], "lists no sites"),
        ([WebResponse(b"<html><body>Please log in</body></html>")], "lists no sites"),
        ([WebResponse(gzip.compress(b"1,duka.co.ke\n" * 50)[:-12])], "damaged"),
    ],
)
def test_a_failing_publisher_is_reported_and_retried_in_the_next_run(service, find_seeds, caplog, failure, message):
    later_responses = [
        WebResponse(status=429, headers={"Retry-After": "0"}),
        WebResponse(make_zip({"top-1m.csv": "1,duka.co.ke\n"})),
    ]
    service.responses["/top-1m.csv.zip"] = failure + later_responses
    locale_keys = {"seeds": ["gazeti.co.ke"], "seed_lists": ["tranco"]}
    assert get_urls(find_seeds(locale_keys)) == ["https://gazeti.co.ke/"]
    assert message in caplog.text
    assert get_urls(find_seeds(locale_keys)) == ["https://gazeti.co.ke/", "https://duka.co.ke/"]


def make_search_response(*result_urls, **extra_fields):
    return WebResponse(
        json.dumps({"query": "q", "results": [{"url": url} for url in result_urls], **extra_fields}).encode()
    )


def test_search_pages_until_a_reply_is_empty(service, find_seeds):
    pages = {
        "1": make_search_response("https://a.co.ke/x", "magnet:?xt=1", "https://b.co.tz/"),
        "2": make_search_response("https://c.com/"),
    }
    service.responses["/search"] = lambda query: pages.get(query["pageno"], make_search_response())
    for _ in range(2):
        locale_seeds = find_seeds({"queries": "habari & michezo"}, "sw-Latn-KE", searxng=service.url, seed_lists=[])
        assert locale_seeds == [("https://a.co.ke/x", "search", None, None), ("https://c.com/", "search", None, None)]
    queries = [dict(parse_qsl(urlsplit(path).query)) for path in service.requested_paths]
    assert [(query["q"], query["language"], query["format"], query["pageno"]) for query in queries] == [
        ("habari & michezo", "sw-KE", "json", page) for page in "123"
    ]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (WebResponse(status=403), "search.formats"),
        (WebResponse(status=429, headers={"Retry-After": "0"}), "server.limiter"),
        (WebResponse(b"<html>"), "does not answer as SearXNG"),
        (make_search_response(unresponsive_engines=[["google", "CAPTCHA"]]), "engines did not answer"),
    ],
)
def test_a_failing_search_gives_its_remedy(service, find_seeds, caplog, failure, message):
    locale_keys = {"seeds": ["gazeti.co.ke"], "queries": ["habari"]}
    service.responses["/search"] = failure
    assert len(find_seeds(locale_keys, searxng=service.url)) == 1
    assert message in caplog.text
    service.responses["/search"] = make_search_response("https://a.co.ke/")
    assert len(find_seeds({**locale_keys, "searxng": service.url})) == 2


def test_queries_come_from_kept_text(service, find_seeds, tmp_path):
    locale_keys = {"seeds": ["gazeti.co.ke"]}
    service.responses["/search"] = make_search_response()
    find_seeds({**locale_keys, "queries": ["habari"]}, searxng=service.url)
    texts = [" ".join(generate_paragraphs("sw", number)) + " <EMAIL> Wanjiku" for number in range(20)]
    (tmp_path / "w/corpus/sw-KE").mkdir(parents=True)
    pq.write_table(pa.table({"text": texts}), tmp_path / "w/corpus/sw-KE/0.parquet")
    for _ in range(2):
        find_seeds(locale_keys, searxng=service.url)
    queries = [dict(parse_qsl(urlsplit(path).query))["q"].split() for path in service.requested_paths[1:]]
    assert len(queries) == 10
    assert all(
        len(words) == 3 and all(word.islower() and word in " ".join(texts) for word in words) for words in queries
    )


@pytest.mark.parametrize(
    "content",
    [
        b"gazeti.co.ke, news\nsoko.com\n",
        "\ufeffMy sites\r\n\r\n# mine\r\nGAZETI.co.ke\tNews\r\n  https://soko.com/#top \r\n".encode(),
        "Sites;\nURL;Genre\ngazeti.co.ke;News\n;\nsoko.com;\n".encode("utf-16"),
    ],
)
def test_imported_seeds_persist_after_file_deletion(find_seeds, tmp_path, content):
    (tmp_path / "mine.csv").write_bytes(content)
    find_seeds(options={"imports": tmp_path / "mine.csv"})
    (tmp_path / "mine.csv").unlink()
    assert [(seed.url, seed.genre) for seed in find_seeds()] == [
        ("https://gazeti.co.ke/", "news"),
        ("https://soko.com/", None),
    ]


def test_configuration_errors_are_explained(find_seeds, tmp_path):
    with pytest.raises(UserError, match=r"Cannot read the list .*absent\.csv"):
        find_seeds({"seed_lists": "absent.csv"})
    with pytest.raises(UserError, match="names no `searxng`"):
        find_seeds({"queries": "habari"})
    (tmp_path / "mine.csv").write_text("url,genre\ngazeti.co.ke,newz\n")
    with pytest.raises(UserError, match=r"row 2.*Did you mean 'news'"):
        find_seeds({"seed_lists": "mine.csv"})


def test_the_command_lists_by_locale_and_genre(tmp_path):
    (tmp_path / "swahili.md").write_text(SWAHILI_LIST)
    plan = write_plan(tmp_path, ["sw-KE", "sw-TZ"], seed_lists=["swahili.md"])
    result = run_cli("seeds", plan, "--workspace", tmp_path / "w")
    assert "sw-KE: 2 seeds\n  by genre: news 1, government 1\n" in result.stdout
    assert "sw-TZ: 1 seed\n" in result.stdout


@pytest.mark.parametrize(
    "compress",
    [
        bytes,
        gzip.compress,
        zstd.compress,
        bz2.compress,
        lzma.compress,
        lambda content: make_zip({"README.md": "Our sites", "sites.csv": content}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_compressed_table_gives_the_same_seeds(service, find_seeds, tmp_path, compress, encoding, is_remote):
    content = compress('url,genre,notes\ngazeti.co.ke,news,"daily, national"\nsoko.com,,a shop\n'.encode(encoding))
    (tmp_path / "sites").write_bytes(content)
    service.responses["/sites"] = WebResponse(content)
    locale_seeds = find_seeds({"seed_lists": f"{service.url}/sites" if is_remote else "sites"})
    assert [(seed.url, seed.genre) for seed in locale_seeds] == [
        ("https://gazeti.co.ke/", "news"),
        ("https://soko.com/", None),
    ]


@pytest.mark.parametrize("status", [408, 500, 502, 503, 504])
def test_download_is_retried_with_our_user_agent(service, find_seeds, status):
    failure = WebResponse(status=status, headers={"Retry-After": "0"})
    service.responses["/hosts.txt"] = [failure, failure, WebResponse(b"gazeti.co.ke")]
    assert get_urls(find_seeds({"seed_lists": f"{service.url}/hosts.txt"})) == ["https://gazeti.co.ke/"]
    [user_agent] = service.user_agents
    assert user_agent.startswith("vernacorpus/") and CONTACT in user_agent


def test_truncated_download_is_retried(find_seeds):
    bodies = [b"gazeti.co", b"gazeti.co.ke\n"]

    class Handler(StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 13\r\n\r\n" + bodies.pop(0))

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        locale_seeds = find_seeds({"seed_lists": f"http://127.0.0.1:{server.server_address[1]}/hosts.txt"})
        server.shutdown()
    assert get_urls(locale_seeds) == ["https://gazeti.co.ke/"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("17,gazeti.co.ke", {"address": "gazeti.co.ke", "is_global_ranking": True}),
        ('"https://a.co.ke/x,y";"News" # daily', {"address": "https://a.co.ke/x,y", "genre": "news"}),
        ("192.0.2.1,1000", {"address": "192.0.2.1", "rank": 1000}),
        ("- http://localhost:8000/#top", {"address": "http://localhost:8000/#top"}),
        ("gazeti.co.ke,news,daily", {"address": ""}),
        ("a." * 5000 + " b", {"address": ""}),
    ],
    ids=range(6),
)
def test_line_of_a_list_without_a_header(line, expected):
    assert list(parse_lines(["first.example", line]))[1] == ListEntry(line_number=2, **expected)


@pytest.mark.parametrize("options", [[], ["--all"]])
def test_the_command_escapes_control_characters(tmp_path, options):
    file_name = "a\x1b[2J\tb.txt"
    (tmp_path / file_name).write_text("gazeti.co.ke\n")
    plan = write_plan(tmp_path, ["sw-KE"], seed_lists=[file_name])
    result = run_cli("seeds", plan, "--workspace", tmp_path / "w", *options)
    assert r"list:a\x1b[2J\tb.txt" in result.stdout


@pytest.mark.skipif(not LIST_DIRECTORY.exists(), reason="needs the public seed lists")
def test_the_public_lists_are_read_completely(find_seeds):
    assert Counter(entry.is_global_ranking for entry in read_list(LIST_DIRECTORY / "ranked-domains.csv")) == {
        True: 1000
    }
    origins = re.findall(r"http[^,]+", (LIST_DIRECTORY / "crux-jp.csv").read_text())
    locale_seeds = find_seeds(None, "ja-JP", {"imports": LIST_DIRECTORY / "crux-jp.csv", "locale": "ja-JP"})
    assert sorted(get_urls(locale_seeds)) == sorted(f"{origin}/" for origin in origins)
    for path in (LIST_DIRECTORY / "web-languages").glob("*.md"):
        listed_urls = re.findall(
            r"^\s*- *(https?://\S+)", path.read_text().partition("Informative links")[0], re.MULTILINE
        )
        assert {url.rstrip(".,;") for url in listed_urls} <= {entry.address for entry in read_list(path)}, path
