"""Sets of translations with known originals. They have no markup and random URLs, so only the text links them.

A third of the originals are omitted. In each translation, 10% of the paragraphs are dropped and 10% are merged.
"""

import gzip
import json
import random
import re
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import turbohtml

import vernacorpus

LIBREOFFICE_HELP_DIRECTORY = Path("/usr/share/libreoffice/help")
DEBIAN_HANDBOOK_DIRECTORY = Path("/usr/share/doc/debian-handbook/html")
type Paragraphs = list[str]


class ParallelCorpus(NamedTuple):
    locales: list[str]
    # The English texts, by document name.
    originals: dict[str, Paragraphs]
    # By document name and locale.
    translations: dict[tuple[str, str], Paragraphs]
    # English texts that have no translation.
    unrelated: list[Paragraphs]


class SampledInput(NamedTuple):
    rows: list[dict]
    # The document name of each URL.
    names: dict[str, str]
    # The URL of each translation's original, or None if the original is not among the rows.
    expected_originals: dict[str, str | None]


def sample_input(corpus: ParallelCorpus, seed: int) -> SampledInput:
    rng = random.Random(seed)
    sample = SampledInput(rows=[], names={}, expected_originals={})

    def add_row(name: str, paragraphs: Paragraphs) -> str:
        url = f"https://s{rng.getrandbits(40):x}.example/{rng.getrandbits(48):x}"
        sample.rows.append({"url": url, "text": "\n".join(paragraphs)})
        sample.names[url] = name
        return url

    included_names = rng.sample(sorted(corpus.originals), round(len(corpus.originals) * 2 / 3))
    urls = {name: add_row(name, corpus.originals[name]) for name in included_names}
    for (name, _), paragraphs in corpus.translations.items():
        edited_paragraphs: Paragraphs = []
        for paragraph in paragraphs:
            if (random_value := rng.random()) < 0.1 and edited_paragraphs:
                edited_paragraphs[-1] += " " + paragraph
            elif random_value < 0.9:
                edited_paragraphs.append(paragraph)
        sample.expected_originals[add_row(name, edited_paragraphs or paragraphs)] = urls.get(name)
    for index, paragraphs in enumerate(corpus.unrelated):
        add_row(f"other {index}", paragraphs)
    rng.shuffle(sample.rows)
    return sample


def load_news(
    data_directory: Path, locales: dict[str, str], min_sentences: int = 10, sentences_per_paragraph: int = 1
) -> ParallelCorpus:
    """`locales` maps NTREX language codes to locale tags. The unrelated texts come from the extraction set."""
    articles = {}
    with gzip.open(data_directory / "translations/news.jsonl.gz") as lines:
        for row in map(json.loads, lines):
            if len(sentences := row["sentences"]) >= min_sentences:
                starts = range(0, len(sentences), sentences_per_paragraph)
                articles[row["document"], row["language"]] = [
                    " ".join(sentences[start : start + sentences_per_paragraph]) for start in starts
                ]
    with gzip.open(data_directory / "extraction/gold.jsonl.gz") as lines:
        pages = [row["text"] for row in map(json.loads, lines) if len(row.get("text") or "") > 500]
    english = [text.splitlines() for text in pages if vernacorpus.identify(text[:2000]).language == "eng"]
    # Too few pages are English, so long pages are split into several texts.
    unrelated = [page[start : start + 25] for start in range(0, 200, 25) for page in english if page[start + 3 :]]
    return ParallelCorpus(
        locales=list(locales.values()),
        originals={name: text for (name, code), text in articles.items() if code == "eng"},
        translations={(name, locales[code]): text for (name, code), text in articles.items() if code in locales},
        unrelated=unrelated[:300],
    )


def make_excerpts(corpus: ParallelCorpus, seed: int, translated: bool) -> ParallelCorpus:
    """Split the texts into excerpts of three to five paragraphs.

    Unless `translated`, each excerpt exists in only one language, so any link is a false positive.
    """
    rng = random.Random(seed)
    result = ParallelCorpus(locales=corpus.locales, originals={}, translations={}, unrelated=[])

    def choose_slices(page: Paragraphs) -> list[slice]:
        size = rng.randint(3, 5)
        return [slice(start, start + size) for start in range(0, len(page) - 2, size)]

    for name, original in corpus.originals.items():
        for excerpt in choose_slices(original):
            excerpt_name = f"{name} {excerpt.start}"
            for locale in ["en", *corpus.locales] if translated else rng.sample(["en", *corpus.locales], 1):
                if locale == "en":
                    result.originals[excerpt_name] = original[excerpt]
                elif (name, locale) in corpus.translations:
                    result.translations[excerpt_name, locale] = corpus.translations[name, locale][excerpt]
    unrelated = [page[excerpt] for page in corpus.unrelated for excerpt in choose_slices(page)]
    return result._replace(unrelated=rng.sample(unrelated, min(len(unrelated), 1000)))


