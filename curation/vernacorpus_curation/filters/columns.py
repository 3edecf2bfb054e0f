"""The corpus columns that hold scores."""

import pyarrow as pa

from vernacorpus_curation.filters.taggers.builtin import BUILTIN_TAGGERS
from vernacorpus_curation.filters.verdicts import SCORES_COLUMN, unpack_struct

BUILTIN_SCORE_COLUMNS = (*(tagger.name for tagger in BUILTIN_TAGGERS), "quality_score")


def select_score_columns(decisions: pa.Table) -> pa.Table:
    """Return a column for each built-in score and each tagger. A score that a document does not have is null."""
    columns = dict.fromkeys(BUILTIN_SCORE_COLUMNS, pa.nulls(len(decisions), pa.float64()))
    if "quality_score" in decisions.column_names:
        # `from_pandas` converts NaN to null.
        columns["quality_score"] = pa.array(decisions["quality_score"].to_numpy(), from_pandas=True)
    return pa.table(columns | unpack_struct(decisions, SCORES_COLUMN))
