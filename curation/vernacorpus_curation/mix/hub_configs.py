"""The YAML header of the dataset card, from which Hugging Face `datasets` loads the export or one of its languages."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import yaml

from vernacorpus_core.plan.model import Plan
from vernacorpus_curation.mix.manifest import MixManifest

_DATASETS_DTYPES = {"double": "float64", "float": "float32"}


def render_front_matter(plan: Plan, manifest: MixManifest, schema: pa.Schema, image_names: Collection[str]) -> str:
    # `datasets` derives its cache key from the patterns and not from the files, so they must include the checksum.
    pattern = f"{manifest['checksum']}-*"
    splits = sorted({shard["split"] for shard in manifest["files"]})
    configs: list[dict[str, Any]] = [
        {"config_name": "default", "data_files": _list_data_files("data", splits, pattern)}
    ]
    for label, splits in get_language_splits(manifest).items():
        directory = f"languages/{label}" if manifest["language_files"] else "data"
        config: dict[str, object] = {"config_name": label, "data_files": _list_data_files(directory, splits, pattern)}
        if len(manifest["languages"]) > 1 and not manifest["language_files"]:
            # The Parquet loader selects the rows itself, which saves a second copy of the data.
            language, script = label.split("_")
            config["filters"] = [[["language", "==", language], ["language_script", "==", script]]]
        configs.append(config)
    # Parquet files describe their own columns, unless those hold images.
    needs_features = "images" in schema.names or manifest["format"] != "parquet"
    front_matter = {
        "pretty_name": plan.name,
        "language": sorted({plan.parsed_locales[tag].language for tag in manifest["locales"]}),
        "task_categories": ["image-text-to-text" if image_names else "text-generation"],
        "configs": configs,
        "dataset_info": [
            {"config_name": config["config_name"], "features": _describe_features(manifest, schema, image_names)}
            for config in (configs if needs_features else configs[:1])
        ],
    }
    return f"---\n{yaml.safe_dump(front_matter, sort_keys=False, allow_unicode=True)}---\n"


def get_language_splits(manifest: MixManifest) -> dict[str, list[str]]:
    """Return the splits in which each language has rows. `datasets` refuses to load an empty split."""
    splits_by_label = {}
    for label, counts in manifest["languages"].items():
        row_counts = {"train": counts["documents_after"], "validation": counts["validation_documents"]}
        if splits := [split for split, row_count in row_counts.items() if row_count]:
            splits_by_label[label] = splits
    return splits_by_label


def _list_data_files(directory: str, splits: list[str], pattern: str) -> list[dict[str, str]]:
    return [{"split": split, "path": f"{directory}/{split}/{pattern}"} for split in splits]


def _describe_features(manifest: MixManifest, schema: pa.Schema, image_names: Collection[str]) -> list[dict[str, Any]]:
    if manifest["format"] != "webdataset":
        return list(map(_describe_feature, schema))
    # Without this list, `datasets` requires all samples to have the same members.
    fields = [field.with_type(pa.list_(pa.string())) if field.name == "images" else field for field in schema]
    return [
        *({"name": name, "dtype": "string"} for name in ("__key__", "__url__")),
        {"name": "json", "struct": list(map(_describe_feature, fields))},
        *({"name": name, "dtype": "image"} for name in sorted(image_names, key=lambda name: (len(name), name))),
    ]


def _describe_feature(field: pa.Field) -> dict[str, Any]:
    if field.name == "images" and pa.types.is_struct(field.type.value_type):
        return {"name": field.name, "list": "image"}
    if pa.types.is_struct(field.type):
        return {"name": field.name, "struct": [_describe_feature(child) for child in field.type]}
    is_list = pa.types.is_list(field.type)
    type_name = str(field.type.value_type if is_list else field.type)
    return {"name": field.name, "list" if is_list else "dtype": _DATASETS_DTYPES.get(type_name, type_name)}
