"""Loads each form of the export with Hugging Face datasets, webdataset, datatrove and DuckDB, and checks the rows.

    python benchmarks/loaders.py VENV

VENV has those four libraries and Pillow. All loads share one `datasets` cache. Each workspace is exported and loaded
twice, the second time with a site excluded, so a stale cache entry fails the check. The interleaved corpus holds photos
of over 5 MB, except in JSONL, which refuses them. Every image is decoded and compared with its metadata.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

EXCLUDED_SITE = "site0.example"
LARGE_PHOTO_DOMAIN = "large-photos.example"
MIN_PHOTO_BYTES = 5_000_000


def check_exports(directory: Path, peer_environment: Path) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from korean_blog import make_blog_page, make_blog_site, make_image
    from support import generate_documents, make_warc_record, write_jsonl, write_plan, write_warc

    import vernacorpus

    responses = {path: response for group in make_blog_site() for path, response in group.items()}
    records = [make_warc_record(f"https://a.example{path}", *response) for path, response in responses.items()]
    for index, text in enumerate(generate_documents("ko-KR", 4, seed=1)):
        # The last site's photo is just small enough for JSONL.
        is_large = index < 3
        origin = f"https://site{index}.{LARGE_PHOTO_DOMAIN}" if is_large else "https://small-photos.example"
        first_paragraph, *paragraphs = text.split("\n")
        image_tags = ""
        for number in range(index + 1 if is_large else 1):
            size = (2000 + 10 * index + number, 1500) if is_large else (500, 400)
            photo = make_image(*size, "JPEG", quality=98, subsampling=0)
            assert len(photo) > MIN_PHOTO_BYTES or not is_large
            records.append(make_warc_record(f"{origin}/{number}.jpg", photo, "image/jpeg"))
            image_tags += f'<img src="/{number}.jpg">'
        records.append(make_warc_record(f"{origin}/", make_blog_page(first_paragraph, image_tags, *paragraphs)))
    texts = generate_documents("pl-PL", 200) + generate_documents("vi-VN", 20)
    rows = [{"text": text, "url": f"https://site{index % 4}.example/{index}"} for index, text in enumerate(texts)]
    inputs = [write_warc(directory / "a.warc.gz", records), write_jsonl(directory / "b.jsonl", rows)]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(directory / "cache"), "TQDM_DISABLE": "1"}
    for recipe in ("text", "interleaved"):
        workspace = directory / recipe
        locales = {"pl": {}, "vi": {}, "ko": {"recipe": recipe}}
        for format_name in ("parquet", "jsonl", "webdataset"):
            for excluded_sites in ([], [EXCLUDED_SITE]):
                exclude = [*excluded_sites, LARGE_PHOTO_DOMAIN] if format_name == "jsonl" else excluded_sites
                plan = write_plan(directory, locales, mix={"validation": 0.1}, exclude=exclude)
                vernacorpus.curate(plan, workspace=workspace, input=inputs)
                vernacorpus.mix(plan, workspace=workspace, format=format_name)
                arguments = ["--load", workspace / "mix", format_name, *excluded_sites]
                subprocess.run(
                    [peer_environment / "bin/python", "-P", __file__, *arguments], env=environment, check=True
                )
            print(f"{recipe}, {format_name}: the loaders return the rows of each of two successive mixes")


def check_loaders(mix_directory: Path, format_name: str, excluded_sites: list[str]) -> None:
    """Runs in the peers' environment."""
    import datasets

    manifest = json.loads((mix_directory / "manifest.json").read_text())
    dataset = datasets.load_dataset(str(mix_directory))
    assert set(dataset) == {"train", "validation"}
    rows_by_split = {split: list(map(flatten_sample, rows)) for split, rows in dataset.items()}
    for split, rows in rows_by_split.items():
        shards = [shard for shard in manifest["files"] if shard["split"] == split]
        assert len(rows) == sum(shard["documents"] for shard in shards)
        assert check_images(rows) == sum(shard["images"] for shard in shards)
        for other_rows in read_with_other_loaders(mix_directory / "data" / split, format_name):
            assert other_rows == [(row["id"], row["text"]) for row in rows]
    for split, rows in datasets.load_dataset(str(mix_directory), "pol_Latn").items():
        expected_ids = [row["id"] for row in rows_by_split[split] if row["language"] == "pol"]
        assert [flatten_sample(row)["id"] for row in rows] == expected_ids
    training_rows = rows_by_split["train"]
    assert sum(row["tokens"] for row in training_rows) == manifest["tokens"]
    assert any(row["site"] == EXCLUDED_SITE for row in training_rows) == (EXCLUDED_SITE not in excluded_sites)
    if "images" in training_rows[0] and format_name != "jsonl":
        assert any((row["image_bytes"] or 0) > MIN_PHOTO_BYTES for row in training_rows)


def read_with_other_loaders(directory: Path, format_name: str) -> Iterator[list[tuple[str, str]]]:
    """Yield the ids and texts of one split, once for each loader of its format."""
    if format_name == "webdataset":
        import webdataset

        paths = sorted(map(str, directory.glob("*.tar")))
        rows = list(map(flatten_sample, webdataset.WebDataset(paths, shardshuffle=False).decode("pil")))
        check_images(rows)
        yield [(row["id"], row["text"]) for row in rows]
        return
    import duckdb
    from datatrove.pipeline.readers import JsonlReader, ParquetReader

    reader_class, extension = (ParquetReader, "parquet") if format_name == "parquet" else (JsonlReader, "jsonl.gz")
    yield duckdb.sql(f"SELECT id, text FROM '{directory}/*.{extension}'").fetchall()
    yield [(document.id, document.text) for document in reader_class(str(directory))()]


def flatten_sample(sample: dict) -> dict:
    """Return a WebDataset sample as a row of the other formats."""
    if "json" not in sample:
        return sample
    row = sample["json"]
    return row | {"images": [name and sample[name] for name in row["images"]]} if row.get("images") else row


def check_images(rows: list[dict]) -> int:
    """Decode each image, and return their number."""
    image_count = 0
    for row in rows:
        if not row.get("images"):
            continue
        for text, image, metadata in zip(row["texts"], row["images"], json.loads(row["metadata"]), strict=True):
            assert (text is None) == (image is not None)
            if image is not None:
                image.load()
                assert image.size == (metadata["original_width"], metadata["original_height"])
                image_count += 1
    return image_count


if __name__ == "__main__":
    if sys.argv[1] == "--load":
        check_loaders(Path(sys.argv[2]), format_name=sys.argv[3], excluded_sites=sys.argv[4:])
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            check_exports(Path(temporary_directory), peer_environment=Path(sys.argv[1]))
