"""Applies the plan's current seed genres to pages that were crawled before their seed had that genre."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.tables import merge_columns


def apply_seed_genres(table: pa.Table, genres_by_locale: Mapping[str, Mapping[str, str]]) -> pa.Table:
    """`genres_by_locale` maps each locale tag to its seeds' genres, by seed URL."""
    if not genres_by_locale:
        return table
    requests = (pc.struct_field(table["provenance"], name).to_pylist() for name in ("locale", "seed", "seed_genre"))
    genres = table["genre"].to_pylist()
    for index, (tag, seed_url, recorded_genre) in enumerate(zip(*requests, strict=True)):
        is_detected_forum = genres[index] == "forum" and recorded_genre != "forum"
        if not is_detected_forum:
            genres[index] = genres_by_locale.get(tag, {}).get(seed_url, genres[index])
    return merge_columns(table, pa.table({"genre": pa.array(genres, table["genre"].type)}))
