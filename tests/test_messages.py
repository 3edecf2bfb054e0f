"""What the commands print."""

from support import generate_documents, get_article_text, write_jsonl, write_plan

import vernacorpus
from vernacorpus.commands.curate import print_summary


def test_the_summary_describes_each_reason(tmp_path, capsys):
    rows = [{"text": text} for text in generate_documents("pl-PL", 2)]
    plan = write_plan(tmp_path, ["pl", "zh"], page_types=["forum"])
    print_summary(vernacorpus.curate(plan, workspace=tmp_path / "w", input=write_jsonl(tmp_path / "in.jsonl", rows)))
    output = capsys.readouterr().out
    assert "2  page_type  The page is a list of other pages" in output
    assert "filter profile" not in output
    assert vernacorpus.coverage(plan, workspace=tmp_path / "w").locales["pl"].shortfalls[0].cause == "page_type"


def test_a_found_language_without_documents_is_no_shortfall(tmp_path):
    rows = [{"text": get_article_text("pl-PL")}, {"text": get_article_text("ko-KR")[:45]}]
    plan = write_plan(tmp_path, "all")
    vernacorpus.curate(plan, workspace=tmp_path / "w", input=write_jsonl(tmp_path / "in.jsonl", rows))
    coverage = vernacorpus.coverage(plan, workspace=tmp_path / "w")
    assert (coverage.met, coverage.locales["ko"].documents, coverage.locales["ko"].shortfalls) == (True, 0, [])
    assert vernacorpus.mix(plan, workspace=tmp_path / "w")["empty_locales"] == []
