import pytest
from support import get_article_text, read_corpus, write_jsonl

from vernacorpus_curation.readers.dates import parse_date


@pytest.mark.parametrize(
    "raw_value",
    [
        *(1700000000, 1700000000.5, 1700000000000, 1.7e18, "1700000000000", 1700000000000000, 20231114),
        *("20231114221320", "2023/11/14", "2023/11/14 22:13", "2023年11月14日", "14.11.2023", "14/11/2023"),
        *("11/14/2023 10:13 PM", "14 November 2023", "Nov. 14th, 2023", "14-Nov-2023", "2023-11-14 22:13:20 UTC"),
        *("Tue, 14 Nov 2023 22:13:20 GMT", "Tue, 14 Nov 2023 22:13:20 +0100", "Tue Nov 14 22:13:20 +0000 2023"),
    ],
)
def test_common_formats_parse_to_an_iso_date(raw_value):
    assert parse_date(raw_value) == "2023-11-14"


@pytest.mark.parametrize(
    "raw_value", ["2023", "2023-11", "2023-11-14", "2023-11-14T22:13:20Z", "2023-11-14 22:13+01:00"]
)
def test_iso_values_are_unchanged(raw_value):
    assert parse_date(raw_value) == raw_value


@pytest.mark.parametrize(
    "raw_value",
    [
        "",
        "01/02/2024",
        "2023-02-30",
        "14 Jan@ 2023",
        "2023-11-14 jan@mail.example",
        7,
        True,
        float("nan"),
        1e300,
        {},
        None,
    ],
)
def test_ambiguous_and_invalid_values_are_null(raw_value):
    assert parse_date(raw_value) is None


def test_the_corpus_has_parsed_dates_and_no_free_text(tmp_path, run_curation):
    rows = [
        {"text": get_article_text("pl-PL", index), "date": raw_value}
        for index, raw_value in enumerate(["yesterday, jan@mail.example", 1700000000000])
    ]
    run_curation(write_jsonl(tmp_path / "input.jsonl", rows))
    assert [row["date"] for row in read_corpus(tmp_path / "workspace")] == [None, "2023-11-14"]
