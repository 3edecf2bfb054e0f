"""The form in which the frontier stores a section."""

import pytest

from vernacorpus_crawler.frontier.section import SectionKind, SiteSection, parse_section, serialize_section


@pytest.mark.parametrize(
    ("column_value", "section"),
    [
        ("", SiteSection()),
        ("a.example @", SiteSection(site="a.example", kind=SectionKind.SITEMAPS)),
        ("a.example:81 =www.a.example:81/", SiteSection(site="a.example:81", host="www.a.example:81")),
        (
            "blog.example/mina +blog.example/sw/news",
            SiteSection(
                site="blog.example/mina",
                kind=SectionKind.TARGET_LANGUAGE,
                host="blog.example",
                directories=("sw", "news"),
            ),
        ),
    ],
)
def test_stored_sections_round_trip(column_value, section):
    assert parse_section(column_value) == section
    assert serialize_section(section) == column_value
