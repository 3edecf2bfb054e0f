"""URL patterns, action URLs, routes and `exclude` patterns."""

import pytest

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_core.text.url_patterns import get_url_pattern
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_crawler.discovery.actions import is_action_url
from vernacorpus_crawler.discovery.routes import resolve_route_links
from vernacorpus_crawler.frontier.entry import SkipRequest
from vernacorpus_crawler.priority.pattern_stats import PatternRegistry

ORIGIN = "https://a.example"


@pytest.mark.parametrize(
    ("path", "expected_pattern"),
    [
        ("/", "/"),
        ("/tag/sport/", "/tag/*/"),
        ("/2023/09/12/rain-at-last/", "/{n}/{n}/{n}/*/"),
        ("/category/sport/page/2/", "/category/sport/page/{n}/"),
        ("/threads/rain-at-last.17/page-2", "/threads/*/page-{n}"),
        ("/topic/17/print", "/topic/{n}/print"),
        ("/wiki/Special:Search", "/wiki/Special:*"),
        ("/index.php?title=Special:Search", "/index.php?title=Special:*"),
        ("/doku.php?id=start&do=media", "/doku.php?do=media&id=*"),
        ("/viewtopic.php?t=3&f=1", "/viewtopic.php?f={n}&t={n}"),
        ("/#/guide/setup", "/#/guide/*"),
    ],
)
def test_url_pattern(path, expected_pattern):
    assert get_url_pattern(ORIGIN + path) == f"a.example{expected_pattern}"


@pytest.mark.parametrize(
    "path",
    """/logout /accounts/sign-out/ /ucp.php?mode=logout /wiki/Special:UserLogout /index.php?route=account/logout
    /#/logout /shop/?add-to-cart=7 /basket/add/7/ /cart.php?add=7 /checkout/cart/add/product/7/ /posts/7/like
    /vote?id=7&how=up /vote.php?id=7 /poll/vote/7 /questions/7/upvote /index.php?task=poll.vote /p/7/vote/
    /index.php?title=A&action=edit /a/?replytocom=7 /a/?_wpnonce=1f /catalogue/lamp_7/reviews/add/
    /index.php?mylogout= /koszyk?add=1&id_product=7 /catalog/?action=ADD2BASKET&id=7 /cart/4455:1
    /ucp.php?mode=delete_cookies /viewtopic.php?t=1&watch=topic /viewforum.php?f=2&mark=topics
    /index.php?title=A&action=history /doku.php?id=start&do=revisions""".split(),
)
def test_action_url_is_recognized(path):
    assert is_action_url(ORIGIN + path)


@pytest.mark.parametrize(
    "path",
    """/news/vote-count-begins /vote/ /vote/2024 /2024/vote/ /tag/vote/ /wiki/Logout /docs/auth/logout
    /how-to-log-out-of-everything /basket/ /sport/basket/changes-in-the-league /index.php?action=view&id=7
    /history/ /?s=vote /posts/add-a-shelf /index.php?action=info&id=7 /watch?v=topic""".split(),
)
def test_article_url_is_not_an_action(path):
    assert not is_action_url(ORIGIN + path)


def test_route_links_keep_routes_and_drop_anchors():
    tree = parse_html(b'<h2 id="setup">Setup</h2>', "text/html")
    hrefs = ["#/guide", "#!faq", "#/guide?id=setup", "#/item?id=7", "#/", "#!", "#top", "/app/#/a b"]
    paths = [url.removeprefix(ORIGIN) for url in resolve_route_links(hrefs, tree, f"{ORIGIN}/#/start")]
    assert paths == ["/#/guide", "/#!faq", "/#/guide", "/#/item?id=7", "/", "/", "/app/#/a%20b"]


def test_route_links_drop_percent_encoded_anchors():
    tree = parse_html('<h2 id="país">País</h2>'.encode(), "text/html; charset=utf-8")
    assert resolve_route_links(["#/guide?id=pa%c3%ads"], tree, f"{ORIGIN}/") == [f"{ORIGIN}/#/guide"]


@pytest.mark.parametrize(
    ("entry", "excluded_paths", "allowed_paths"),
    [
        ("*/tag/*", ["/tag/a", "/blog/tag/a/", "/tag/", "/t%61g/a"], ["/", "/vintage/a", "/tags/a"]),
        ("/tag/", ["/tag/a", "/blog/tag/a", "/tag"], ["/", "/tagore"]),
        ("a.example/*/print", ["/7/print", "/7/print?a=1"], ["/print", "/7/printer"]),
        ("*.a.example/*/print", ["/7/print"], ["/7/"]),
        ("b.example/*/print", [], ["/7/print", "/b.example/7/print"]),
        ("https://a.example/news/2019-*", ["/news/2019-05"], ["/news/2020-05"]),
        ("*?sort=*", ["/shop?sort=price"], ["/shop", "/shopsort=price"]),
        ("*.pdf", ["/a.pdf", "/a.pdf?v=1"], ["/a.pdfs"]),
        ("*/żółw/*", ["/%C5%BC%C3%B3%C5%82w/a"], ["/zolw/a"]),
        ("https://a.example/#/private", ["/#/private/a"], ["/", "/#/public"]),
        ("*.a.example", ["/"], []),
    ],
)
def test_exclude_pattern(entry, excluded_paths, allowed_paths):
    policy = RemovalPolicy(exclude=Plan.model_validate({"name": "a", "locales": "pl", "exclude": [entry]}).exclude)
    paths = excluded_paths + allowed_paths
    assert [path for path in paths if policy.find_removal([ORIGIN + path])] == excluded_paths


def test_exclude_pattern_that_matches_everything_is_refused():
    with pytest.raises(ValueError, match="matches every address"):
        Plan.model_validate({"name": "a", "locales": "pl", "exclude": ["*"]})


@pytest.mark.parametrize(("byte_count", "early_probe_indexes"), [(500, []), (0, [13, 15, 19])], ids=["pages", "errors"])
def test_dropped_pattern_is_restored_by_a_useful_probe(byte_count, early_probe_indexes):
    site_state = {}
    registry = PatternRegistry(lambda domain: site_state)
    requested_indexes = []
    for index in range(100):
        pattern = registry.get_pattern(f"{ORIGIN}/news/{index}", "pl")
        try:
            pattern.check_request(f"{ORIGIN}/news/{index}")
        except SkipRequest:
            continue
        requested_indexes.append(index)
        pattern.record_request(byte_count, is_useful=index >= 20)
    assert requested_indexes == [*range(12), *early_probe_indexes, *range(27, 100)]
