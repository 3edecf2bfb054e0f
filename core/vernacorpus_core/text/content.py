"""The main content of a page, in reading order."""

from dataclasses import dataclass, field
from enum import IntEnum
from string import ascii_letters
from typing import NamedTuple

from vernacorpus_core.text.block_structure import BlockStructure
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import PageTooLargeError
from vernacorpus_core.text.plain_text import split_plain_text
from vernacorpus_core.text.unicode import clean_text

# Later stages need time and memory for each block and each word. Counting ASCII spaces, digits and punctuation bounds
# the number of words without splitting the text. 10 MB of English prose has about two million of them.
MAX_BLOCK_COUNT = 100_000
MAX_NON_LETTER_COUNT = 2_500_000
# Blank lines and the lines of a listing are not blocks, but each has a score in the corpus.
_MAX_LINE_COUNT = 2 * MAX_BLOCK_COUNT
_LETTER_AND_NON_ASCII_BYTES = ascii_letters.encode() + bytes(range(128, 256))


class BlockKind(IntEnum):
    """The structural role of a block. The values are stored in stage files."""

    PARAGRAPH = 0
    HEADING = 1
    ITEM = 2
    ROW = 3
    CODE = 4
    QUOTE = 5
    CAPTION = 6


class ContentImage(NamedTuple):
    # The largest rendition that the page offers.
    url: str
    alt: str
    # The index of the block that follows the image.
    position: int
    # The indexes of the image's caption blocks.
    captions: tuple[int, ...] = ()
    # The size in pixels that the markup declares.
    width: int | None = None
    height: int | None = None
    # For an image inside the block before `position`, the number of characters of that block that precede it.
    offset: int | None = None
    # Smaller renditions, in descending order of size.
    fallback_urls: tuple[str, ...] = ()


@dataclass(slots=True)
class Content:
    """The result of extraction.

    A block is one paragraph, heading, list item, table row, code listing or caption. `kinds` is parallel to `blocks`.
    """

    title: str = ""
    # The publication date, as YYYY-MM-DD.
    published: str | None = None
    # The licence that the page declares, such as cc-by-sa-4.0.
    license: str | None = None
    # The opt-out signals in the markup or in a PDF's metadata, such as noai. Only `vernacorpus.extract` sets them.
    opt_outs: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    images: list[ContentImage] = field(default_factory=list)
    # The indexes of the blocks that are image captions.
    captions: list[int] = field(default_factory=list)
    # Parallel to `blocks` for HTML, and otherwise empty.
    structures: list[BlockStructure | None] = field(default_factory=list)
    # The white space around each block of a plain text, as in `TextBlocks`. Both are empty for HTML and PDF.
    leading_space: list[str] = field(default_factory=list)
    trailing_space: list[str] = field(default_factory=list)
    # Only HTML is classified. Plain text and PDF files are articles.
    page_type: PageType = PageType.ARTICLE

    @property
    def text(self) -> str:
        """The blocks joined by newlines, without image captions."""
        return "\n".join(self.blocks[index] for index in self._list_text_indexes())

    @property
    def markdown(self) -> str:
        """The same blocks as `text`, in GitHub Flavored Markdown. Plain text is returned as it is."""
        from vernacorpus_core.text.markdown import render_blocks

        if self.leading_space:
            return self.text
        return "\n".join(render_blocks(self.blocks, self.kinds, self.structures, self._list_text_indexes()))

    def _list_text_indexes(self) -> list[int]:
        caption_indexes = set(self.captions)
        return [index for index in range(len(self.blocks)) if index not in caption_indexes]

    @classmethod
    def from_text(cls, text: str) -> Content:
        """Split `text` into paragraphs and code listings, or raise `PageTooLargeError` if it exceeds a limit."""
        if (line_count := text.count("\n")) > _MAX_LINE_COUNT:
            raise PageTooLargeError(line_count, _MAX_LINE_COUNT, "lines")
        parsed = split_plain_text(clean_text(text))
        check_text_limits(parsed.blocks)
        return cls(
            blocks=parsed.blocks,
            kinds=[BlockKind.CODE if is_code else BlockKind.PARAGRAPH for is_code in parsed.is_code],
            leading_space=parsed.leading_space,
            trailing_space=parsed.trailing_space,
        )


def check_text_limits(blocks: list[str]) -> None:
    """Raise `PageTooLargeError` if `blocks` exceed MAX_BLOCK_COUNT or MAX_NON_LETTER_COUNT."""
    if len(blocks) > MAX_BLOCK_COUNT:
        raise PageTooLargeError(len(blocks), MAX_BLOCK_COUNT, "lines of text")
    if sum(map(len, blocks)) > MAX_NON_LETTER_COUNT:
        non_letter_count = len("".join(blocks).encode(errors="ignore").translate(None, _LETTER_AND_NON_ASCII_BYTES))
        if non_letter_count > MAX_NON_LETTER_COUNT:
            raise PageTooLargeError(non_letter_count, MAX_NON_LETTER_COUNT, "spaces, digits and punctuation marks")
