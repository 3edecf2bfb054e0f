"""Renders the blocks of the documents that are published as Markdown."""

from typing import Any

import pyarrow as pa

from vernacorpus_core.text.block_structure import BlockStructure, Container
from vernacorpus_core.text.markdown import render_blocks

MARKDOWN_COLUMNS = ("kinds", "structures")


def render_markdown(table: pa.Table, blocks: pa.ChunkedArray, kept: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `blocks` with the `kept` ones in Markdown. Rejected documents and plain texts stay as they are."""
    block_lists = blocks.to_pylist()
    rows = table.select(["stage", "leading_space", *MARKDOWN_COLUMNS]).to_pylist()
    for row, row_blocks, indexes in zip(rows, block_lists, kept.to_pylist(), strict=True):
        if row["stage"] or row["leading_space"]:
            continue
        structures = [fields and _load_structure(fields) for fields in row["structures"]]
        for index, markdown in zip(indexes, render_blocks(row_blocks, row["kinds"], structures, indexes), strict=True):
            row_blocks[index] = markdown
    return pa.chunked_array([pa.array(block_lists, blocks.type)])


def _load_structure(fields: dict[str, Any]) -> BlockStructure:
    containers = tuple(Container(**container) for container in fields["containers"])
    return BlockStructure(**fields)._replace(containers=containers, formulas=tuple(fields["formulas"]))
