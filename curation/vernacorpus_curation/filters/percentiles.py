"""The `percentiles` stage, which converts bounds such as `p90` to numbers for each language."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from vernacorpus_core.plan.rule_table import Rule
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.verdicts import find_unrejected_rows, get_measurement_columns
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.tables import merge_columns

_SCHEMA = pa.schema({"language": pa.string(), "measurement": pa.string(), "rank": pa.float64(), "value": pa.float64()})


def resolve_percentiles(
    runner: StageRunner,
    settings: FilterSettings,
    rules: Sequence[Rule],
    documents: list[StageFile],
    verdicts: list[StageFile],
) -> FilterSettings:
    """Return `settings` with a bound for each percentile on `rules`, over the documents that `verdicts` keep."""
    measurements = {rule.name: rule.measurement for rule in rules}
    requests = {
        (measurements[rule_name], rank)
        for ranks in settings.percentiles.values()
        for rule_name, rank in ranks.items()
        if rule_name in measurements
    }
    if not requests:
        return settings
    task = (documents, verdicts, sorted(requests))
    (file,) = runner.run_single_file_stage("percentiles", _compute_percentiles, [task])
    rows = read_file(runner.workspace, file).to_pylist()
    values = {(row["language"], row["measurement"], row["rank"]): row["value"] for row in rows}
    resolved_bounds = {locale: dict(bounds_by_label) for locale, bounds_by_label in settings.bounds.items()}
    for locale, ranks in settings.percentiles.items():
        for label, bounds in settings.bounds[locale].items():
            language = label.partition("_")[0]
            keys = {name: (language, measurements.get(name), rank) for name, rank in ranks.items()}
            resolved_bounds[locale][label] = bounds | {name: values[key] for name, key in keys.items() if key in values}
    return settings.model_copy(update={"bounds": resolved_bounds})


def _compute_percentiles(
    output: StageOutput, documents: list[StageFile], verdicts: list[StageFile], requests: list[tuple[str, float]]
) -> None:
    """The percentiles are exact, so they do not depend on how the documents are ordered or sharded."""
    measurements = {measurement for measurement, _ in requests}
    chunks = defaultdict(list)
    for part_documents, part_verdicts in zip(documents, verdicts, strict=True):
        table = merge_columns(output.read(part_documents, ["measurements"]), output.read(part_verdicts))
        columns = get_measurement_columns(table)
        for language in table["language"].unique().to_pylist():
            rows = find_unrejected_rows(table, language=language)
            for measurement in measurements & columns.keys():
                values = columns[measurement][rows]
                chunks[language, measurement].append(values[~np.isnan(values)])
    results = []
    for (language, measurement), arrays in sorted(chunks.items()):
        if len(values := np.concatenate(arrays)):
            results += [
                {"language": language, "measurement": name, "rank": rank, "value": np.percentile(values, rank)}
                for name, rank in requests
                if name == measurement
            ]
    output.write(pa.Table.from_pylist(results, _SCHEMA))
