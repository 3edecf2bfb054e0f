"""Compares `identify`, called on one text at a time, with heliport and CLD2.

    python -m venv VENV && VENV/bin/pip install heliport pycld2
    python benchmarks/language_speed.py [DATA] --peer VENV [--limit N]

The texts are NTREX's news articles in 128 languages, and the first sentence of each. Each side runs in a new process on
one core. Its start-up, which is the import and the first call, is reported apart from the CPU time of a call.
"""

import argparse
import gzip
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from inputs import DEFAULT_DATA
from timing import compile_bytecode, time_python

PROGRAM = """
import json, sys, time
with open(sys.argv[1], "rb") as file:
    text_lists = json.load(file)
times = [time.process_time()]
{setup}
identify("This call loads the model.")
times.append(time.process_time())
for texts in text_lists:
    for text in texts:
        identify(text)
    times.append(time.process_time())
print(*(end - start for start, end in zip(times, times[1:])))
"""


class Identifier(NamedTuple):
    name: str
    # Statements that define the function `identify`.
    setup: str
    is_peer: bool


IDENTIFIERS = [
    Identifier(name="vernacorpus", setup="from vernacorpus import identify", is_peer=False),
    Identifier(name="heliport", setup="import heliport; identify = heliport.Identifier().identify", is_peer=True),
    Identifier(name="CLD2", setup="from pycld2 import detect as identify", is_peer=True),
]


def read_articles(data_directory: Path) -> list[list[str]]:
    """Return the sentences of each article, without the control characters that CLD2 refuses."""
    with gzip.open(data_directory / "translations/news.jsonl.gz", "rt", encoding="utf-8") as file:
        articles = [json.loads(line)["sentences"] for line in file]
    return [["".join(filter(str.isprintable, sentence)) for sentence in sentences] for sentences in articles]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--peer", type=Path, required=True, help="a virtual environment with heliport and pycld2")
    parser.add_argument("--limit", type=int, help="the number of articles; default: all")
    options = parser.parse_args()
    compile_bytecode()
    articles = read_articles(options.data)[: options.limit]
    text_lists = [[sentences[0] for sentences in articles], [" ".join(sentences) for sentences in articles]]
    print(f"{len(articles):,} articles of {sum(map(len, text_lists[1])) / len(articles):,.0f} characters")
    with tempfile.TemporaryDirectory() as directory:
        texts_path = Path(directory, "texts.json")
        texts_path.write_text(json.dumps(text_lists))
        for name, setup, is_peer in IDENTIFIERS:
            interpreter = {"python": options.peer / "bin/python"} if is_peer else {}
            timing = time_python("-c", PROGRAM.format(setup=setup), texts_path, **interpreter)
            startup_seconds, sentence_seconds, article_seconds = map(float, timing.output.split())
            print(
                f"  {name:11} {1000 * sentence_seconds / len(articles):6.3f} ms a sentence"
                f" {1000 * article_seconds / len(articles):6.3f} ms an article"
                f" {startup_seconds:5.2f} s to start {timing.peak_megabytes:5.0f} MB"
            )


if __name__ == "__main__":
    main()
