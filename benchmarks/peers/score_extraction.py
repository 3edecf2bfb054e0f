"""Scores main-text extraction against a data set's labels, and times it.

    python score_extraction.py DATA/extraction|DATA/page-types vernacorpus|trafilatura|resiliparse

In `extraction`, a page's score is F1 over character 8-grams, or over its must-have and must-not-have snippets, and
white space and the headline count for neither side. In `page-types` it is F1 over words, as on that benchmark's
leaderboard. The last line printed is JSON.
"""

import gzip
import json
import lzma
import re
import sys
import time
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator


def remove_white_space(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def count_ngrams(text: str) -> Counter:
    return Counter(text[i : i + 8] for i in range(len(text) - 7))


def score_page(gold: dict, output: str) -> float:
    if "page_type" in gold:
        expected, actual = (Counter(re.findall(r"\w+", text.lower())) for text in (gold["text"], output))
        return 2 * (expected & actual).total() / (expected.total() + actual.total()) if expected or actual else 1.0
    headline = remove_white_space(gold["headline"])
    output = remove_white_space(output).replace(headline, "")
    if "text" in gold:
        expected, actual = count_ngrams(remove_white_space(gold["text"]).replace(headline, "")), count_ngrams(output)
        return 2 * (expected & actual).total() / max(1, expected.total() + actual.total())
    expected, unexpected = (
        [snippet for snippet in map(remove_white_space, gold[key]) if snippet not in headline]
        for key in ("with", "without")
    )
    true_positives, false_positives = (
        sum(snippet in output for snippet in snippets) for snippets in (expected, unexpected)
    )
    return (
        2 * true_positives / (true_positives + false_positives + len(expected))
        if expected
        else float(not false_positives)
    )


def load_extractor(name: str, comments: bool):
    if name == "trafilatura":
        import trafilatura

        return lambda body, url, content_type: trafilatura.extract(body, include_comments=comments) or ""
    if name == "resiliparse":
        from resiliparse.extract.html2text import extract_plain_text
        from resiliparse.parse.encoding import bytes_to_str, detect_encoding

        return lambda body, url, content_type: extract_plain_text(
            bytes_to_str(body, "utf-8" if "utf-8" in content_type else detect_encoding(body)),
            main_content=True,
            alt_texts=False,
            list_bullets=False,
            comments=False,
        )
    import vernacorpus

    return lambda body, url, content_type: vernacorpus.extract(body, url=url, content_type=content_type).text


def main(directory: Path, name: str) -> None:
    is_page_types_set = (directory / "pages.warc.xz").exists()
    extract = load_extractor(name, comments=is_page_types_set)  # trafilatura takes a forum's posts for comments
    extract(b"<p>Warm up.</p>", "https://example.org/", "text/html")
    warc_path = directory / ("pages.warc.xz" if is_page_types_set else "pages.warc.gz")
    open_warc = lzma.open if is_page_types_set else open
    with gzip.open(directory / "gold.jsonl.gz") as lines, open_warc(warc_path, "rb") as warc:
        scores = defaultdict(list)
        seconds = 0.0
        for gold, record in zip(map(json.loads, lines), ArchiveIterator(warc), strict=True):
            body = record.content_stream().read()
            start = time.process_time()
            output = extract(body, gold["url"], record.http_headers["Content-Type"])
            seconds += time.process_time() - start
            for group in (gold.get("page_type") or gold["source"], "all"):
                scores[group].append(score_page(gold, output))
    f1 = {group: round(sum(values) / len(values), 3) for group, values in sorted(scores.items())}
    print(json.dumps({"f1": f1, "ms_per_page": round(1000 * seconds / len(scores["all"]), 2)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
