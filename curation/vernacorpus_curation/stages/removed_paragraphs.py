"""Lists the paragraphs that a rule removed from documents that were kept, for `explain` and `coverage`."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.tables import to_table


class ParagraphReason(StrEnum):
    OTHER_LANGUAGE = "other_language"
    IMAGE_CAPTION = "image_caption"
    BOILERPLATE = "boilerplate"


@dataclass(slots=True)
class RemovedParagraph:
    # The id of the document.
    id: str
    locale: str
    reason: str
    # It is not masked.
    text: str


def list_removed_paragraphs(table: pa.Table) -> pa.Table:
    """Return a `RemovedParagraph` row for each block of a kept row of `table` that is not in its final text."""
    final_counts = pc.list_value_length(pc.coalesce(table["trimmed"], table["kept"]))
    has_removals = pc.and_(pc.is_null(table["stage"]), pc.less(final_counts, pc.list_value_length(table["blocks"])))
    paragraphs = []
    for row in table.select(["id", "locale", "blocks", "captions", "kept", "trimmed"]).filter(has_removals).to_pylist():
        language_indexes = set(row["kept"])
        final_indexes = language_indexes if row["trimmed"] is None else set(row["trimmed"])
        caption_indexes = set(row["captions"])
        for index, text in enumerate(row["blocks"]):
            if index in final_indexes:
                continue
            if index in caption_indexes:
                reason = ParagraphReason.IMAGE_CAPTION
            else:
                reason = ParagraphReason.BOILERPLATE if index in language_indexes else ParagraphReason.OTHER_LANGUAGE
            paragraphs.append(RemovedParagraph(id=row["id"], locale=row["locale"], reason=reason.value, text=text))
    return to_table(paragraphs, RemovedParagraph)
