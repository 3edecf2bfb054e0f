"""Connected components of a graph that may not fit in one task's memory."""

import numpy as np
import pyarrow as pa

from vernacorpus_curation.dedup.arrays import Array, find_runs, get_arrays, hash_columns, mark_run_starts, sort_unique
from vernacorpus_curation.dedup.partitions import PartitionedCorpus, read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput

_EDGE_BYTES = 48


def make_edge_table(sources: Array, targets: Array) -> pa.Table:
    """List each edge in both directions, so that a partition holds all neighbors of its documents."""
    docs, neighbors = _deduplicate_edges(np.append(sources, targets), np.append(targets, sources))
    return pa.table({"key": hash_columns(docs), "doc": docs, "neighbor": neighbors})


def find_components(corpus: PartitionedCorpus, edges: list[StageFile]) -> list[StageFile]:
    """Return rows of `doc` and `component` for every document that has an edge.

    A graph that spans several partitions is first contracted into stars by alternating the large-star and small-star
    operations of Kiveris et al., "Connected Components in MapReduce and Beyond". Neither increases the edge count.
    """
    large_star = True
    while len(partitions := corpus.partition_by_key(edges, _EDGE_BYTES)) > 1:
        edges, unconverged = corpus.run_two_output_step(_make_stars, [(files, large_star) for files in partitions])
        if not unconverged:
            break
        large_star = not large_star
    return corpus.run_step(_label_components, [(files,) for files in partitions])


def _make_stars(output: StageOutput, files: list[StageFile], large_star: bool) -> None:
    """Write the new edges, then at most one document that shows that the input was not yet a set of stars."""
    docs, neighbors = _deduplicate_edges(*get_arrays(read_files(output, files), "doc", "neighbor"))
    starts, degrees = find_runs(docs)
    minimums = np.minimum(docs, np.repeat(neighbors[starts], degrees))
    if large_star:
        is_moved = neighbors > docs
        output.write(make_edge_table(neighbors[is_moved], minimums[is_moved]))
    else:
        is_moved = neighbors < docs
        output.write(make_edge_table(np.where(neighbors == minimums, docs, neighbors)[is_moved], minimums[is_moved]))
    # In a star, a document that has a smaller neighbor has degree 1.
    is_unconverged = (neighbors[starts] < docs[starts]) & (degrees > 1)
    output.write(pa.table({"doc": docs[starts][is_unconverged][:1]}))


def _label_components(output: StageOutput, files: list[StageFile]) -> None:
    docs, neighbors = get_arrays(read_files(output, files), "doc", "neighbor")
    nodes = sort_unique(np.append(docs, neighbors))
    sources = np.searchsorted(nodes, docs)
    targets = np.searchsorted(nodes, neighbors)
    local_nodes = sort_unique(sources)
    roots = find_roots(len(nodes), sources, targets)
    output.write(pa.table({"doc": nodes[local_nodes], "component": hash_columns(nodes[roots[local_nodes]])}))


def find_roots(node_count: int, sources: Array, targets: Array) -> Array:
    """Return the smallest node of each node's component.

    This is a vectorized union-find: attach the larger root of each edge to the smaller, then compress paths.
    """
    roots = np.arange(node_count)
    while (is_unmerged := roots[sources] != roots[targets]).any():
        sources = roots[sources[is_unmerged]]
        targets = roots[targets[is_unmerged]]
        np.minimum.at(roots, np.maximum(sources, targets), np.minimum(sources, targets))
        while not np.array_equal(roots, parent_roots := roots[roots]):
            roots = parent_roots
    return roots


def _deduplicate_edges(sources: Array, targets: Array) -> tuple[Array, Array]:
    """Sort the edges, and drop duplicates and self-loops."""
    order = np.lexsort((targets, sources))
    sources = sources[order]
    targets = targets[order]
    is_kept = mark_run_starts(sources, targets) & (sources != targets)
    return sources[is_kept], targets[is_kept]
