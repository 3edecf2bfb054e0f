"""Decides which documents enter the mix and how often, from a hash of each document's id and the seed.

The result is therefore independent of how the corpus is split into files, and needs no per-document state.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from vernacorpus_core.progress import Progress
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.mix.quotas import Stratum
from vernacorpus_curation.releases.store import hash_ids
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, clear_removed_originals, drop_removed_rows
from vernacorpus_curation.stages.runner import StageFile, make_damaged_file_error, read_file
from vernacorpus_curation.tables import open_parquet

type HashArray = NDArray[np.uint64]

_STRATUM_COLUMNS = ["language", "language_script", "locale"]
_HISTOGRAM_BITS = 12
_HISTOGRAM_SHIFT = np.uint64(64 - _HISTOGRAM_BITS)
# A row's size in memory is estimated from its token count, so that shard boundaries do not depend on its storage.
_BYTES_PER_TOKEN = 8
_BYTES_PER_ROW = 500


class KeySet:
    """A set of 64-bit hashes, which takes 8 bytes for each."""

    def __init__(self, *chunks: HashArray) -> None:
        self._keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *chunks]))

    def __len__(self) -> int:
        return len(self._keys)

    def contains(self, keys: HashArray) -> NDArray[np.bool_]:
        if not self:
            return np.zeros(len(keys), np.bool_)
        return np.asarray(self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys)


class StratumRows(NamedTuple):
    """The documents of one stratum in one corpus file."""

    stratum: Stratum
    indexes: NDArray[np.int64]
    keys: HashArray
    tokens: NDArray[np.int64]
    is_validation: NDArray[np.bool_]
    max_copies: NDArray[np.int64]


@dataclass(frozen=True, slots=True, kw_only=True)
class CorpusScanner:
    workspace: Workspace
    files: Sequence[StageFile]
    seed: int
    max_epochs: int
    # By id, for the documents that share `max_epochs` with their versions in other scripts.
    copy_limits: Mapping[str, int]
    locales: Collection[str]
    # These hold results of `hash_ids`. `scan_files` omits the skipped documents.
    validation_ids: KeySet = field(default_factory=KeySet)
    skipped_ids: KeySet = field(default_factory=KeySet)
    removal_policy: RemovalPolicy
    # Whether the policy changed after the last curation, so that `files` can contain removed documents.
    has_new_removals: bool

    def scan_columns(self, step_name: str, columns: Collection[str] | None) -> Iterator[pa.Table]:
        """Yield each file's rows that the removal policy allows. None selects all columns."""
        if columns and self.has_new_removals:
            columns = [*columns, *SOURCE_URL_COLUMNS]
        progress = Progress()
        for index, file in enumerate(self.files):
            progress.show(f"mix: {step_name}, {index:,} of {len(self.files):,} files")
            table = read_file(self.workspace, file, sorted(set(columns))) if columns else self._read_verified_file(file)
            yield drop_removed_rows(table, self.removal_policy) if self.has_new_removals else table

    def scan_files(self, step_name: str, all_columns: bool = False) -> Iterator[tuple[pa.Table, list[StratumRows]]]:
        # The reader ignores `image_bytes` in the files of text-only locales, which lack it.
        columns = None if all_columns else ["id", "tokens", "image_bytes", *_STRATUM_COLUMNS]
        for table in self.scan_columns(step_name, columns):
            if self.skipped_ids:
                table = table.filter(~self.skipped_ids.contains(hash_ids(table)))
            if all_columns and self.removal_policy:
                table = clear_removed_originals(table, self.removal_policy)
            yield table, list(self._split_strata(table))

    def _read_verified_file(self, file: StageFile) -> pa.Table:
        """Check the digest, because a damaged Parquet page can decode to wrong text without an error."""
        data = self.workspace.fs.cat_file(self.workspace.path(file.name))
        if xxhash.xxh3_128_hexdigest(data) != file.digest:
            raise make_damaged_file_error(self.workspace, file)
        return open_parquet(pa.BufferReader(data)).read(use_threads=False)

    def _split_strata(self, table: pa.Table) -> Iterator[StratumRows]:
        keys = self.hash_column(table["id"])
        tokens = table["tokens"].to_numpy()
        max_copies = np.full(len(table), self.max_epochs)
        if self.copy_limits:
            max_copies[:] = [self.copy_limits.get(value, self.max_epochs) for value in table["id"].to_pylist()]
        is_validation = np.zeros(len(table), bool)
        if self.validation_ids:
            is_validation = self.validation_ids.contains(hash_ids(table))
        indexed = table.select(_STRATUM_COLUMNS).append_column("row", pa.array(np.arange(len(table))))
        groups = indexed.group_by(_STRATUM_COLUMNS, use_threads=False).aggregate([("row", "list")])
        for group, rows in zip(groups.select(_STRATUM_COLUMNS).to_pylist(), groups["row_list"], strict=True):
            indexes = rows.values.to_numpy()
            yield StratumRows(
                stratum=Stratum(language=group["language"], script=group["language_script"], locale=group["locale"]),
                indexes=indexes,
                keys=keys[indexes],
                tokens=tokens[indexes],
                is_validation=is_validation[indexes],
                max_copies=max_copies[indexes],
            )

    def hash_column(self, column: pa.ChunkedArray) -> HashArray:
        values = column.cast(pa.binary()).to_pylist()
        return np.fromiter((xxhash.xxh3_64_intdigest(value, self.seed) for value in values), np.uint64, len(values))


