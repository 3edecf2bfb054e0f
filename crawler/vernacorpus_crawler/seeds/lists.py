"""Parses lists of sites: CrUX, Tranco, Common Crawl's web graph, web-languages, and a user's own."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from vernacorpus_core.errors import UserError, suggest_choice
from vernacorpus_core.files import decode_stream, decode_text, iter_members, read_text
from vernacorpus_core.plan.sections.base import GENRES, normalise_key
from vernacorpus_core.plan.spreadsheets import normalise_column_name, read_table

_ADDRESS_COLUMNS = ("url", "urls", "origin", "host", "hostname", "domain", "website", "site", "seed", "address", "link")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVE_MEMBER_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".gz")
_HEADER_SEARCH_LENGTH = 20_000
_HEADER_SEARCH_LINES = 50

# Two ranks with their scores, and then the host with its labels reversed.
_GRAPH_ROW = re.compile(r"^\d++\t[\d.E+-]++\t\d++\t[\d.E+-]++\t(\S+)", re.MULTILINE)
_SCIENTIFIC_NUMBER = r"\d(?:[.,]\d++)?e\+?\d++"
_SEPARATOR_CHARACTERS = " \t\r\n\xa0\"',;|"
_SEPARATORS = re.compile(r"""[\s"',;|]++""")
_RANK_OR_BULLET = re.compile(rf"(?P<rank>{_SCIENTIFIC_NUMBER}|\d[\d.]*+){_SEPARATORS.pattern}|[-*]\s++", re.IGNORECASE)
# A host with a dot or a port, after an optional scheme. A comma or a semicolon may occur only in the path or query.
_ADDRESS = re.compile(r"""(?=[^/]*?[^\W_][.:].)(?:\w++://)?[^\s"',;|/?]++(?:[/?][^\s"|]*+)?""")

_WEB_LANGUAGES_CODE = re.compile(r"ISO-639-3 code:\s*+([a-z]{3})\b")
_MARKDOWN_URL = re.compile(r"https?://(?:[^\s<>\"()\[\]]|\([^\s()]*+\))++")
# Under any other heading, the genre of each page is detected from its content.
_GENRES_BY_HEADING = {"news": "news", "government": "government", "culture": "reference"}
_TRAILER_HEADINGS = ("informative links", "additional information", "scripts", "thank you", "instructions")


class ListEntry(NamedTuple):
    # Empty for a line that has no address.
    address: str
    line_number: int
    genre: str | None = None
    # The lowest rank comes first. Equal ranks keep their order.
    rank: float = 0
    # A global ranking says nothing about a domain's country, so only country-code domains are taken from it.
    is_global_ranking: bool = False
    # The language or locale that the list gives for this address.
    locale: str | None = None


def read_list(path: Path, *, detect_table: bool = True) -> Iterator[ListEntry]:
    """Yield the entries of a file, or of a checkout of web-languages. The content determines a file's format."""
    try:
        if path.is_dir():
            for markdown_path in sorted(path.rglob("*.md")):
                yield from _parse_web_languages(read_text(markdown_path))
            return
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            yield from _parse_table(path)
            return
        for member_name, stream in iter_members(path):
            if member_name and not member_name.lower().endswith(_ARCHIVE_MEMBER_SUFFIXES):
                continue
            # The web graph is too large to hold in memory.
            if _GRAPH_ROW.search(stream.peek().decode("latin-1")):
                yield from parse_lines(decode_stream(stream))
                continue
            text = decode_text(stream.read())
            if (member_name or path.name).lower().endswith(".md") or "ISO-639-3 code" in text:
                yield from _parse_web_languages(text)
            elif detect_table and _has_table_header(text):
                yield from _parse_table(path, text)
            else:
                yield from parse_lines(text.splitlines())
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"Cannot read the list {path}: {cause}. Check the path, or download it again.") from None


