"""Measures extraction on Debian's manuals, which the model is not trained on.

    python -m benchmarks.extraction_manuals

Each manual's template defines the expected content. Pages that are mostly links, such as indexes, are skipped.
"""

from collections import Counter
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.extraction_pages import list_eight_grams, remove_whitespace
from vernacorpus_core.text.main_text import extract
from vernacorpus_core.text.parsing import parse_html


class Manual(NamedTuple):
    directory: Path
    glob: str
    content_selector: str
    boilerplate_selector: str


class ExtractionScore(NamedTuple):
    precision: float
    recall: float
    page_count: int = 1


MANUALS = {
    "debian-handbook": Manual(
        directory=Path("/usr/share/doc/debian-handbook/html"),
        glob="*/*.html",
        content_selector="body",
        boilerplate_selector="#banner, #title, .docnav, .toc",
    ),
    "gimp-help-ko": Manual(
        directory=Path("/usr/share/gimp/2.0/help/ko"),
        glob="*.html",
        content_selector="body",
        boilerplate_selector=".navheader, .navfooter, .toc",
    ),
    "libreoffice-help": Manual(
        directory=Path("/usr/share/libreoffice/help"),
        glob="*/text/**/*.html",
        content_selector="#DisplayArea",
        boilerplate_selector="#DEBUG, [hidden]",
    ),
    "apache2-doc": Manual(
        directory=Path("/usr/share/doc/apache2-doc/manual"),
        glob="*/**/*.html",
        content_selector="#page-content",
        boilerplate_selector="#quickview, .toplang, .top, .permalink",
    ),
}


def score_page(manual: Manual, path: Path) -> ExtractionScore | None:
    body = path.read_bytes()
    tree = parse_html(body).remove(f"script, style, {manual.boilerplate_selector}")
    content = tree.select_one(manual.content_selector)
    if content is None:
        return None
    text = remove_whitespace(content.text)
    link_length = sum(len(remove_whitespace(link.text)) for link in content.select("a[href]"))
    if len(text) < 100 or 2 * link_length > len(text):
        return None
    expected = Counter(list_eight_grams(text))
    actual = Counter(list_eight_grams(remove_whitespace("".join(extract(body, url="https://manual.example/").blocks))))
    common_count = (expected & actual).total()
    return ExtractionScore(precision=common_count / max(actual.total(), 1), recall=common_count / expected.total())


def score_manual(manual: Manual, sample_size: int = 200) -> ExtractionScore:
    """Return the mean scores of about `sample_size` evenly spaced pages."""
    paths = [path for path in sorted(manual.directory.glob(manual.glob)) if not path.is_symlink()]
    scores = [score for path in paths[:: max(1, len(paths) // sample_size)] if (score := score_page(manual, path))]
    return ExtractionScore(
        precision=mean(score.precision for score in scores),
        recall=mean(score.recall for score in scores),
        page_count=len(scores),
    )


if __name__ == "__main__":
    for name, manual in MANUALS.items():
        if manual.directory.is_dir():
            print("{}: precision {:.3f}, recall {:.3f}, {} pages".format(name, *score_manual(manual)))
