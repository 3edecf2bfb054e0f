"""Writes the scripts and countries of the languages for which CLDR has none, from LinguaMeta.

python tools/derive_language_table.py [DATA]
"""

import csv
import gzip
import sys
from pathlib import Path

from langcodes.data_dicts import LIKELY_SUBTAGS

ROOT = Path(__file__).resolve().parents[1]
CREDIT = "# Language, scripts and countries, from LinguaMeta (google-research/url-nlp), under CC BY 4.0.\n"


def main(data_directory: Path) -> None:
    lines = [CREDIT]
    with gzip.open(data_directory / "langid/linguameta.tsv.gz", "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            language = row["bcp_47_code"]
            if LIKELY_SUBTAGS.get(language, "-ZZ").endswith("-ZZ"):
                scripts = [script for script in row["writing_systems"].split(", ") if not script.startswith("Z")]
                countries = [
                    country
                    for country in row["locales"].split(", ")
                    if country.isalpha() and country not in ("XX", "ZZ", "XXXX")
                ]
                lines.append(f"{language}\t{' '.join(scripts)}\t{' '.join(countries)}\n")
    (ROOT / "core/vernacorpus_core/plan/languages.tsv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared/data")
