"""Host blocklists. The `blocklist` stage parses each file once, and the `block` stage applies them."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from pydantic import BaseModel, Field

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import read_text
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.spreadsheets import WORKBOOK_SUFFIXES, read_table
from vernacorpus_core.text.urls import UrlPrefixSet, get_host, resolve_url, split_origin
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns

logger = logging.getLogger(__name__)

_HOST_COLUMNS = ("host", "hosts", "hostname", "domain", "domains", "site", "sites", "website", "url", "urls")
_MAX_HEADER_LINES = 50
_MAX_DNS_LABELS = 127
_HOST_PATTERN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_COMMENT_PATTERN = re.compile(r"^\s*(?:!|//|\[Adblock).*|(?:^|\s)#.*")
# The first column of a hosts file.
_IP_PREFIX_PATTERN = re.compile(r"^\s*(?:0\.0\.0\.0|127\.0\.0\.1|::1?)\s+(?=\S)")
# The syntax around the host in *.host, .host and ||host^.
_WILDCARD_PATTERN = re.compile(r"^(?:\|\||\*?\.)|\^.*|\*$")


class Blocklist(BaseModel, frozen=True):
    name: str
    digest: str
    path: Path = Field(exclude=True)
    # The columns `host` and `path`. The main process loads them on a cache miss, as workers may not have the file.
    entries: dict[str, list[str]] = Field(default_factory=dict, exclude=True)

    @classmethod
    def from_path(cls, path: Path) -> Self:
        try:
            return cls(name=path.name, digest=xxhash.xxh3_128_hexdigest(path.read_bytes()), path=path)
        except OSError as error:
            raise _make_read_error(path, error) from None

    def load_entries(self) -> None:
        hosts = []
        url_paths = []
        for line_number, raw_entry in _read_raw_entries(self.path):
            host = raw_entry.lower()
            url_path = "/"
            if not _HOST_PATTERN.fullmatch(host):
                entry = _WILDCARD_PATTERN.sub("", raw_entry)
                url = resolve_url(entry if "://" in entry else f"http://{entry}", "http://unknown.invalid/") or ""
                host = get_host(url).strip("*.")
                url_path = split_origin(url)[1]
                if not _HOST_PATTERN.fullmatch(host) and not host.startswith("["):
                    raise UserError(
                        f"{self.path}, line {line_number}: '{raw_entry[:80]}' is not a host or URL. Fix or remove it."
                    )
            hosts.append(host.removeprefix("www."))
            url_paths.append(url_path)
        if not hosts:
            logger.warning("The blocklist %s lists no host, so it blocks nothing.", self.path)
        self.entries.update(host=hosts, path=url_paths)


class _ParsedBlocklist(NamedTuple):
    name: str
    entries_file: StageFile
    locales: list[str]


def open_blocklists(plan: Plan) -> dict[str, list[Blocklist]]:
    """Return the blocklists of each locale that has any, without loading their entries."""
    paths_by_locale = {
        locale: (*plan.filters.blocklist, *locale_plan.filters.blocklist)
        for locale, locale_plan in plan.locales.items()
    }
    blocklists = {path: Blocklist.from_path(Path(path)) for path in set().union(*paths_by_locale.values())}
    return {locale: [blocklists[path] for path in paths] for locale, paths in paths_by_locale.items() if paths}


def _make_read_error(path: Path, error: OSError) -> UserError:
    return UserError(f"Cannot read the blocklist {path}: {error.strerror or error}. Fix `filters.blocklist`.")


def _read_raw_entries(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the line number and text of each host or URL in a spreadsheet or a text file."""
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    try:
        text = "" if is_workbook else read_text(path)
    except OSError as error:
        raise _make_read_error(path, error) from None
    if "\0" in text:
        raise UserError(f"The blocklist {path} is not a text file. Save it with one host on each line.")
    lines = text.splitlines()
    cells = {cell.strip().lower() for line in lines[:_MAX_HEADER_LINES] for cell in re.split(r'[",;|\t]', line)}
    if is_workbook or cells.intersection(_HOST_COLUMNS):
        for row_number, row in read_table(path, _HOST_COLUMNS):
            cell = next((row[name] for name in _HOST_COLUMNS if name in row), None)
            if cell and not cell.startswith("#"):
                yield row_number, cell
        return
    for line_number, line in enumerate(lines, 1):
        if _HOST_PATTERN.fullmatch(line):
            yield line_number, line
            continue
        tokens = re.findall(r"""[^\s,;"']+""", _IP_PREFIX_PATTERN.sub("", _COMMENT_PATTERN.sub("", line)))
        for token in tokens:
            # A token without a dot is a top-level domain only if it is alone on its line. Otherwise it is a comment.
            if ("." in token.rstrip(".") or len(tokens) == 1) and token.lower() not in _HOST_COLUMNS:
                yield line_number, token


