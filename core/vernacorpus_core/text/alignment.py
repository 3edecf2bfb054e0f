"""Carries positions in a text over to a version of it that has other white space or added markup."""

from collections.abc import Iterable


def find_segment_ends(segments: Iterable[str], text: str) -> list[int]:
    """Return the offset in `text` at which each of `segments` ends.

    The characters of the segments, apart from white space, must occur in `text` in order. From the first one that does
    not, every offset is `len(text)`.
    """
    offsets = []
    offset = 0
    for segment in segments:
        for character in "".join(segment.split()):
            offset = text.find(character, offset) + 1 or len(text)
        offsets.append(offset)
    return offsets
