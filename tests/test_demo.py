import json

import pytest
from support import read_corpus, read_rejects, read_stored_responses, run_cli


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    result = run_cli("demo", "--workspace", directory)
    assert result.returncode == 0, result.stderr
    assert "Next:" in result.stdout
    assert "kept in rn-BI: article, license cc-by-4.0, paragraphs 3" in result.stdout
    assert len((result.stdout + result.stderr).splitlines()) < 25
    return directory


def read_corpus_text(directory, locale):
    return "\n".join(row["text"] for row in read_corpus(directory, locale))


def test_each_locale_gets_its_own_version(demo_directory):
    assert "도서관" in read_corpus_text(demo_directory, "ko-KR")
    assert "ชาวบ้าน" in read_corpus_text(demo_directory, "th-TH")
    assert ["tianguis" in read_corpus_text(demo_directory, locale) for locale in ("es-MX", "es-ES")] == [True, False]
    assert {row["language_script"] for row in read_corpus(demo_directory, "sr-RS")} == {"Cyrl", "Latn"}
    assert {row["provenance"]["proxy_country"] for row in read_corpus(demo_directory, "es-MX")} == {"MX"}


def test_text_is_repaired_and_masked(demo_directory):
    assert "các nghệ nhân trong làng" in read_corpus_text(demo_directory, "vi-VN")
    assert "na adres <EMAIL> albo przekazać pod numerem tel. <PHONE> do" in read_corpus_text(demo_directory, "pl-PL")
    assert "문의는<EMAIL>으로" in read_corpus_text(demo_directory, "ko-KR")


def test_the_kirundi_blog_gives_its_post_and_its_pdf(demo_directory):
    paths = {row["url"].removeprefix("http://amakuru.example") for row in read_corpus(demo_directory, "rn-BI")}
    assert paths == {"/amazi", "/icegeranyo.pdf"}
    assert [row["reason"] for row in read_rejects(demo_directory) if "amakuru" in row["url"]] == ["page_type"]


def test_opt_outs_reposts_and_spam_stay_out(demo_directory):
    assert not [url for url, _, _ in read_stored_responses(demo_directory) if "pisarka" in url or "prywatne" in url]
    assert {row["url"] for row in read_corpus(demo_directory, "pl-PL")} == {
        f"http://gazeta.example/{p}" for p in ("", "1", "archiwum")
    }
    assert {row["stage"] for row in read_rejects(demo_directory) if "przedruki" in row["url"]} == {
        "dedup",
        "repetition",
    }


def test_coverage_and_mix(demo_directory):
    result = run_cli("coverage", demo_directory / "plan.yaml", "--workspace", demo_directory, "--json")
    locales = json.loads(result.stdout)["locales"]
    assert result.returncode == 1
    assert [tag for tag in locales if not locales[tag]["met"]] == ["pl-PL"]
    manifest = json.loads((demo_directory / "mix/manifest.json").read_text())
    assert manifest["languages"]["pol_Latn"]["tokens_before"] == locales["pl-PL"]["tokens"]
    assert locales["pl-PL"]["shortfalls"][0]["next_step"] in (demo_directory / "report.html").read_text()


@pytest.mark.parametrize(
    ("url", "expected_phrases"),
    [
        ("gazeta.example/1#top", ["seed: http://gazeta.example/", "stored", "kept in pl-PL"]),
        ("http://pisarka.example/", ["skipped: opt_out"]),
        ("http://przedruki.example/", ["stored", "rejected at dedup", "gazeta.example"]),
        ("http://elsewhere.example/", ["Not found"]),
    ],
)
def test_explain_traces_a_url_from_seed_to_verdict(demo_directory, url, expected_phrases):
    result = run_cli("explain", demo_directory / "plan.yaml", url, "--workspace", demo_directory)
    assert [phrase for phrase in expected_phrases if phrase not in result.stdout] == [], result.stdout + result.stderr
