"""Finds the URLs whose newest input record opts out of AI training, while an older record of them does not."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.opt_outs import SEARCH_ENGINE_DIRECTIVES
from vernacorpus_core.workspace.crawl_status import OptOut
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file

# Login pages and soft 404s have the directives for search engines too. An exclusion already covers every record.
_IGNORED_REASONS = (*SEARCH_ENGINE_DIRECTIVES, "excluded")


def add_later_opt_outs(runner: StageRunner, policy: RemovalPolicy, documents: list[StageFile]) -> RemovalPolicy:
    (file,) = runner.run_single_file_stage("remove/later_opt_outs", _write_opt_outs, [(documents,)])
    opt_outs = [OptOut(**row) for row in read_file(runner.workspace, file).to_pylist()]
    return RemovalPolicy(exclude=policy.exclude, withdrawn=[*policy.withdrawn, *opt_outs]) if opt_outs else policy


def _write_opt_outs(output: StageOutput, documents: list[StageFile]) -> None:
    newest_opt_outs = {row["url"]: row for row in sorted(_iter_opted_out_records(output, documents), key=_get_date)}
    urls = pa.array(newest_opt_outs, pa.string())
    newest_dates: dict[str, str] = {}
    for part in documents if newest_opt_outs else ():
        table = output.read(part, ["source_urls", "date", "stage"])
        table = table.filter(pc.is_null(table["stage"]))
        source_urls = pc.list_flatten(table["source_urls"])
        is_match = pc.is_in(source_urls, urls)
        dates = table["date"].take(pc.list_parent_indices(table["source_urls"]).filter(is_match))
        for url, date in zip(source_urls.filter(is_match).to_pylist(), dates.to_pylist(), strict=True):
            newest_dates[url] = max(newest_dates.get(url, ""), date or "")
    records = [
        newest_opt_outs[url] for url in sorted(newest_dates) if newest_dates[url] < _get_date(newest_opt_outs[url])
    ]
    columns = {"url": "url", "signal": "reason", "source": "detail", "time": "date"}
    output.write(
        pa.table({name: pa.array([row[key] for row in records], pa.string()) for name, key in columns.items()})
    )


def _iter_opted_out_records(output: StageOutput, documents: list[StageFile]) -> Iterator[dict[str, Any]]:
    for part in documents:
        table = output.read(part, ["url", "date", "stage", "reason", "detail"])
        rows = table.filter(pc.equal(table["stage"], "opt_out")).to_pylist()
        yield from (row for row in rows if row["url"] and row["reason"] not in _IGNORED_REASONS)


def _get_date(row: dict[str, Any]) -> str:
    return row["date"] or ""