def apply_blocklists(
    runner: StageRunner,
    blocklists_by_locale: dict[str, list[Blocklist]],
    documents: list[StageFile],
    placements: list[StageFile],
) -> list[StageFile]:
    """Return `placements` with the documents of listed hosts rejected."""
    if not blocklists_by_locale:
        return placements
    by_path = {blocklist.path: blocklist for blocklists in blocklists_by_locale.values() for blocklist in blocklists}
    parsed_blocklists = [
        _ParsedBlocklist(
            name=blocklist.name,
            entries_file=runner.run_stage("blocklist", _write_entries, [(blocklist,)], blocklist.load_entries)[0][0],
            locales=[locale for locale, blocklists in blocklists_by_locale.items() if blocklist in blocklists],
        )
        for _, blocklist in sorted(by_path.items())
    ]
    tasks = [(*files, parsed_blocklists) for files in zip(documents, placements, strict=True)]
    return runner.run_single_file_stage("block", _block_shard, tasks)


def _write_entries(output: StageOutput, blocklist: Blocklist) -> None:
    output.write(pa.table(blocklist.entries, pa.schema({"host": pa.string(), "path": pa.string()})))


def _block_shard(
    output: StageOutput, documents: StageFile, placements: StageFile, blocklists: list[_ParsedBlocklist]
) -> None:
    table = output.read(placements)
    urls = output.read(documents, ["url"])["url"].to_pylist()
    domains_by_row = [_list_domain_suffixes(url) for url in urls]
    shard_domains = pa.array({domain for domains in domains_by_row for domain in domains}, pa.string())
    for blocklist in blocklists:
        entries = output.read(blocklist.entries_file)
        paths_by_host: dict[str, list[str]] = {}
        for entry in entries.filter(pc.is_in(entries["host"], shard_domains)).to_pylist():
            paths_by_host.setdefault(entry["host"], []).append(entry["path"])
        matches = (_find_entry(url, domains, paths_by_host) for url, domains in zip(urls, domains_by_row, strict=True))
        details = pa.array(
            [match and f"{match} is on the blocklist {blocklist.name}" for match in matches], pa.string()
        )
        is_eligible = pc.and_(pc.is_null(table["stage"]), pc.is_in(table["locale"], pa.array(blocklist.locales)))
        is_blocked = pc.and_(is_eligible, pc.is_valid(details))
        verdict = {"stage": "blocklist", "reason": "blocked_host", "detail": details}
        columns = {name: pc.if_else(is_blocked, value, table[name]) for name, value in verdict.items()}
        table = merge_columns(table, pa.table(columns))
    output.write(table)


def _list_domain_suffixes(url: str | None) -> list[str]:
    """Return the URL's host, followed by each of its parent domains."""
    labels = get_host(resolve_url(url, url) or url).rstrip(".").rsplit(".", _MAX_DNS_LABELS) if url else []
    return [".".join(labels[start:]) for start in range(len(labels))]


def _find_entry(url: str, domains: list[str], paths_by_host: dict[str, list[str]]) -> str | None:
    for domain in domains:
        for path in paths_by_host.get(domain, ()):
            if path == "/" or url in UrlPrefixSet([f"http://{domain}{path}"]):
                return f"{domain}{path.rstrip('/')}"
    return None
