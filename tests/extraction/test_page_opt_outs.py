import pytest
from pdf_files import TDM_METADATA, make_text_pdf
from support import get_article_text

from vernacorpus import extract

URL = "https://a.example/"


@pytest.mark.parametrize(
    ("head", "expected_signals"),
    [
        ("", []),
        ('<meta name="robots" content="nofollow">', []),
        ('<meta name="robots" content="noai">', ["noai"]),
        ('<meta name="robots" content="noimageai">', ["noimageai"]),
        (
            '<meta name="robots" content="noimageai"><meta name="tdm-reservation" content="1">',
            ["tdm-reservation", "noimageai"],
        ),
    ],
)
def test_a_page_lists_its_opt_outs(head, expected_signals):
    page = extract(f"{head}<p>{get_article_text('en')}</p>".encode(), url=URL)
    assert page.opt_outs == expected_signals
    assert "night market" in page.text


def test_a_pdf_lists_its_reservation():
    assert extract(make_text_pdf(get_article_text("en"), xmp=TDM_METADATA), url=URL).opt_outs == ["tdm-reservation"]
    assert extract(make_text_pdf(get_article_text("en")), url=URL).opt_outs == []
