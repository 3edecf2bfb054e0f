"""Reads the training data of the built-in language identifier. benchmarks/README.md gives each set's source."""

import gettext
import gzip
import json
import lzma
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from vernacorpus_core.text.langid.labels import WRITTEN_VARIETIES, parse_label
from vernacorpus_core.text.langid.ngram.vocabulary import WordSource, detect_main_script
from vernacorpus_core.text.unicode import clean_text

# An ISO 639-3 code and a script. Traditional Chinese has the script Hant, and so a model of its own.
type Label = tuple[str, str]

# Sentences and excerpts are split into folds by their index. No model is ever fitted on the test fold.
FOLD_COUNT = 4
TEST_FOLD = 0
CALIBRATION_FOLD = 1
# Unilex gives no corpus sizes, and many of its lists are from one Bible.
_UNILEX_SIZE = 30_000
_MIN_PASSAGE_LENGTH = 120
# Much text that is labelled Cantonese is Mandarin. Only text that matches its pattern is used.
REQUIRED_PATTERNS = {language: variety.pattern for language, variety in WRITTEN_VARIETIES.items()}
_MIN_MESSAGE_CHARACTERS = 4000
# Tahitian has other text too, and the spelling of Zhuang is so distinctive that its few messages are enough.
_SHORT_MESSAGE_TAGS = ("ty", "za")
# Templates, link targets, tags, URLs and placeholders.
_MESSAGE_MARKUP = re.compile(r"\{\{[^|{}]*\|?|\[\[[^|\]]*\|?|<[^>]*>|https?://\S+|[$%&]\w+|[~_]")
# MediaWiki's codes for documentation, sign writing, dialects with no ISO code, and duplicates of tzm and mya.
_SKIPPED_MESSAGE_TAGS = ("qqq", "ase", "eml", "map-bms", "roa-tara", "nrm", "zgh", "rki")
# Tahitian's macron and glottal stop.
_OPTIONAL_MARKS = {"tah": re.compile("[\u0304'‘’ʻ]")}
_PHRASE_BOUNDARY = re.compile(r"[.,!?\n]")
_SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?।።؟]) |(?<=。)")


def read_rows(path: Path) -> Iterator[list[str]]:
    with (lzma.open if path.suffix == ".xz" else gzip.open)(path, "rt", encoding="utf-8", newline="\n") as file:
        for line in file:
            yield unicodedata.normalize("NFC", line.rstrip("\n")).split("\t")


def read_word_frequencies(path: Path) -> Iterator[tuple[Label, WordSource]]:
    frequencies_by_tag: dict[str, dict[str, float]] = defaultdict(dict)
    for tag, word, frequency in read_rows(path):
        frequencies_by_tag[tag][word] = float(frequency)
    for tag, frequencies in frequencies_by_tag.items():
        yield (parse_label(tag)[0], detect_main_script(frequencies)), WordSource(weights=frequencies, size=_UNILEX_SIZE)


def read_texts(path: Path, folds: Collection[int]) -> dict[Label, list[str]]:
    """Read a file whose rows are a language tag and a text."""
    texts_by_tag: dict[str, list[str]] = defaultdict(list)
    for tag, *columns in read_rows(path):
        texts_by_tag[tag].append(" ".join(columns))
    texts_by_label: dict[Label, list[str]] = defaultdict(list)
    for tag, texts in texts_by_tag.items():
        label = (parse_label(tag)[0], detect_main_script(text[:200] for text in texts))
        if tag == "zho_Hant":
            label = ("zho", "Hant")
        pattern = REQUIRED_PATTERNS.get(label[0])
        fold_texts = (clean_text(text) for index, text in enumerate(texts) if index % FOLD_COUNT in folds)
        texts_by_label[label] += filter(pattern.search, fold_texts) if pattern else fold_texts
    return texts_by_label


def read_messages(directory: Path) -> dict[Label, list[str]]:
    """Read the translated interface messages of MediaWiki and LibreOffice, from their unpacked Debian packages."""
    catalogs: dict[str, list[object]] = defaultdict(list)
    for path in sorted(directory.rglob("languages/i18n/*.json")):
        catalogs[path.stem] += json.loads(path.read_bytes()).values()
    for path in sorted(directory.rglob("LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            catalogs[path.parents[1].name] += gettext.GNUTranslations(file)._catalog.values()
    english_words = set(" ".join(map(str, catalogs["en"])).lower().split())
    messages_by_label: dict[Label, list[str]] = defaultdict(list)
    for tag, catalog in catalogs.items():
        messages = [_MESSAGE_MARKUP.sub("", clean_text(message)) for message in catalog if isinstance(message, str)]
        # Untranslated messages are English.
        messages = [message for message in messages if not english_words.issuperset(message.lower().split()[:3])]
        script = detect_main_script(messages)
        # Interface messages in the Chinese languages are nearly Mandarin.
        has_enough_text = tag in _SHORT_MESSAGE_TAGS or sum(map(len, messages)) >= _MIN_MESSAGE_CHARACTERS
        if tag not in _SKIPPED_MESSAGE_TAGS and script != "Hani" and has_enough_text:
            messages_by_label[parse_label(tag)[0], script] += dict.fromkeys(messages)
    return messages_by_label


def read_phrases(directory: Path) -> Iterator[tuple[Label, list[str]]]:
    """Read the text files in `directory`, each of which is named after its language."""
    for path in sorted(directory.glob("*.txt")):
        text = clean_text(path.read_text("utf-8"))
        yield (parse_label(path.stem)[0], detect_main_script([text])), _PHRASE_BOUNDARY.split(text)


def add_unmarked_spellings(language: str, texts: list[str]) -> list[str]:
    """Follow each text with its spelling without marks, if `language` is commonly written in both ways."""
    if pattern := _OPTIONAL_MARKS.get(language):
        return [f"{text} {pattern.sub('', unicodedata.normalize('NFD', text))}" for text in texts]
    return texts


def split_passages(excerpts: list[str]) -> list[str]:
    """Split excerpts into distinct runs of sentences, so that those in another language can be dropped."""
    passages = []
    for excerpt in excerpts:
        passages.append("")
        for sentence in _SENTENCE_BOUNDARY.split(excerpt):
            if len(passages[-1]) > _MIN_PASSAGE_LENGTH:
                passages.append("")
            passages[-1] += sentence + " "
    return list(dict.fromkeys(passages))


def read_speaker_counts(path: Path) -> dict[str, int]:
    rows = read_rows(path)
    column = next(rows).index("estimated_number_of_speakers")
    speaker_counts: dict[str, int] = defaultdict(int)
    for row in rows:
        language = parse_label(row[0])[0]
        speaker_counts[language] = max(speaker_counts[language], int(row[column] or 0))
    return speaker_counts
