"""Finds texts that the corpus holds in several scripts of one language, and divides `max_epochs` among them."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.stages.runner import StageFile, read_file

_LANGUAGE_COLUMNS = ("language", "language_script")
# A transliteration keeps every word boundary, digit and punctuation mark. Unrelated texts can share a shorter skeleton.
_MIN_SKELETON_LENGTH = 60


def compute_copy_limits(workspace: Workspace, files: Sequence[StageFile], max_epochs: int) -> dict[str, int]:
    """Return the maximum number of copies, by id, of each document that has a version in another script.

    The limits of a text's versions sum to `max_epochs`. Only languages that occur in several scripts are read.
    """
    scripts_by_language: dict[str, set[str]] = defaultdict(set)
    files_by_language: dict[str, list[StageFile]] = defaultdict(list)
    for file in files:
        labels = read_file(workspace, file, _LANGUAGE_COLUMNS).group_by(_LANGUAGE_COLUMNS, use_threads=False)
        for label in labels.aggregate([]).to_pylist():
            scripts_by_language[label["language"]].add(label["language_script"])
            files_by_language[label["language"]].append(file)
    copy_limits: dict[str, int] = {}
    for language, scripts in scripts_by_language.items():
        if len(scripts) > 1:
            language_files = dict.fromkeys(files_by_language[language])
            versions = pa.concat_tables(_read_text_keys(workspace, file, language) for file in language_files)
            copy_limits |= _divide_epochs(versions, max_epochs)
    return copy_limits


def _read_text_keys(workspace: Workspace, file: StageFile, language: str) -> pa.Table:
    """A document's key is a hash of its translation group, or else of its skeleton: the text with each word as `a`."""
    table = read_file(workspace, file, ["id", "text", "translation_group", *_LANGUAGE_COLUMNS])
    table = table.filter(pc.equal(table["language"], language))
    skeletons = pc.replace_substring_regex(table["text"], r"[\pL\pM]+", "a")
    long_skeletons = pc.if_else(pc.greater_equal(pc.utf8_length(skeletons), _MIN_SKELETON_LENGTH), skeletons, None)
    values = pc.coalesce(table["translation_group"], long_skeletons, table["id"]).cast(pa.binary())
    keys = pa.array(map(xxhash.xxh3_64_intdigest, values.to_pylist()), pa.uint64())
    return table.select(["id", "language_script"]).append_column("key", keys)


def _divide_epochs(versions: pa.Table, max_epochs: int) -> dict[str, int]:
    aggregations = [("language_script", "count_distinct"), ("language_script", "list"), ("id", "list")]
    texts = versions.group_by("key", use_threads=False).aggregate(aggregations)
    copy_limits = {}
    for text in texts.filter(pc.greater(texts["language_script_count_distinct"], 1)).to_pylist():
        scripts = sorted(set(text["language_script_list"]))
        epochs, remainder = divmod(max_epochs, len(scripts))
        for document_id, script in zip(text["id_list"], text["language_script_list"], strict=True):
            # The key rotates the scripts, so that each script gets the remainder for an equal share of the texts.
            rank = (scripts.index(script) + text["key"]) % len(scripts)
            copy_limits[document_id] = epochs + (rank < remainder)
    return copy_limits
