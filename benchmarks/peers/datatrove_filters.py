"""Applies datatrove's FineWeb-2 filters to a JSONL file, and prints the indexes of the kept rows as JSON.

.peers/datatrove/bin/python datatrove_filters.py INPUT --lid lid.176.ftz --config CONFIG_DIR/isl_Latn.yml --language is
"""

import argparse
import json
from pathlib import Path

import fasttext
from datatrove.data import Document
from datatrove.pipeline.filters import LanguageFilter
from datatrove_baseline import build_quality_filters
from loguru import logger


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--lid", required=True)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--language", required=True)
    args = parser.parse_args()
    logger.remove()
    language_filter = LanguageFilter(languages=[args.language])
    language_filter.model._model = fasttext.load_model(args.lid)
    with args.input.open() as lines:
        documents = [Document(text=json.loads(line)["text"], id=str(index)) for index, line in enumerate(lines)]
    for step in (language_filter, *build_quality_filters(args.config.stem, args.config.parent)):
        documents = step(documents)
    print(json.dumps([int(document.id) for document in documents]))


if __name__ == "__main__":
    main()