class SamplingRule(NamedTuple):
    """Each training document is repeated `full_epochs` times, and once more if its key is at most `max_key`."""

    full_epochs: int = 0
    max_key: int = -1

    def count_copies(self, rows: StratumRows) -> NDArray[np.int64]:
        copy_counts = np.minimum(self.full_epochs + (rows.keys <= self.max_key), rows.max_copies)
        return np.where(rows.is_validation, 0, copy_counts)


class CorpusStatistics:
    """The size of each stratum without its validation rows, and histograms of its tokens by key."""

    def __init__(self, scanner: CorpusScanner) -> None:
        self.training_bytes: Counter[Stratum] = Counter()
        self.validation_bytes = 0
        self._scanner = scanner
        # The size of each stratum with every document at its `max_copies`.
        self.max_tokens: Counter[Stratum] = Counter()
        # One histogram for each value of `max_copies` in the stratum.
        self._histograms: dict[Stratum, dict[int, NDArray[np.int64]]] = defaultdict(
            lambda: defaultdict(lambda: np.zeros(1 << _HISTOGRAM_BITS, np.int64))
        )
        sizes: dict[Stratum, CorpusSize] = defaultdict(CorpusSize)
        for table, strata in scanner.scan_files("counting"):
            row_bytes = table["tokens"].to_numpy() * _BYTES_PER_TOKEN + _BYTES_PER_ROW
            if "image_bytes" in table.column_names:
                row_bytes += table["image_bytes"].to_numpy()
            for rows in strata:
                is_training = ~rows.is_validation
                tokens = rows.tokens[is_training]
                self.validation_bytes += int(row_bytes[rows.indexes[rows.is_validation]].sum())
                self.training_bytes[rows.stratum] += int(row_bytes[rows.indexes[is_training]].sum())
                sizes[rows.stratum].documents += len(tokens)
                sizes[rows.stratum].tokens += int(tokens.sum())
                self.max_tokens[rows.stratum] += int(np.dot(tokens, rows.max_copies[is_training]))
                for max_copies in np.unique(rows.max_copies).tolist():
                    is_counted = is_training & (rows.max_copies == max_copies)
                    bins = rows.keys[is_counted] >> _HISTOGRAM_SHIFT
                    np.add.at(self._histograms[rows.stratum][max_copies], bins, rows.tokens[is_counted])
        self.sizes = {stratum: size for stratum, size in sorted(sizes.items()) if size.tokens}

    def compute_sampling_rules(self, quotas: dict[Stratum, int]) -> dict[Stratum, SamplingRule]:
        """Meet each quota to within half a document.

        The histogram gives the bin in which the last, partial epoch ends. Another scan finds the key within that bin.
        """
        rules = {}
        last_bins = {}
        remaining_tokens = {}
        for stratum, quota in quotas.items():
            full_epochs = 0
            remainder = quota
            histogram = self._get_epoch_histogram(stratum, epoch=0)
            while 0 < histogram.sum() <= remainder:
                remainder -= int(histogram.sum())
                full_epochs += 1
                histogram = self._get_epoch_histogram(stratum, epoch=full_epochs)
            rules[stratum] = SamplingRule(full_epochs=full_epochs)
            if remainder:
                last_bins[stratum] = int(np.searchsorted(np.cumsum(histogram), remainder))
                remaining_tokens[stratum] = remainder - int(histogram[: last_bins[stratum]].sum())
        candidates: dict[Stratum, list[tuple[int, int]]] = defaultdict(list)
        for _, strata in self._scanner.scan_files("sampling") if last_bins else ():
            for rows in strata:
                if rows.stratum in last_bins:
                    is_in_bin = (rows.keys >> _HISTOGRAM_SHIFT == last_bins[rows.stratum]) & ~rows.is_validation
                    is_in_bin &= rows.max_copies > rules[rows.stratum].full_epochs
                    keys = rows.keys[is_in_bin].tolist()
                    candidates[rows.stratum] += zip(keys, rows.tokens[is_in_bin].tolist(), strict=True)
        for stratum, last_bin in last_bins.items():
            max_key = (last_bin << int(_HISTOGRAM_SHIFT)) - 1
            for key, token_count in sorted(candidates[stratum]):
                if 2 * remaining_tokens[stratum] < token_count:
                    break
                max_key = key
                remaining_tokens[stratum] -= token_count
            rules[stratum] = rules[stratum]._replace(max_key=max_key)
        return rules

    def _get_epoch_histogram(self, stratum: Stratum, epoch: int) -> NDArray[np.int64]:
        """Return the histogram of the documents that may occur more than `epoch` times."""
        histograms = (histogram for max_copies, histogram in self._histograms[stratum].items() if max_copies > epoch)
        return sum(histograms, np.zeros(1 << _HISTOGRAM_BITS, np.int64))


def rehash_keys(keys: HashArray, salt: int) -> HashArray:
    """Return keys that are independent of `keys` and differ for each `salt`, by the SplitMix64 finalizer."""
    keys = keys + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
