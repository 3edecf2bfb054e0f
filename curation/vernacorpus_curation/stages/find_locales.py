"""The `locales` stage: for a plan with `locales: all`, finds a locale for each language that the inputs hold."""

import pyarrow as pa

from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.close_languages import MAX_CONTEXT_LOG_ODDS
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_core.workspace.found_locales import FOUND_LOCALES_FILE, FoundLocales
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file

# A language gets no locale from documents that the filters would reject for their language score anyway.
_MIN_LANGUAGE_SCORE = 0.35
_COLUMNS = ["language", "language_script", "language_score", "close_evidence", "is_target_language"]


def find_locales(runner: StageRunner, plan: Plan, documents: list[StageFile]) -> Plan:
    """Return `plan` with the locales of `documents`, and store them for the later commands."""
    files = runner.run_single_file_stage("locales", _list_part_locales, [(part,) for part in documents])
    tags = sorted({tag for file in files for tag in read_file(runner.workspace, file)["tag"].to_pylist()})
    runner.workspace.write(FOUND_LOCALES_FILE, FoundLocales(tags=tags))
    return plan.replace_locales(tags)


def _list_part_locales(output: StageOutput, documents: StageFile) -> None:
    labels: set[tuple[str, str]] = set()
    for row in output.read(documents, _COLUMNS).to_pylist():
        if row["is_target_language"] and row["language_score"] >= _MIN_LANGUAGE_SCORE:
            # The `place` stage may still move a document to a close language that its text leaves open.
            group_log_odds = zip(get_close_group(row["language"]), row["close_evidence"] or [0.0], strict=True)
            languages = [language for language, log_odds in group_log_odds if log_odds > -MAX_CONTEXT_LOG_ODDS]
            labels.update((language, row["language_script"]) for language in languages)
    tags = set()
    for language, script in labels:
        locale = read_locale(language)
        if locale and not locale.accepts(language, script):
            locale = read_locale(f"{language}-{script}")
        if locale:
            tags.add(str(locale))
    output.write(pa.table({"tag": pa.array(sorted(tags), pa.string())}))
