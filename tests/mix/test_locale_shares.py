from collections import Counter

import pyarrow.parquet as pq
import pytest
from support import generate_documents, write_jsonl, write_plan

import vernacorpus
from vernacorpus_curation.mix.terminal import print_mix

LATIN_LETTERS = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š".split()
LOWERCASE_LETTERS = dict(zip("абвгдђежзијклљмнњопрстћуфхцчџш", LATIN_LETTERS, strict=True))
TRANSLITERATION = str.maketrans(
    LOWERCASE_LETTERS | {cyrillic.upper(): latin.title() for cyrillic, latin in LOWERCASE_LETTERS.items()}
)


def curate_rows(directory, locales, rows, **keys):
    plan = write_plan(directory, locales, filters="off", **keys)
    vernacorpus.curate(plan, workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows), workers=1)
    return plan


@pytest.mark.parametrize(("max_epochs", "link"), [(4, True), (3, False), (1, False)])
def test_text_in_two_scripts_is_one_text_for_max_epochs(tmp_path, max_epochs, link):
    texts = list(generate_documents("sr-Cyrl-RS", 12))
    rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    rows += [{"id": str(index), "text": text.translate(TRANSLITERATION)} for index, text in enumerate(texts[:9])]
    for index, row in enumerate(rows):
        row["url"] = f"https://site{index}.rs/"
    keys = {"mix": {"max_epochs": max_epochs}, "translations": {"link": link}}
    plan = curate_rows(tmp_path, ["sr-Cyrl", "sr-Latn"], rows, **keys)
    manifest = vernacorpus.mix(plan, workspace=tmp_path / "w", tokens="1M")
    assert [counts["documents_before"] for counts in manifest["locales"].values()] == [12, 9]
    assert all(counts["capped"] and counts["documents_after"] for counts in manifest["locales"].values())
    source_ids = pq.read_table(tmp_path / "w/mix/data/train")["source_id"].to_pylist()
    assert Counter(source_ids) == {str(index): max_epochs for index in range(12)}
    budget = manifest["tokens"] * 3 // 4
    assert vernacorpus.mix(plan, workspace=tmp_path / "w", tokens=budget)["tokens"] == pytest.approx(budget, rel=0.15)


def test_target_is_filled_first_and_each_locale_has_a_row(tmp_path, capsys):
    rows = [
        {"url": f"https://site{index}.{'co.uk' if index < 5 else 'com.au'}/", "text": text}
        for index, text in enumerate(generate_documents("en", 30))
    ]
    plan = curate_rows(tmp_path, {"en-GB": {"target": {"documents": 10}}, "en": {}, "pl": {}}, rows)
    manifest = vernacorpus.mix(plan, workspace=tmp_path / "w")
    assert {tag: counts["epochs"] for tag, counts in manifest["locales"].items()} == {"en": 1, "en-GB": 2}
    assert manifest["empty_locales"] == ["pl"]
    assert "| en-GB |" in (tmp_path / "w/mix/README.md").read_text()
    print_mix(manifest)
    output = capsys.readouterr().out
    assert "2.00" in next(line for line in output.splitlines() if "en-GB" in line)
    assert "no document in the mix: pl." in output
