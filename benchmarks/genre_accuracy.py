"""Measures genre accuracy without seed labels.

    python -m benchmarks.genre_accuracy [DATA]

genre_labels.tsv is model-labelled, from each page's URL and title. Its `page` column is an index into the extraction
pages, and no site occurs twice. The rules were written on the development sample, before the test sample was drawn.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.extraction_pages import read_labelled_pages
from benchmarks.inputs import DEFAULT_DATA
from vernacorpus_core.text.genres import classify_genre, refine_genre
from vernacorpus_core.text.main_text import classify_page_type
from vernacorpus_core.text.parsing import parse_html


def classify_samples(data_directory: Path) -> dict[str, list[tuple[str, str]]]:
    """Return the (expected, predicted) genre pairs of each sample."""
    with Path(__file__).with_name("genre_labels.tsv").open(encoding="utf-8") as file:
        row_by_page = {int(row["page"]): row for row in csv.DictReader(file, delimiter="\t")}
    pairs_by_sample = defaultdict(list)
    for index, page in enumerate(read_labelled_pages(data_directory)):
        if row := row_by_page.get(index):
            tree = parse_html(page.body, page.content_type)
            genre = classify_genre(page.gold["url"], tree, None)
            predicted = refine_genre(genre, classify_page_type(tree, page.gold["url"]), None)
            pairs_by_sample[row["sample"]].append((row["genre"], predicted))
    return pairs_by_sample


def compute_accuracy(pairs: list[tuple[str, str]]) -> float:
    return sum(expected == predicted for expected, predicted in pairs) / len(pairs)


if __name__ == "__main__":
    for sample, pairs in sorted(classify_samples(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA).items()):
        print(f"{sample}: accuracy {compute_accuracy(pairs):.3f} on {len(pairs)} pages")
        labels, predictions = zip(*pairs, strict=True)
        for genre in sorted(set(labels)):
            print(
                f"  {genre:<11} labelled {labels.count(genre):>3}  predicted {predictions.count(genre):>3}"
                f"  correct {pairs.count((genre, genre)):>3}"
            )