def parse_lines(lines: Iterable[str]) -> Iterator[ListEntry]:
    """Parse a list without a header. Lines before the first address, such as a title, are ignored."""
    has_address = False
    for line_number, line in enumerate(lines, 1):
        if graph_row := _GRAPH_ROW.match(line):
            host = ".".join(reversed(graph_row[1].split(".")))
            yield ListEntry(address=host, line_number=line_number, is_global_ranking=True)
            continue
        text = re.split(r"(?:^|\s)#", line, maxsplit=1)[0] if "#" in line else line
        text = text.strip().strip(_SEPARATOR_CHARACTERS)
        if not text:
            continue
        entry = None
        if prefix := _RANK_OR_BULLET.match(text):
            entry = _parse_line(text[prefix.end() :], line_number, has_leading_rank=bool(prefix["rank"]))
        # An IP address also matches the pattern of a rank.
        entry = entry or _parse_line(text, line_number, has_leading_rank=False)
        has_address |= entry is not None
        if has_address:
            yield entry or ListEntry(address="", line_number=line_number)


def _parse_line(text: str, line_number: int, *, has_leading_rank: bool) -> ListEntry | None:
    """Parse an address that is optionally followed by a genre or by a rank bucket, as in CrUX."""
    genre = None
    rank = 0.0
    *leading_fields, last_field = _SEPARATORS.split(text)
    if leading_fields and (last_field.isdecimal() or last_field.lower() in GENRES):
        text = text.removesuffix(last_field).rstrip().rstrip(_SEPARATOR_CHARACTERS)
        if last_field.isdecimal():
            rank = float(last_field)
        else:
            genre = last_field.lower()
    if not _ADDRESS.fullmatch(text):
        return None
    is_global_ranking = has_leading_rank and "/" not in text
    return ListEntry(address=text, line_number=line_number, genre=genre, rank=rank, is_global_ranking=is_global_ranking)


def _has_table_header(text: str) -> bool:
    lines = text[:_HEADER_SEARCH_LENGTH].splitlines()[:_HEADER_SEARCH_LINES]
    cells = (cell for line in lines for cell in re.split(r"[,;\t|]", line))
    return any(normalise_column_name(cell) in _ADDRESS_COLUMNS and not re.search(r"[.#]", cell) for cell in cells)


def _parse_table(path: Path, text: str | None = None) -> Iterator[ListEntry]:
    for row_number, row in read_table(path, _ADDRESS_COLUMNS, text=text):
        address_column = next((name for name in _ADDRESS_COLUMNS if name in row), "")
        genre = normalise_key(row["genre"]) if "genre" in row else None
        if genre and genre not in GENRES:
            raise UserError(
                f"{path}, row {row_number}: '{row['genre']}' is not a genre. {suggest_choice(genre, GENRES)}"
            )
        yield ListEntry(
            address=row.get(address_column, ""),
            line_number=row_number,
            genre=genre,
            rank=_parse_rank(row.get("rank", "")),
            is_global_ranking=address_column == "domain" and "rank" in row,
            locale=row.get("locale"),
        )


def _parse_rank(cell: str) -> float:
    """Parse 1000, 1,000, 1000.0 or 1E+03. An empty cell ranks last."""
    if re.fullmatch(_SCIENTIFIC_NUMBER, cell, re.IGNORECASE):
        return float(cell.replace(",", "."))
    integer_part = re.sub(r"[.,]00?$", "", cell)
    return float(re.sub(r"\D", "", integer_part) or "inf")


def _parse_web_languages(text: str) -> Iterator[ListEntry]:
    """Parse one file of commoncrawl/web-languages, in which each heading is followed by a bulleted list of sites."""
    code_match = _WEB_LANGUAGES_CODE.search(text)
    if not code_match:
        return
    genre = None
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if urls := _MARKDOWN_URL.findall(line):
            for url in dict.fromkeys(urls):
                yield ListEntry(address=url.rstrip(".,;"), line_number=line_number, genre=genre, locale=code_match[1])
        elif not line.startswith("-") and (line.rstrip("*").endswith(":") or line.startswith("#")):
            heading = line.strip("#*: ").lower()
            if heading.startswith(_TRAILER_HEADINGS):
                return
            genre = _GENRES_BY_HEADING.get(re.split(r"\W", heading)[0])
