"""Query stage files with DuckDB."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.stages.runner import StageFile, StageOutput

if TYPE_CHECKING:
    import duckdb

_MEMORY_LIMIT = "1GB"
_RESULT_FILE_ROWS = 100_000


@contextmanager
def connect_database(workspace: Workspace, **views: Sequence[StageFile]) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection that spills to disk, with one view for each list of files in `views`.

    A view adds the columns `part`, the file's index in its list, and `row`. Row-aligned stages are joined on both.
    """
    import duckdb

    workspace.local.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="spill-", dir=workspace.local) as spill_directory,
        duckdb.connect(
            config={
                "memory_limit": _MEMORY_LIMIT,
                "temp_directory": spill_directory,
                "autoinstall_known_extensions": "false",
            }
        ) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        if workspace.is_remote:
            connection.register_filesystem(workspace.fs)
        for name, files in views.items():
            path_literals = ", ".join("'" + workspace.path(file.name).replace("'", "''") + "'" for file in files)
            connection.execute(
                f"CREATE VIEW {name} AS SELECT *, file_index::INTEGER AS part, file_row_number::INTEGER AS row "
                f"FROM read_parquet([{path_literals}], hive_partitioning = false)"
            )
        yield connection


def write_query_result(output: StageOutput, query: str, **views: Sequence[StageFile]) -> None:
    """Write the rows of `query` as files of a bounded size."""
    with connect_database(output.workspace, **views) as connection:
        for batch in connection.sql(query).to_arrow_reader(_RESULT_FILE_ROWS):
            output.write(pa.Table.from_batches([batch]))
