import pytest
from support import get_article_text

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.langid.model_selection import LanguageModelSpec
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_curation.stages.language_split import LanguageSettings, split_by_language

POLISH = get_article_text("pl-PL").split("\n")[1:]
ENGLISH = get_article_text("en").split("\n")[1:]
QUOTATION = "We have never seen anything like this before, and we hope that it lasts."


def split_texts_by_language(blocks, *languages):
    """Return the kept blocks for each of `languages`. A block is a text or a (text, kind) pair."""
    texts, kinds = zip(
        *((block, BlockKind.PARAGRAPH) if isinstance(block, str) else block for block in blocks), strict=True
    )
    settings = LanguageSettings(LanguageModelSpec("builtin", tuple((code, "Latn") for code in languages)), 0.1, 50)
    page_portions = split_by_language({"blocks": texts, "kinds": kinds, "provenance": Provenance()._asdict()}, settings)
    return {
        portion.language: [texts[index] for index in portion.kept]
        for portion in page_portions
        if portion.is_target_language
    }


def test_bilingual_page_yields_both_languages():
    assert split_texts_by_language([*POLISH, *ENGLISH], "pol", "eng") == {"pol": POLISH, "eng": ENGLISH}


def test_foreign_prose_is_removed():
    assert split_texts_by_language([POLISH[0], ENGLISH[0], *POLISH[1:]], "pol") == {"pol": POLISH}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("OK", BlockKind.PARAGRAPH),
        ("2024", BlockKind.ITEM),
        ("# Read the file and print each of the lines that it holds\nfor line in file: print(line)", BlockKind.CODE),
        ("apt-get install --no-install-recommends --yes /tmp/the_package.deb | tee install_log", BlockKind.PARAGRAPH),
        (QUOTATION, BlockKind.QUOTE),
        (f"“{QUOTATION}”", BlockKind.PARAGRAPH),
    ],
)
def test_short_blocks_code_and_quotations_inherit_the_surrounding_language(text, kind):
    assert split_texts_by_language([POLISH[0], (text, kind), *POLISH[1:]], "pol", "eng") == {
        "pol": [POLISH[0], text, *POLISH[1:]]
    }


def test_a_heading_belongs_to_what_follows():
    assert split_texts_by_language([*ENGLISH, ("2.1", BlockKind.HEADING), *POLISH], "pol") == {"pol": ["2.1", *POLISH]}


def test_short_lines_are_classified_together():
    verse = ["Litwo, ojczyzno moja", "ty jesteś jak zdrowie", "ile cię trzeba cenić", "ten tylko się dowie"]
    assert split_texts_by_language(verse, "pol") == {"pol": verse}


def test_english_page_with_a_few_polish_words_is_not_polish():
    text = (
        "These commands will not restore the configuration files. But as you have learned in Sekcja 5.2.3, „Pliki "
        "konfiguracyjne”, you can use the following command to be asked to install the new version of each of them."
    )
    assert split_texts_by_language([*ENGLISH, text], "pol") == {}