def make_random_texts(data_directory: Path, locales: list[str], seed: int, count: int = 500) -> ParallelCorpus:
    """Make `count` texts of 3 to 14 random web sentences for English and each locale. Any link is a false positive."""
    rng = random.Random(seed)
    sentences = defaultdict(list)
    with gzip.open(data_directory / "langid/web-sentences.tsv.gz", "rt", encoding="utf-8", newline="\n") as lines:
        for line in lines:
            code, _, sentence = line.rstrip("\n").partition("\t")
            sentences[code].append(sentence)
    texts_by_locale = {
        locale: [rng.sample(locale_sentences, rng.randint(3, 14)) for _ in range(count)]
        for locale in ["en", *locales]
        if (locale_sentences := sentences[locale.partition("-")[0]])
    }
    english = texts_by_locale.pop("en")
    translations = {
        (f"{locale} {index}", locale): text
        for locale in texts_by_locale
        for index, text in enumerate(texts_by_locale[locale])
    }
    return ParallelCorpus(locales=locales, originals={}, translations=translations, unrelated=english)


def load_real_pages(data_directory: Path) -> ParallelCorpus:
    """Load the reference texts of the extraction set."""
    with gzip.open(data_directory / "extraction/gold.jsonl.gz") as lines:
        pages = [row["text"].splitlines() for row in map(json.loads, lines) if row.get("text")]
    return ParallelCorpus(
        locales="en de pl fr es zh ru el it pt ja ko".split(), originals={}, translations={}, unrelated=pages
    )


def load_manual(root: Path, english: str, locales: list[str], min_prose_characters: int = 1000) -> ParallelCorpus:
    """Load the pages that are at least half translated and whose original is long and has no near duplicate."""
    pages = {
        str(path.relative_to(root / english)): _read_paragraphs(path)
        for path in sorted((root / english).rglob("*.html"))
    }
    shingles = {name: _hash_shingles(page) for name, page in pages.items()}
    pages_by_shingle = defaultdict(list)
    for name, page_shingles in shingles.items():
        for shingle in page_shingles:
            pages_by_shingle[shingle].append(name)
    originals = {}
    for name, page in pages.items():
        if sum(len(paragraph) for paragraph in page if len(paragraph) >= 60) >= min_prose_characters:
            overlapping_pages = {
                other
                for shingle in shingles[name]
                if len(pages_by_shingle[shingle]) < 50
                for other in pages_by_shingle[shingle]
            }
            page_shingles = shingles[name]
            if all(
                len(page_shingles & shingles[other]) < 0.5 * len(page_shingles | shingles[other])
                for other in overlapping_pages - {name}
            ):
                originals[name] = page
    translations = {}
    for name, original in originals.items():
        for locale in locales:
            if (root / locale / name).exists():
                page = _read_paragraphs(root / locale / name)
                if sum(len(paragraph) for paragraph in original if paragraph in page) <= sum(map(len, original)) / 2:
                    translations[name, locale] = page
    return ParallelCorpus(locales=locales, originals=originals, translations=translations, unrelated=[])


def is_training_page(page: str) -> bool:
    """Half of the pages of LibreOffice's help are among the model's training data."""
    return bool(zlib.crc32(page.encode()) % 2)


def _read_paragraphs(path: Path) -> Paragraphs:
    """Read the markup directly, so that the sets do not change with the extractor."""
    tree = turbohtml.parse(path.read_text())
    body = tree.select_one("#DisplayArea") or tree
    blocks = body.select("p, h1, h2, h3, h4, pre, div.para")
    return [
        text for block in blocks if not block.select_one("p, pre, div.para") and (text := " ".join(block.text.split()))
    ]


def _hash_shingles(page: Paragraphs) -> set[int]:
    words = re.findall(r"\w+", " ".join(page).lower())
    return {hash(tuple(words[start : start + 5])) for start in range(len(words) - 4)}
