"""The block classifier: a small neural network over blocks, their neighbours and their enclosing groups.

It makes two passes. The second pass also receives the distribution of the text that the first pass kept, and a
summary of the whole page, from which it can tell an article from a listing.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.extraction.features import BatchFeatures
from vernacorpus_core.text.extraction.labels import EncodedLabels, Vocabulary
from vernacorpus_core.text.extraction.layout import Floats, Indexes

MODEL_FILE = Path(__file__).with_name("model.npz")
# An embedding has this many columns for blocks. Its other columns are for groups and pages.
BLOCK_WIDTH = 32
# The offsets of the neighbours whose first-pass probability a block receives.
_NEIGHBOUR_OFFSETS = np.array([-1, 1, -2, 2, -3, 3])[:, None]
_EVENT_SIGNS = np.array([[1], [-1]], np.float32)
# BLAS starts threads for a larger matrix product, which costs more CPU time than it saves.
_MAX_PRODUCT_SIZE = 2**18
_ROWS_PER_PRODUCT = 32


class NetworkInput(NamedTuple):
    """A batch of pages. `BatchLayout` defines the tree structure's arrays."""

    block_features: Any
    group_features: Any
    page_features: Any
    # The index of each page's first block, and of each block's page.
    page_starts: Any
    block_pages: Any
    # Each block's fraction of its page's text.
    size_ratios: Any
    neighbours: Any
    parent_groups: Any
    group_parents: Any
    root_groups: Any
    group_starts: Any
    group_ends: Any
    # The events of a sweep over the blocks, in which each group opens (+1) and closes (-1).
    event_groups: Any
    event_signs: Any
    # For each block, the index of the last event at or before it.
    last_events: Any
    # The block indexes sorted by style, and the range of each block's style in that order.
    style_order: Any
    style_starts: Any
    style_ends: Any


class NetworkOutput(NamedTuple):
    # Each block's logit from the first pass and from the second pass.
    first_logits: Any
    second_logits: Any
    # One row per page. Training predicts the page's type from it, as an auxiliary task.
    page_states: Any


