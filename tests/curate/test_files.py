import bz2
import gzip
import io
import lzma
import random
import zipfile
from compression import zstd

import pytest

from vernacorpus_core.files import CorruptFileError, decode_stream, iter_members, read_bytes, read_text

COMPRESSORS = [gzip.compress, zstd.compress, bz2.compress, lzma.compress]
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x02\0\0\0ab"


def make_lines(line_count):
    rng = random.Random(0)
    return b"".join(b"line %d of %f\n" % (index, rng.random()) for index in range(line_count))


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_concatenated_members_are_all_read(compress):
    data = make_lines(20_000)
    assert read_bytes(io.BytesIO(compress(data) + compress(b"") + compress(data) + bytes(12))) == data * 2


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1250"])
def test_text_is_the_same_in_each_compression_and_encoding(tmp_path, compress, encoding):
    text = "url,notes\nhttps://a.example/,zażółć gęślą jaźń\n"
    (tmp_path / "list").write_bytes(compress(text.encode(encoding)))
    assert read_text(tmp_path / "list") == text


def test_zstd_skippable_frames_and_warc_dictionary_are_supported():
    data = make_lines(2000)
    assert read_bytes(io.BytesIO(SKIPPABLE_FRAME + zstd.compress(data) + SKIPPABLE_FRAME)) == data
    dictionary = zstd.train_dict(data.splitlines(), 2000)
    frame = zstd.compress(dictionary.dict_content)
    header = b"\x5d\x2a\x4d\x18" + len(frame).to_bytes(4, "little") + frame
    assert read_bytes(io.BytesIO(header + zstd.compress(data, zstd_dict=dictionary))) == data


@pytest.mark.parametrize(("compress", "line_count"), [(gzip.compress, 100), (zstd.compress, 20_000)])
def test_truncated_file_returns_its_intact_lines_and_then_raises(compress, line_count):
    data = make_lines(line_count)
    lines = []
    with pytest.raises(CorruptFileError, match="truncated"):
        for _, stream in iter_members(io.BytesIO(compress(data)[:-50])):
            lines.extend(decode_stream(stream))
    assert len(lines) > line_count * 0.7
    assert data.decode().startswith("".join(lines))


def test_zip_members_are_decompressed_and_metadata_is_ignored():
    archive = make_zip(**{"a.txt": b"a", "b.gz": gzip.compress(b"b"), "__MACOSX/._a.txt": b"x"})
    assert [(name, stream.read()) for name, stream in iter_members(archive)] == [("a.txt", b"a"), ("b.gz", b"b")]
    with pytest.raises(OSError, match="2 members"):
        read_bytes(archive)
    with pytest.raises(CorruptFileError):
        read_bytes(io.BytesIO(archive.getvalue()[:-30]))
