import hashlib
import json
import tarfile

import pyarrow.parquet as pq
import pytest
import yaml
from korean_blog import make_blog_page, make_image
from support import generate_documents, make_warc_record, read_corpus, write_plan, write_warc

import vernacorpus
from vernacorpus_core.errors import UserError


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Three documents with one, two and three images. The last has a photo of 1.4 MB."""
    directory = tmp_path_factory.mktemp("images")
    records = []
    for index, text in enumerate(generate_documents("ko-KR", 3)):
        origin = f"https://site{index}.example"
        files = {
            "a.png": make_image(90 + index, 60),
            "b.jpg": make_image(80, 60, "JPEG"),
            "c.png": make_image(700, 700),
        }
        names = list(files)[: index + 1]
        first_paragraph, *paragraphs = text.split("\n")
        tags = "".join(f'<img src="/{name}">' for name in names)
        records.append(make_warc_record(f"{origin}/", make_blog_page(first_paragraph, tags, *paragraphs)))
        records += [make_warc_record(f"{origin}/{name}", files[name], "image/png") for name in names]
    plan = write_plan(directory, {"ko-KR": {"recipe": "interleaved"}})
    vernacorpus.curate(plan, workspace=directory / "w", input=write_warc(directory / "in.warc.gz", records), workers=1)
    return directory / "w"


def export_mix(workspace, **options):
    return vernacorpus.mix(workspace.parent / "plan.yaml", workspace=workspace, **options)


def test_a_webdataset_sample_has_its_row_and_its_images_under_one_key(workspace):
    corpus = {row["id"]: row for row in read_corpus(workspace)}
    manifest = export_mix(workspace, format="webdataset", tokens=2 * sum(row["tokens"] for row in corpus.values()))
    samples = {}
    with tarfile.open(workspace / "mix" / manifest["files"][0]["path"]) as archive:
        for member in archive:
            key, _, name = member.name.partition(".")
            samples.setdefault(key, {})[name] = archive.extractfile(member).read()
    assert len(samples) == manifest["documents"] == 6
    for sample in samples.values():
        row = json.loads(sample.pop("json"))
        assert row["texts"] == corpus[row["id"]]["texts"]
        assert list(sample) == list(filter(None, row["images"])) == ["0.png", "1.jpg", "2.png"][: len(sample)]
        hashes = [name and hashlib.sha256(sample[name]).hexdigest() for name in row["images"]]
        assert hashes == [item and item["sha256"] for item in json.loads(row["metadata"])]
    assert (manifest["images"], manifest["images_per_document"], manifest["files"][0]["images"]) == (12, 2, 12)
    assert manifest["locales"]["ko-KR"]["images_before"] == 6
    _, front_matter, card = (workspace / "mix/README.md").read_text().split("---\n", 2)
    assert "It has 12 images, 2 per document." in card
    features = yaml.safe_load(front_matter)["dataset_info"][0]["features"]
    assert [feature["name"] for feature in features if feature.get("dtype") == "image"] == ["0.png", "1.jpg", "2.png"]
    assert export_mix(workspace, format="webdataset", tokens=manifest["budget"])["checksum"] == manifest["checksum"]


def test_jsonl_refuses_a_large_photo_and_keeps_the_last_export(workspace):
    manifest = export_mix(workspace)
    with pytest.raises(UserError, match=r"site2\.example.*--format parquet or --format webdataset"):
        export_mix(workspace, format="jsonl")
    assert (workspace / "mix" / manifest["files"][0]["path"]).exists()


def test_row_groups_and_shards_are_sized_by_bytes(workspace, monkeypatch):
    monkeypatch.setattr("vernacorpus_curation.mix.formats.ROW_GROUP_IMAGE_BYTES", 20_000)
    (shard,) = export_mix(workspace)["files"]
    assert pq.read_metadata(workspace / "mix" / shard["path"]).num_row_groups == 3
    monkeypatch.setattr("vernacorpus_curation.mix.shuffle.SHARD_BYTES", 100_000)
    assert len(export_mix(workspace, format="webdataset")["files"]) > 1
