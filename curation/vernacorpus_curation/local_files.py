"""Lists and reads the local files that a plan compares documents with: evaluation sets and reference corpora."""

import glob
import re
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import CorruptFileError
from vernacorpus_core.text.main_text import extract
from vernacorpus_core.text.parsing import PageTooLargeError, is_html, is_plain_text
from vernacorpus_core.text.pdf import PdfError, is_pdf
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_curation.readers.formats import UnsupportedFormatError, detect_format
from vernacorpus_curation.readers.record import Record
from vernacorpus_curation.readers.shards import InputSpan

DATA_SUFFIXES = frozenset({".warc", ".wacz", ".wet", ".jsonl", ".ndjson", ".parquet", ".pdf"})
# Files that describe a data set. Their text, such as a licence, is on many unrelated pages.
_DESCRIPTION_FILE_NAME = re.compile(r"(?i)(readme|licen[cs]e|dataset_infos?|dataset_dict)(\.(md|txt|json))?")


def get_suffixes(file: Path) -> list[str]:
    """Return the last two suffixes, since the last one may name a compression."""
    return [suffix.lower() for suffix in file.suffixes[-2:]]


def list_local_files(path: str, plan_key: str, suffixes: frozenset[str] = DATA_SUFFIXES) -> list[Path]:
    """Return the file `path`, the files with `suffixes` in that directory, or the matches of that pattern."""
    root = Path(path)
    if root.is_file():
        return [root]
    if root.is_dir():
        names = glob.iglob("**", root_dir=root, recursive=True)
        files = [root / name for name in names if not suffixes.isdisjoint(get_suffixes(Path(name)))]
    else:
        files = list(map(Path, glob.iglob(path, recursive=True)))
    if files := sorted(file for file in files if file.is_file() and not _DESCRIPTION_FILE_NAME.fullmatch(file.name)):
        return files
    raise UserError(f"{plan_key}: there is no data file at {path}. Check the path.")


def is_input_file(file: Path) -> bool:
    with file.open("rb") as stream:
        try:
            detect_format(stream)
        except UnsupportedFormatError, CorruptFileError:
            return False
    return True


def make_local_span(file: Path, plan_key: str, *, has_input_format: bool = True) -> InputSpan:
    """Return a span for the whole of `file`."""
    try:
        with file.open("rb") as stream:
            input_format = detect_format(stream) if has_input_format else None
    except UnsupportedFormatError as error:
        raise UserError(f"{plan_key}: {file} {str(error).partition('. ')[0]}.") from None
    except OSError as error:
        raise UserError(f"{plan_key}: cannot read {file}: {error}.") from None
    status = file.stat()
    return InputSpan(
        name=str(file.absolute()), version=str(status.st_mtime_ns), input_format=input_format, end=status.st_size
    )


def get_record_text(record: Record) -> str:
    """Return the cleaned text of a row or the main text of a page or a PDF. It is empty for any other record."""
    if record.body is None:
        return clean_text(record.text or "")
    if not (
        is_html(record.content_type) or is_plain_text(record.content_type) or is_pdf(record.body, record.content_type)
    ):
        return ""
    try:
        return extract(record.body, url=record.url or "", content_type=record.content_type).text
    except PageTooLargeError, PdfError:
        return ""
