"""Measures what `curate` keeps of close and low-resource languages, and of partly translated pages.

    python -m benchmarks.language_corpora [DATA] [--handbook /usr/share/doc/debian-handbook/html]

A document counts as kept if it is assigned to its locale, even if the quality filters or dedup then reject it.
"""

import argparse
import gzip
import json
import re
import tempfile
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq

import vernacorpus
from benchmarks.inputs import DEFAULT_DATA, write_plan, write_warc
from vernacorpus_core.text.content import BlockKind

NEWS_LOCALES = {
    "srp-Latn": "sr-Latn",
    "srp-Cyrl": "sr-Cyrl",
    "hrv": "hr",
    "bos": "bs",
    "msa": "ms",
    "ind": "id",
    "nob": "nb",
    "nno": "nn",
    "dan": "da",
    "yor": "yo",
    "khm": "km",
    "swa": "sw",
    "kor": "ko-KR",
}
SPELLING_VARIANTS = {
    "yor without tone marks": lambda text: re.sub("[\u0300\u0301\u0304]", "", unicodedata.normalize("NFD", text)),
    "yor without any marks": lambda text: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)),
    "khm without U+200B": lambda text: text.replace("\u200b", ""),
}
ARTICLE_COUNT = 36
HANDBOOK_DIRECTORY = Path("/usr/share/doc/debian-handbook/html")
HANDBOOK_LOCALES = {"vi-VN": "vi", "ar-MA": "ar", "pl-PL": "pl", "ru-RU": "ru"}


def run_curation(directory: Path, locales: list[str], input_path: Path) -> list[dict]:
    """Return the rows that were assigned to a locale, including those that later stages rejected."""
    plan = write_plan(directory / "plan.yaml", locales, langid="builtin")
    workspace = Path(tempfile.mkdtemp(dir=directory))
    vernacorpus.curate(plan, workspace=workspace, input=[input_path], workers=1)
    paths = [*workspace.glob("corpus/*/*.parquet"), *workspace.glob("rejected/**/*.parquet")]
    rows = [row for path in paths for row in pq.read_table(path).to_pylist()]
    return [row for row in rows if row["locale"] and row.get("reason") != "min_language_score"]


def measure_news(data_directory: Path, directory: Path, host_template: str) -> dict[str, Counter[str]]:
    """Count each language's articles by assigned locale. `host_template` can use {article_index}, {language_index}."""
    with gzip.open(data_directory / "translations/news.jsonl.gz", "rt", encoding="utf-8") as file:
        articles = [(row["language"], "\n".join(row["sentences"])) for row in map(json.loads, file)]
    samples = [(language, text) for language, text in articles if language in NEWS_LOCALES]
    for name, transform in SPELLING_VARIANTS.items():
        samples += [(name, transform(text)) for language, text in articles if language == name[:3]]
    locale_counts = {name: Counter() for name, _ in samples}
    sample_by_url = {}
    for index, (name, text) in enumerate(samples):
        host = host_template.format(article_index=index, language_index=list(locale_counts).index(name))
        sample_by_url[f"https://{host}-example.com/{index}"] = (name, text)
    input_path = directory / "news.jsonl"
    lines = (json.dumps({"url": url, "text": text}) + "\n" for url, (_, text) in sample_by_url.items())
    input_path.write_text("".join(lines))
    for row in run_curation(directory, list(NEWS_LOCALES.values()), input_path):
        name, text = sample_by_url[row["url"]]
        is_complete = len(row["text"]) >= 0.8 * len(unicodedata.normalize("NFC", text))
        locale_counts[name][row["locale"] if is_complete else f"{row['locale']} in part"] += 1
    return locale_counts


def find_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", text)


def extract_prose_blocks(path: Path) -> list[str]:
    content = vernacorpus.extract(path.read_bytes(), url="https://handbook.example/", content_type="text/html")
    return [block for block, kind in zip(content.blocks, content.kinds, strict=True) if kind != BlockKind.CODE]


@cache
def read_english_words(handbook_directory: Path) -> set[str]:
    paths = (handbook_directory / "en-US").glob("*.html")
    return {word for path in paths for word in find_words(" ".join(extract_prose_blocks(path)))}


def measure_handbook(handbook_directory: Path, directory: Path, edition: str) -> Counter[str]:
    """Count the English and the translated text of `edition` that `curate` keeps.

    A block is English if the English edition has 80% of its words, and translated if it has at most 60%. Untranslated
    text differs slightly from the English edition, because it can be older and words such as "Section" are translated.
    """
    english_words = read_english_words(handbook_directory)
    locale = HANDBOOK_LOCALES[edition]
    paths = sorted((handbook_directory / edition).glob("*.html"))
    path_by_url = {f"https://{path.stem.replace('.', '-')}.example/": path for path in paths}
    responses = ((url, "text/html", path.read_bytes()) for url, path in path_by_url.items())
    warc = write_warc(directory / f"{edition}.warc.gz", responses)
    kept_lines = {row["url"]: set(row["text"].split("\n")) for row in run_curation(directory, [locale], warc)}
    counts = Counter()
    for url, path in path_by_url.items():
        for block in extract_prose_blocks(path):
            words = find_words(block)
            english_ratio = sum(word in english_words for word in words) / len(words) if words else 0.7
            is_english = english_ratio >= 0.8
            is_translated = english_ratio <= 0.6
            # Curation masks personal data, so the block is matched by the prefix of its masked text.
            prefix = vernacorpus.mask_pii(block, locale).partition("\n")[0][:60]
            is_kept = any(line[:60] == prefix for line in kept_lines.get(url, ()))
            counts["kept characters"] += is_kept * len(block)
            counts["kept English characters"] += is_kept * is_english * len(block)
            for unit, is_counted in (("blocks", is_translated), ("paragraphs", is_translated and len(words) >= 8)):
                counts[unit] += is_counted
                counts[f"kept {unit}"] += is_counted and is_kept
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DEFAULT_DATA)
    parser.add_argument("--handbook", type=Path, default=HANDBOOK_DIRECTORY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for unit, host_template in (("article", "news{article_index}"), ("language", "{language_index}")):
            print(f"News, {ARTICLE_COUNT} articles per language, one site per {unit}:")
            for name, counts in measure_news(arguments.data, Path(directory), host_template).items():
                print(f"  {name}: " + ", ".join(f"{locale} {count}" for locale, count in counts.most_common()))
        for edition in HANDBOOK_LOCALES:
            counts = measure_handbook(arguments.handbook, Path(directory), edition)
            english_ratio = counts["kept English characters"] / counts["kept characters"]
            print(f"Handbook {edition}: {english_ratio:.2%} of the kept characters are English")
            for unit in ("paragraphs", "blocks"):
                print(f"  kept {counts[f'kept {unit}'] / counts[unit]:.1%} of {counts[unit]:,} translated {unit}")


if __name__ == "__main__":
    main()