def build_network_input(features: BatchFeatures) -> NetworkInput:
    layout = features.layout
    blocks = layout.blocks
    indexes = np.arange(blocks.total)
    neighbours = np.maximum(indexes + _NEIGHBOUR_OFFSETS, blocks.repeat_per_item(blocks.starts))
    neighbours = np.minimum(neighbours, blocks.repeat_per_item(blocks.ends - 1))
    event_positions = np.concatenate([layout.group_starts, layout.group_ends])
    event_order = event_positions.argsort(kind="stable")
    style_counts = np.bincount(features.style_ids)
    style_ends = style_counts.cumsum()[features.style_ids]
    return NetworkInput(
        block_features=features.blocks,
        group_features=features.groups,
        page_features=features.pages,
        page_starts=blocks.starts,
        block_pages=blocks.repeat_per_item(np.arange(len(blocks.starts))),
        size_ratios=(features.sizes / blocks.get_page_sums(features.sizes))[:, None],
        neighbours=neighbours.T,
        parent_groups=layout.parent_groups,
        group_parents=layout.group_parents,
        root_groups=layout.root_groups,
        group_starts=layout.group_starts,
        group_ends=layout.group_ends,
        event_groups=event_order % layout.groups.total,
        event_signs=_EVENT_SIGNS.take(event_order // layout.groups.total, 0),
        last_events=event_positions[event_order].searchsorted(indexes, "right") - 1,
        style_order=features.style_ids.argsort(kind="stable"),
        style_starts=style_ends - style_counts[features.style_ids],
        style_ends=style_ends,
    )


def compute_logits(apply_layer: Callable[[str, Any], Any], batch: NetworkInput, embeddings: Any) -> NetworkOutput:
    """Run the network. `embeddings` has one row per label, in the order of `EncodedLabels.label_indexes`.

    Training passes differentiable arrays, so it runs the same code as inference. `apply_layer` takes the name of a
    linear layer in model.npz. Sums over ranges and ancestors use prefix sums, so tree depth does not add cost.
    """
    zero = np.float32(0)
    block_end = len(batch.block_features)
    group_end = block_end + len(batch.group_features)

    def take_rows(values: Any, indexes: Indexes) -> Any:
        # `take` is several times faster than indexing.
        return values.take(indexes, 0)

    def join_columns(*parts: Any) -> Any:
        return np.concatenate(parts, axis=1)

    def apply_relu(values: Any) -> Any:
        return np.maximum(values, zero)

    def to_float32(values: Any) -> Any:
        return values.astype(np.float32)

    def compute_prefix_sums(values: Any) -> Any:
        # With float32, rounding errors would make a page's result depend on the earlier pages of the batch.
        return values.cumsum(0, dtype=np.float64)

    def sum_ranges(prefix_sums: Any, starts: Any, ends: Any) -> Any:
        return abs(to_float32(take_rows(prefix_sums, ends) - take_rows(prefix_sums, starts))) + 1e-5

    def pool_ancestors(group_values: Any) -> Any:
        """Return, for each block, the logarithm of the sum of `group_values` over the groups that contain it."""
        open_sums = compute_prefix_sums(take_rows(group_values, batch.event_groups) * batch.event_signs)
        return np.log1p(abs(to_float32(take_rows(open_sums, batch.last_events))))

    # First pass: each block with its two neighbours, its parent and grandparent, and all its ancestors.
    parents = batch.parent_groups
    blocks = apply_relu(apply_layer("block", batch.block_features) + embeddings[:block_end, :BLOCK_WIDTH])
    groups = apply_relu(apply_layer("group", batch.group_features) + embeddings[block_end:group_end, BLOCK_WIDTH:])
    neighbour_states = take_rows(blocks[:, :12], batch.neighbours[:, :2].reshape(-1)).reshape(-1, 24)
    parent_states = take_rows(join_columns(groups, take_rows(groups[:, :12], batch.group_parents)), parents)
    hidden = join_columns(blocks, neighbour_states, parent_states, pool_ancestors(groups))
    hidden = apply_relu(apply_layer("hidden", hidden))
    first_logits = apply_layer("first", hidden)

    # Second pass: add how much text the first pass kept in each group and in each style. The tanh form is a sigmoid.
    probabilities = np.tanh(first_logits * 0.5) * 0.5 + 0.5
    block_stats = join_columns(probabilities * batch.size_ratios, batch.size_ratios, probabilities * 0.01)
    zero_row = block_stats[:1] * 0
    prefix_sums = compute_prefix_sums(np.concatenate([zero_row, block_stats]))
    group_sums = sum_ranges(prefix_sums, batch.group_starts, batch.group_ends)
    kept_size = group_sums[:, :1]
    total_size = group_sums[:, 1:2]
    kept_count = group_sums[:, 2:]
    kept_before_group = take_rows(prefix_sums[:, :1], batch.group_starts)
    kept_before_page = take_rows(kept_before_group, batch.root_groups)
    page_kept_size = take_rows(kept_size, batch.root_groups)
    block_count = np.asarray(batch.group_ends - batch.group_starts, dtype=np.float32)[:, None] * 0.01
    kept_ratio = kept_size / page_kept_size
    group_stats = join_columns(
        kept_ratio,
        np.sqrt(kept_ratio),
        kept_size / total_size,
        kept_count / block_count,
        kept_size / take_rows(kept_size, batch.group_parents),
        to_float32(kept_before_group - kept_before_page) / page_kept_size,
    )
    updated_groups = apply_relu(apply_layer("judged", join_columns(groups, group_stats)))
    page_kept_size = take_rows(page_kept_size, parents)
    style_prefix_sums = compute_prefix_sums(np.concatenate([zero_row, take_rows(block_stats, batch.style_order)]))
    style_sums = sum_ranges(style_prefix_sums, batch.style_starts, batch.style_ends)
    kept_shares = block_stats[:, :1] / page_kept_size
    weighted_states = join_columns(hidden[:, :24] * kept_shares, hidden[:, 24:36] * batch.size_ratios)
    page_summaries = join_columns(np.add.reduceat(weighted_states, batch.page_starts), batch.page_features)
    page_states = apply_relu(apply_layer("page", page_summaries) + embeddings[group_end:, BLOCK_WIDTH:])
    context = join_columns(
        hidden,
        style_sums[:, :1] / style_sums[:, 1:2],
        np.sqrt(style_sums[:, :1] / page_kept_size),
        probabilities,
        take_rows(probabilities, batch.neighbours.ravel()).reshape(block_end, -1),
        to_float32(prefix_sums[:-1, :1] - take_rows(kept_before_page, parents)) / page_kept_size,
        kept_shares,
        take_rows(group_stats, parents),
        take_rows(updated_groups, parents),
        pool_ancestors(updated_groups),
    )
    page_context = take_rows(apply_layer("page_context", page_states), batch.block_pages)
    second_logits = first_logits + apply_layer("second", apply_relu(apply_layer("context", context) + page_context))
    return NetworkOutput(first_logits=first_logits[:, 0], second_logits=second_logits[:, 0], page_states=page_states)


class BlockClassifier:
    """Runs the network with NumPy, from the arrays of a model file."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.vocabulary = Vocabulary(bytes(arrays["words"]).decode().split("\n"))
        self.weights = {name: arrays[name].astype(np.float32) for name in arrays if name != "words"}

    def score_blocks(self, features: BatchFeatures, labels: EncodedLabels) -> Floats:
        """Return the log-odds that each block is main text."""
        word_vectors = self.weights["embeddings"].take(labels.word_ids, 0)
        # `reduceat` has a fixed cost for each column of each label, and a complex view halves the columns.
        word_sums = np.add.reduceat(word_vectors.view(np.complex64), labels.word_starts).view(np.float32)
        embeddings = (word_sums * compute_word_weights(labels.word_counts)).take(labels.label_indexes, 0)
        scores: Floats = compute_logits(self._apply_layer, build_network_input(features), embeddings).second_logits
        return scores

    def _apply_layer(self, name: str, values: Floats) -> Floats:
        weights = self.weights[name]
        bias = self.weights[name + "_bias"]
        if len(values) * weights.size <= _MAX_PRODUCT_SIZE:
            product: Floats = values @ weights + bias
            return product
        # A stack of small products keeps BLAS on one thread.
        stacked_count = len(values) - len(values) % _ROWS_PER_PRODUCT
        result = np.empty((len(values), weights.shape[1]), np.float32)
        stack = values[:stacked_count].reshape(-1, _ROWS_PER_PRODUCT, values.shape[1])
        np.matmul(stack, weights, out=result[:stacked_count].reshape(len(stack), _ROWS_PER_PRODUCT, -1))
        np.matmul(values[stacked_count:], weights, out=result[stacked_count:])
        result += bias
        return result


def compute_word_weights(word_counts: Indexes) -> Floats:
    """Return the weight of one word in each label. It is 1 up to four words, and decreases for longer labels."""
    weights: Floats = np.minimum(2 / np.sqrt(word_counts, dtype=np.float32), 1)[:, None]
    return weights


@cache
def load_default_classifier() -> BlockClassifier:
    with np.load(MODEL_FILE) as arrays:
        return BlockClassifier(arrays)
