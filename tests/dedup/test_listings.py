"""Listings that only their text reveals. The pages are plain text, so the page type classifier does not see them."""

import pytest

SITE = "https://forum.example"
THREAD_COUNT = 4
MEMBER_COUNT = 3


@pytest.fixture
def threads(factory):
    """Each thread is a headline, and a name and a post for each member."""
    pages = {}
    for index in range(THREAD_COUNT):
        posts = factory.make_article(paragraph_count=MEMBER_COUNT)
        lines = [line for member, post in enumerate(posts) for line in (f"Użytkownik {member}", post)]
        pages[f"{SITE}/t/{index}"] = [factory.make_sentence("pl-PL", 30), *lines]
    return pages


def list_posts(threads, member, length=None):
    items = [(lines[0], lines[2 + 2 * member][:length]) for lines in threads.values()]
    return [f"Posty: Użytkownik {member}", *(line for item in items for line in item)]


def test_pages_that_repeat_several_others_are_listings(run_curation, factory, threads):
    listings = {f"{SITE}/u/{member}": list_posts(threads, member) for member in range(MEMBER_COUNT)}
    listings[f"{SITE}/latest"] = ["Najnowsze", *list_posts(threads, 0, length=90)[1:]]
    lookalikes = {
        f"{SITE}/with-teasers": [*factory.make_article(), *list_posts(threads, 1, length=90)[1:]],
        f"{SITE}/same-headlines": [line for lines in threads.values() for line in (lines[0], *factory.make_article())],
        "https://other.example/quotes": list_posts(threads, 2),
    }
    kept, rejected = run_curation(threads | listings | lookalikes, file_count=2)
    assert kept.keys() == threads.keys() | lookalikes.keys()
    assert {url: row["reason"] for url, row in rejected.items()} == dict.fromkeys(listings, "page_type")


def test_plan_that_lists_listings_keeps_them(run_curation, threads):
    pages = threads | {f"{SITE}/u/0": list_posts(threads, 0)}
    kept, _ = run_curation(pages, page_types=["article", "listing"])
    assert kept.keys() == pages.keys()
